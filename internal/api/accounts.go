package api

import "github.com/muster-metrics/muster/internal/access"

// A Session says who the caller is, and how one logs in.
type Session struct {
	NeedsLogin bool           `json:"needsLogin"`
	OIDC       bool           `json:"oidc" doc:"A login can begin at auth/oidc/login, below the base path"`
	Caller     *access.Caller `json:"caller,omitempty" doc:"Absent if not logged in"`
}

// Credentials are a local user's.
type Credentials struct {
	Name     string `json:"name"`
	Password string `json:"password"`
}

// A NewPassword is the caller's own.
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

// A Users is all local ones.
type Users struct {
	Users []access.User `json:"users" nullable:"false"`
	Copying
}

// A UserChange sets what it has.
type UserChange struct {
	Password string        `json:"password,omitempty" doc:"From 8 characters. A new one ends the user's logins"`
	Grants   access.Grants `json:"roles,omitempty"`
	Reason   string        `json:"reason,omitempty" maxLength:"2000"`
}

// A NewUser needs a password and roles.
type NewUser struct {
	Name string `json:"name"`
	UserChange
}

// A Tokens is those whose apps the caller is admin of.
type Tokens struct {
	Tokens []access.Token `json:"tokens" nullable:"false"`
	Copying
}

// A NewToken may have roles only on apps that the caller is admin of.
type NewToken struct {
	Name      string        `json:"name"`
	Grants    access.Grants `json:"roles" nullable:"false"`
	ExpiresIn string        `json:"expiresIn,omitempty" example:"90d" doc:"By default never"`
	Reason    string        `json:"reason,omitempty" maxLength:"2000"`
}

// A MadeToken is the only answer that holds the secret.
type MadeToken struct {
	access.Token
	Secret string `json:"secret" doc:"Send it as Authorization: Bearer"`
	Copying
}
