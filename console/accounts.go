package console

import (
	"context"
	"net/http"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/accessapi"
	"github.com/muster-metrics/muster/internal/util/when"
)

func (c console) registerAccounts(api routes) {
	get(api, fleetAdmin, "/users", "listUsers", "The local users", c.users)
	handle(api, fleetAdmin, operation(http.MethodPost, "/users", "addUser", "Add a local user"), c.addUser)
	handle(api, fleetAdmin, operation(http.MethodPut, "/users/{name}", "changeUser", "Set a user's password or roles"), c.changeUser)
	handle(api, fleetAdmin, operation(http.MethodDelete, "/users/{name}", "removeUser", "Remove a user"), c.removeUser)
	get(api, appAdmin, "/tokens", "listTokens", "The tokens for apps that the caller is admin of", c.tokens)
	handle(api, appAdmin, operation(http.MethodPost, "/tokens", "addToken", "Make a token"), c.addToken)
	handle(api, appAdmin, operation(http.MethodDelete, "/tokens/{name}", "revokeToken", "Revoke a token, on every node"), c.revokeToken)
}

type removal struct {
	Name   string `path:"name"`
	Reason string `query:"reason" maxLength:"2000"`
}

type userChange struct {
	Name string `path:"name"`
	Body accessapi.UserChange
}

func (c console) usersCopying() accessapi.Copying {
	return accessapi.Copying{Uncopied: c.Gate.Accounts.UsersUncopied()}
}

func (c console) tokensCopying() accessapi.Copying {
	return accessapi.Copying{Uncopied: c.Gate.Accounts.TokensUncopied()}
}

func (c console) users(ctx context.Context, _ *struct{}) (accessapi.Users, error) {
	users, err := c.Gate.Accounts.Users(ctx)
	return accessapi.Users{Users: users, Copying: c.usersCopying()}, err
}

func (c console) addUser(ctx context.Context, in *sent[accessapi.NewUser]) (accessapi.ChangedUser, error) {
	user, err := c.Gate.Accounts.AddUser(ctx, access.UserChange{Name: in.Body.Name, Password: in.Body.Password, Grants: in.Body.Grants, Reason: in.Body.Reason})
	return accessapi.ChangedUser{User: user, Copying: c.usersCopying()}, err
}

func (c console) changeUser(ctx context.Context, in *userChange) (accessapi.ChangedUser, error) {
	user, err := c.Gate.Accounts.ChangeUser(ctx, access.UserChange{Name: in.Name, Password: in.Body.Password, Grants: in.Body.Grants, Reason: in.Body.Reason})
	return accessapi.ChangedUser{User: user, Copying: c.usersCopying()}, err
}

func (c console) removeUser(ctx context.Context, in *removal) (accessapi.Copying, error) {
	err := c.Gate.Accounts.RemoveUser(ctx, in.Name, in.Reason)
	return c.usersCopying(), err
}

func (c console) tokens(ctx context.Context, _ *struct{}) (accessapi.Tokens, error) {
	tokens, err := c.Gate.Accounts.Tokens(ctx)
	return accessapi.Tokens{Tokens: tokens, Copying: c.tokensCopying()}, err
}

func (c console) addToken(ctx context.Context, in *sent[accessapi.NewToken]) (made accessapi.MadeToken, err error) {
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

func (c console) revokeToken(ctx context.Context, in *removal) (accessapi.Copying, error) {
	err := c.Gate.Accounts.RevokeToken(ctx, in.Name, in.Reason)
	return c.tokensCopying(), err
}
