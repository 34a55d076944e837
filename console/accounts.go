package console

import (
	"context"
	"net/http"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/when"
)

func (c console) registerAccounts(v1 routes) {
	get(v1, fleetAdmin, "/users", "listUsers", "The local users", c.users)
	handle(v1, fleetAdmin, operation(http.MethodPost, "/users", "addUser", "Add a local user"), c.addUser)
	handle(v1, fleetAdmin, operation(http.MethodPut, "/users/{name}", "changeUser", "Set a user's password or roles"), c.changeUser)
	handle(v1, fleetAdmin, operation(http.MethodDelete, "/users/{name}", "removeUser", "Remove a user"), c.removeUser)
	get(v1, appAdmin, "/tokens", "listTokens", "The tokens for apps that the caller is admin of", c.tokens)
	handle(v1, appAdmin, operation(http.MethodPost, "/tokens", "addToken", "Make a token"), c.addToken)
	handle(v1, appAdmin, operation(http.MethodDelete, "/tokens/{name}", "revokeToken", "Revoke a token, on every node"), c.revokeToken)
}

type removal struct {
	Name   string `path:"name"`
	Reason string `query:"reason" maxLength:"2000"`
}

type userChange struct {
	Name string `path:"name"`
	Body api.UserUpdate
}

func (c console) usersCopying() api.Copying {
	return api.Copying{Uncopied: c.Gate.Accounts.UsersUncopied()}
}

func (c console) tokensCopying() api.Copying {
	return api.Copying{Uncopied: c.Gate.Accounts.TokensUncopied()}
}

func (c console) users(ctx context.Context, _ *struct{}) (api.Users, error) {
	users, err := c.Gate.Accounts.Users(ctx)
	return api.Users{Users: users, Copying: c.usersCopying()}, err
}

func (c console) addUser(ctx context.Context, in *withBody[api.NewUser]) (api.ChangedUser, error) {
	user, err := c.Gate.Accounts.AddUser(ctx, access.UserChange{Name: in.Body.Name, Password: in.Body.Password, Grants: in.Body.Grants, Reason: in.Body.Reason})
	return api.ChangedUser{User: user, Copying: c.usersCopying()}, err
}

func (c console) changeUser(ctx context.Context, in *userChange) (api.ChangedUser, error) {
	user, err := c.Gate.Accounts.ChangeUser(ctx, access.UserChange{
		Name: in.Name, Password: in.Body.Password, Grants: in.Body.Grants, Previous: in.Body.Previous, Reason: in.Body.Reason,
	})
	return api.ChangedUser{User: user, Copying: c.usersCopying()}, err
}

func (c console) removeUser(ctx context.Context, in *removal) (api.Copying, error) {
	err := c.Gate.Accounts.RemoveUser(ctx, in.Name, in.Reason)
	return c.usersCopying(), err
}

func (c console) tokens(ctx context.Context, _ *struct{}) (api.Tokens, error) {
	tokens, err := c.Gate.Accounts.Tokens(ctx)
	return api.Tokens{Tokens: tokens, Copying: c.tokensCopying()}, err
}

func (c console) addToken(ctx context.Context, in *withBody[api.NewToken]) (made api.MadeToken, err error) {
	token := access.Token{Name: in.Body.Name, Grants: in.Body.Grants}
	if in.Body.ExpiresIn != "" {
		lifetime, err := when.Length(in.Body.ExpiresIn)
		if err != nil || lifetime <= 0 {
			return made, badRequest("expiresIn %.64q is not a length of time such as 12h or 90d", in.Body.ExpiresIn)
		}
		token.Expires = time.Now().Add(lifetime).UTC().Truncate(time.Second)
	}
	made.Token, made.Secret, err = c.Gate.Accounts.AddToken(ctx, token, in.Body.Reason)
	made.Copying = c.tokensCopying()
	return made, err
}

func (c console) revokeToken(ctx context.Context, in *removal) (api.Copying, error) {
	err := c.Gate.Accounts.RevokeToken(ctx, in.Name, in.Reason)
	return c.tokensCopying(), err
}
