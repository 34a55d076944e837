package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
)

// Users is the command "muster users".
type Users struct {
	Node

	List        listUsers   `cmd:"" default:"withargs" help:"List the local users."`
	Add         addUser     `cmd:"" help:"Add a user. The first must be an admin, and turns the login on."`
	Roles       setRoles    `cmd:"" help:"Replace a user's roles."`
	SetPassword setPassword `cmd:"" name:"password" help:"Set a user's password, which ends the user's logins."`
	Remove      removeUser  `cmd:"" help:"Remove a user."`
}

// NameArgument holds the name of a user or a token, and the reason for changing it.
type NameArgument struct {
	Name string `arg:"" help:"Its name."`
	ReasonFlag
}

// RoleArguments holds the roles that a command grants.
type RoleArguments struct {
	Roles []string `arg:"" name:"role" sep:"none" help:"viewer, editor or admin for all apps, or such as editor:shop for one."`
}

func (g RoleArguments) grants() (all access.Grants, err error) {
	for _, text := range g.Roles {
		grant, err := access.ParseGrant(text)
		if err != nil {
			return nil, BadUsage.Errorf("%w", err)
		}
		all = append(all, grant)
	}
	return all, nil
}

func rolesCell(grants access.Grants) string {
	texts := make([]string, len(grants))
	for i, g := range grants {
		texts[i] = g.String()
	}
	return strings.Join(texts, " ")
}

// NewPassword is asked for on the terminal, unless it is given.
type NewPassword struct {
	NewPassword     string `placeholder:"TEXT" help:"The user's password (default: asked for)."`
	NewPasswordFile string `secret:"" placeholder:"FILE" help:"File that holds it."`
}

func (p NewPassword) read(command *kong.Context) (string, error) {
	if p.NewPassword != "" {
		return p.NewPassword, nil
	}
	password, err := askSecret(command, "New password", "--new-password-file")
	if err != nil {
		return "", err
	}
	again, err := askSecret(command, "Again", "--new-password-file")
	if err == nil && again != password {
		err = BadUsage.Errorf("the two passwords differ")
	}
	return password, err
}

// notCopiedNote is printed when the latest change has no copy in the store yet.
const notCopiedNote = "Not yet copied to the store: the latest change is in force, but could be lost with the coordinator's data"

func warnIfNotCopied(command *kong.Context, reply api.Copying) {
	if reply.Uncopied {
		fmt.Fprintln(command.Stderr, notCopiedNote)
	}
}

func userPath(name string) string { return "users/" + url.PathEscape(name) }

func printUsers(command *kong.Context, users ...access.User) error {
	rows := table{{"USER", "CREATED", "ROLES"}}
	for _, u := range users {
		rows.add(u.Name, timeCell(u.Created), rolesCell(u.Grants))
	}
	return rows.print(command.Stdout)
}

type listUsers struct {
	JSON bool `name:"json" help:"Print the API's reply."`
}

func (l listUsers) Run(ctx context.Context, command *kong.Context, users *Users) error {
	list, err := get[api.Users](ctx, users.Node, "users", nil)
	if err != nil {
		return err
	} else if l.JSON {
		return printJSON(command.Stdout, list)
	}
	warnIfNotCopied(command, list.Copying)
	return printUsers(command, list.Users...)
}

type addUser struct {
	NameArgument
	RoleArguments
	NewPassword
}

func (a addUser) Run(ctx context.Context, command *kong.Context, users *Users) (err error) {
	body := api.NewUser{Name: a.Name, UserChange: api.UserChange{Reason: a.Reason}}
	if body.Grants, err = a.grants(); err != nil {
		return err
	}
	if body.Password, err = a.read(command); err != nil {
		return err
	}
	return writeUser(ctx, command, users.Node, http.MethodPost, "users", body)
}

// writeUser sends a new user or a change, and prints the user that results.
func writeUser[Body any](ctx context.Context, command *kong.Context, node Node, method, path string, body Body) error {
	user, err := submit[api.ChangedUser](ctx, node, method, path, nil, body)
	if err != nil {
		return err
	}
	warnIfNotCopied(command, user.Copying)
	return printUsers(command, user.User)
}

type setRoles struct {
	NameArgument
	RoleArguments
}

func (s setRoles) Run(ctx context.Context, command *kong.Context, users *Users) error {
	grants, err := s.grants()
	if err != nil {
		return err
	}
	return writeUser(ctx, command, users.Node, http.MethodPut, userPath(s.Name), api.UserChange{Grants: grants, Reason: s.Reason})
}

type setPassword struct {
	NameArgument
	NewPassword
}

func (s setPassword) Run(ctx context.Context, command *kong.Context, users *Users) error {
	password, err := s.read(command)
	if err != nil {
		return err
	}
	if strings.EqualFold(s.Name, users.User) {
		reply, err := submit[api.Copying](ctx, users.Node, http.MethodPut, "session/password", nil, api.NewPassword{Current: users.Password, Password: password})
		warnIfNotCopied(command, reply)
		return err
	}
	return writeUser(ctx, command, users.Node, http.MethodPut, userPath(s.Name), api.UserChange{Password: password, Reason: s.Reason})
}

type removeUser struct{ NameArgument }

func (r removeUser) Run(ctx context.Context, command *kong.Context, users *Users) error {
	reply, err := call[api.Copying](ctx, users.Node, http.MethodDelete, userPath(r.Name), parameters("reason", r.Reason))
	warnIfNotCopied(command, reply)
	return err
}

// Tokens is the command "muster tokens".
type Tokens struct {
	Node

	List   listTokens  `cmd:"" default:"withargs" help:"List the tokens."`
	Add    addToken    `cmd:"" help:"Make a token, and print it. It cannot be shown again."`
	Revoke revokeToken `cmd:"" help:"Revoke a token."`
}

type listTokens struct {
	JSON bool `name:"json" help:"Print the API's reply."`
}

func (l listTokens) Run(ctx context.Context, command *kong.Context, tokens *Tokens) error {
	list, err := get[api.Tokens](ctx, tokens.Node, "tokens", nil)
	if err != nil {
		return err
	}
	warnIfNotCopied(command, list.Copying)
	rows := table{{"TOKEN", "CREATED", "BY", "EXPIRES", "ROLES"}}
	for _, t := range list.Tokens {
		rows.add(t.Name, timeCell(t.Created), t.Creator, timeCell(t.Expires), rolesCell(t.Grants))
	}
	return show(command, l.JSON, list, rows)
}

type addToken struct {
	NameArgument
	RoleArguments
	ExpiresIn string `placeholder:"LENGTH" help:"Such as 90d (default: never)."`
}

func (a addToken) Run(ctx context.Context, command *kong.Context, tokens *Tokens) error {
	grants, err := a.grants()
	if err != nil {
		return err
	}
	made, err := submit[api.MadeToken](ctx, tokens.Node, http.MethodPost, "tokens", nil, api.NewToken{Name: a.Name, Grants: grants, ExpiresIn: a.ExpiresIn, Reason: a.Reason})
	if err == nil {
		warnIfNotCopied(command, made.Copying)
		_, err = fmt.Fprintln(command.Stdout, made.Secret)
	}
	return err
}

type revokeToken struct{ NameArgument }

func (r revokeToken) Run(ctx context.Context, command *kong.Context, tokens *Tokens) error {
	reply, err := call[api.Copying](ctx, tokens.Node, http.MethodDelete, "tokens/"+url.PathEscape(r.Name), parameters("reason", r.Reason))
	warnIfNotCopied(command, reply)
	return err
}
