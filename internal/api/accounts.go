package api

import "github.com/muster-metrics/muster/internal/access"

// A Session says who the caller is, and how one logs in.
type Session struct {
	NeedsLogin bool           `json:"needsLogin"`
	OIDC       bool           `json:"oidc" doc:"A login can begin at auth/oidc/login, below the base path"`
	Caller     *access.Caller `json:"caller,omitempty" doc:"Absent if not logged in"`
}

// Credentials are a local user's name and password.
type Credentials struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

// A NewPassword is a request to change the caller's own password.
type NewPassword struct {
	Current  string `json:"current"`
	Password string `json:"password"`
}

// Copying says whether users, or tokens, are safe from the loss of the coordinator's data.
type Copying struct {
	Uncopied bool `json:"uncopied,omitempty" doc:"True while the store is not known to have the latest change"`
}

// A ChangedUser is a user after a change.
type ChangedUser struct {
	access.User
	Copying
}

// Users lists all local users.
type Users struct {
	Users []access.User `json:"users" nullable:"false"`
	Copying
}

// A UserChange changes a user. Fields that are absent stay as they are.
type UserChange struct {
	Password string        `json:"password,omitempty" doc:"From 8 characters. A new one ends the user's logins"`
	Grants   access.Grants `json:"roles,omitempty"`
	Reason   string        `json:"reason,omitempty" maxLength:"2000"`
}

// A UserUpdate is a UserChange that may depend on the roles that the user has.
type UserUpdate struct {
	UserChange
	Previous access.Grants `json:"previousRoles,omitempty" doc:"If given, the answer is 409 unless the user still has just these, in this order"`
}

// A NewUser is a request to create a user. It needs a password and roles.
type NewUser struct {
	Name string `json:"name"`
	UserChange
}

// Tokens lists the tokens whose apps the caller is admin of.
type Tokens struct {
	Tokens []access.Token `json:"tokens" nullable:"false"`
	Copying
}

// A NewToken is a request to create a token. Its roles must be on apps that the caller is admin of.
type NewToken struct {
	Name      string        `json:"name"`
	Grants    access.Grants `json:"roles" nullable:"false"`
	ExpiresIn string        `json:"expiresIn,omitempty" example:"90d" doc:"By default never"`
	Reason    string        `json:"reason,omitempty" maxLength:"2000"`
}

// A MadeToken is a token that was just created. No other response has its secret.
type MadeToken struct {
	access.Token
	Secret string `json:"secret" doc:"Send it as Authorization: Bearer"`
	Copying
}
