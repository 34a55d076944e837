package access

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"time"
)

// CookieName is the same as in the stock dashboard, so that scripts written for that keep working.
const CookieName = "sentinel_dashboard_cookie"

// A Mode says when a login is needed. Any other value counts as Always.
type Mode string

// The modes.
const (
	Always Mode = "always"
	Never  Mode = "never"
	// OnceUsersExist needs no login until a user is created. It is for a node that listens on loopback.
	OnceUsersExist Mode = "once users exist"
)

// A Gate authenticates HTTP requests.
type Gate struct {
	Mode     Mode
	Accounts *Accounts
	// OIDC is nil if there is no provider.
	OIDC     *OIDC
	BasePath string
}

// NeedsLogin reports whether requests must be authenticated. It fails only if the answer depends on a
// coordinator that has never been reached.
func (g Gate) NeedsLogin(ctx context.Context) (bool, error) {
	if g.Mode == OnceUsersExist {
		return g.Accounts.HaveUsers(ctx)
	}
	return g.Mode != Never, nil
}

// Caller authenticates a request by its token, or else its cookie, or else Basic credentials. Those come last
// because they may be meant for a proxy in front of the node.
func (g Gate) Caller(r *http.Request) (Caller, error) {
	if needed, err := g.NeedsLogin(r.Context()); err != nil {
		return Caller{}, err
	} else if !needed {
		return Anyone(), nil
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	bearer := strings.EqualFold(scheme, "Bearer")
	token = strings.TrimSpace(token)
	if bearer && strings.HasPrefix(token, tokenPrefix) {
		return g.Accounts.Recognise(r.Context(), token)
	}
	err := fmt.Errorf("%w: log in, or send a token as Authorization: Bearer", ErrNoLogin)
	if bearer {
		err = fmt.Errorf("%w: a token of Muster's starts with %s", ErrNoLogin, tokenPrefix)
	}
	if cookie, absent := r.Cookie(CookieName); absent == nil {
		var caller Caller
		caller, err = g.Accounts.Recognise(r.Context(), cookie.Value)
		if !errors.Is(err, ErrNoLogin) {
			return caller, err
		}
	}
	if name, password, given := r.BasicAuth(); given {
		const timeout = 10 * time.Second
		ctx, cancel := context.WithTimeout(r.Context(), timeout)
		defer cancel()
		return g.Accounts.Identify(ctx, Attempt{name, password, Client(r)})
	}
	return Caller{}, err
}

// LogIn returns the cookie to set. Where no login is needed any password will do, so
// that a script written for the stock dashboard works.
func (g Gate) LogIn(ctx context.Context, r *http.Request, name, password string) (Caller, http.Cookie, error) {
	needed, err := g.NeedsLogin(ctx)
	login := Login{Caller: Anyone(), Secret: string(NoMeans), Expires: time.Now().Add(DefaultLoginLifetime)}
	if needed {
		login, err = g.Accounts.LogIn(ctx, Attempt{name, password, Client(r)})
	}
	return login.Caller, g.Cookie(r, login), err
}

// LogOut returns the cookie that removes the browser's.
func (g Gate) LogOut(ctx context.Context, r *http.Request) (http.Cookie, error) {
	var err error
	if cookie, absent := r.Cookie(CookieName); absent == nil {
		err = g.Accounts.LogOut(ctx, cookie.Value)
	}
	return g.Cookie(r, Login{}), err
}

// Cookie returns a login's cookie. It is SameSite=Strict, because some stock routes change things on GET.
func (g Gate) Cookie(r *http.Request, login Login) http.Cookie {
	return http.Cookie{
		Name: CookieName, Value: login.Secret, Path: cmp.Or(g.BasePath, "/"), MaxAge: max(-1, int(time.Until(login.Expires).Seconds())),
		HttpOnly: true, Secure: Secure(r), SameSite: http.SameSiteStrictMode,
	}
}

// Client returns the address that a request came from.
func Client(r *http.Request) netip.Addr {
	address, _ := netip.ParseAddrPort(r.RemoteAddr)
	return address.Addr().Unmap().WithZone("")
}

// Status returns the HTTP status for one of this package's errors, or 0.
func Status(err error) int {
	_, guessing := errors.AsType[TooManyGuesses](err)
	switch _, refused := errors.AsType[Refusal](err); {
	case guessing:
		return http.StatusTooManyRequests
	case refused:
		return http.StatusBadRequest
	case errors.Is(err, ErrNoLogin):
		return http.StatusUnauthorized
	case errors.Is(err, ErrForbidden):
		return http.StatusForbidden
	case errors.Is(err, ErrNotFound):
		return http.StatusNotFound
	case errors.Is(err, ErrExists), errors.Is(err, ErrChanged):
		return http.StatusConflict
	}
	return 0
}

// Headers returns the HTTP headers to send with an error's Status.
func Headers(err error) http.Header {
	if guessing, is := errors.AsType[TooManyGuesses](err); is {
		return http.Header{"Retry-After": {fmt.Sprint(int(guessing.Wait.Seconds()))}}
	}
	if errors.Is(err, ErrNoLogin) {
		return http.Header{"Www-Authenticate": {`Bearer realm="Muster"`}}
	}
	return nil
}
