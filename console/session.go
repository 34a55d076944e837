package console

import (
	"context"
	"errors"
	"net/http"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
)

func (c console) registerSession(v1 routes) {
	handle(v1, access.Public, operation(http.MethodGet, "/session", "getSession", "Who the caller is, and how to log in"), c.session)
	serve(v1, access.Public, operation(http.MethodPost, "/session", "logIn", "Log in as a local user"), apiTimeout, c.logIn)
	serve(v1, access.Public, operation(http.MethodDelete, "/session", "logOut", "End the login, on every node"), apiTimeout, c.logOut)
	handle(v1, appViewer, operation(http.MethodPut, "/session/password", "changeOwnPassword", "Change one's own password, which ends all one's logins"), c.changeOwnPassword)
}

// A withBody is a request that has only a body.
type withBody[T any] struct{ Body T }

// withCookie is an answer that sets or removes the login's cookie.
type withCookie[T any] struct {
	ContentType string      `header:"Content-Type" hidden:"true"`
	Cookie      http.Cookie `header:"Set-Cookie" hidden:"true"`
	Body        T
}

func (c console) session(ctx context.Context, _ *struct{}) (api.Session, error) {
	caller, err := c.Gate.Caller(requestOf(ctx))
	if errors.Is(err, access.ErrNoLogin) {
		return api.Session{NeedsLogin: true, OIDC: c.Gate.OIDC != nil}, nil
	}
	return c.sessionOf(caller), err
}

func (c console) sessionOf(caller access.Caller) api.Session {
	return api.Session{NeedsLogin: caller.Means != access.NoMeans, OIDC: c.Gate.OIDC != nil, Caller: &caller}
}

func (c console) logIn(ctx context.Context, in *withBody[api.Credentials]) (*withCookie[api.Session], error) {
	caller, cookie, err := c.Gate.LogIn(ctx, requestOf(ctx), in.Body.Name, in.Body.Password)
	return &withCookie[api.Session]{"application/json", cookie, c.sessionOf(caller)}, err
}

func (c console) logOut(ctx context.Context, _ *struct{}) (*withCookie[done], error) {
	cookie, err := c.Gate.LogOut(ctx, requestOf(ctx))
	return &withCookie[done]{"application/json", cookie, done{}}, err
}

func (c console) changeOwnPassword(ctx context.Context, in *withBody[api.NewPassword]) (api.Copying, error) {
	caller := access.CallerOf(ctx)
	if caller.Means != access.ByPassword {
		return api.Copying{}, badRequest("%q is no local user, and has no password here", caller.Name)
	}
	current := access.Attempt{Name: caller.Name, Password: in.Body.Current, Client: access.Client(requestOf(ctx))}
	err := c.Gate.Accounts.ChangeOwnPassword(ctx, current, in.Body.Password)
	return c.usersCopying(), err
}
