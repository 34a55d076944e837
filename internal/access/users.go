package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
)

const (
	// FirstAdmin is the user that Config.AdminPassword makes.
	FirstAdmin = "admin"
	maxUsers   = 10_000
)

// namePattern excludes ":" and a leading "@", which mark the other kinds of actor in the audit log.
var namePattern = regexp.MustCompile(`^[\pL\pN][\pL\pN._@+-]*$`) // a counted repeat would take 2 MB

func foldName(name string) string { return strings.ToLower(strings.TrimSpace(name)) }

func checkName(name string) error {
	if !namePattern.MatchString(name) || utf8.RuneCountInString(name) > 64 {
		return Refusal(fmt.Sprintf(`the name %.80q is not up to 64 letters, digits and "._@+-", with a letter or digit first`, name))
	}
	return nil
}

// A User is a local account, with a password.
type User struct {
	Name    string    `json:"name"`
	Grants  Grants    `json:"roles" nullable:"false"`
	Created time.Time `json:"created"`
}

type storedUser struct {
	User
	Hash string `json:"hash"`
	// Stamp changes with the password, which ends the user's logins.
	Stamp string `json:"stamp"`
}

func userKey(name string) string { return UsersDir + "/" + cluster.Escape(name) }

func (a *Accounts) user(ctx context.Context, name string) (record[storedUser], error) {
	if checkName(name) != nil {
		return record[storedUser]{}, ErrNotFound
	}
	session, err := a.session(ctx)
	if err != nil {
		return record[storedUser]{}, err
	}
	return read[storedUser](ctx, session, userKey(name))
}

// Users returns all local users, sorted by name.
func (a *Accounts) Users(ctx context.Context) ([]User, error) {
	session, err := a.session(ctx)
	if err != nil {
		return nil, err
	}
	records, err := readAll[storedUser](ctx, session, UsersDir)
	users := make([]User, len(records))
	for i, r := range records {
		users[i] = r.value.User
	}
	slices.SortFunc(users, func(a, b User) int { return strings.Compare(a.Name, b.Name) })
	return users, err
}

// A UserChange changes a user. An empty Password or nil Grants stays as it is.
type UserChange struct {
	Name, Password, Reason string
	Grants                 Grants
	// Previous, if set, makes the change fail with ErrChanged unless the user still has just these grants.
	Previous Grants
}

// AddUser returns ErrExists if the name is taken.
func (a *Accounts) AddUser(ctx context.Context, change UserChange) (User, error) {
	if err := errors.Join(CheckPassword(change.Password), change.Grants.check()); err != nil {
		return User{}, err
	}
	return a.changeUser(ctx, "users.add", change, func(exists bool, _ int) error {
		if exists {
			return ErrExists
		}
		return nil
	})
}

// ChangeUser returns ErrNotFound if there is no such user. A new password ends the user's logins.
func (a *Accounts) ChangeUser(ctx context.Context, change UserChange) (User, error) {
	action := "users.change"
	if change.Grants == nil {
		action = "users.password"
		if change.Password == "" {
			return User{}, Refusal("give a password, roles or both")
		}
	} else if err := change.Grants.check(); err != nil {
		return User{}, err
	}
	return a.changeUser(ctx, action, change, mustExist)
}

// ChangeOwnPassword sets a new password after it has checked the current one.
func (a *Accounts) ChangeOwnPassword(ctx context.Context, current Attempt, password string) error {
	err := CheckPassword(password)
	if err == nil {
		_, err = a.verify(ctx, current)
	}
	if errors.Is(err, ErrNoLogin) {
		return Refusal("the current password is wrong")
	} else if err == nil {
		_, err = a.ChangeUser(ctx, UserChange{Name: current.Name, Password: password})
	}
	return err
}

const removeAction = "users.remove"

// RemoveUser also ends the user's logins. Tokens that the user made stay.
func (a *Accounts) RemoveUser(ctx context.Context, name, reason string) error {
	_, err := a.changeUser(ctx, removeAction, UserChange{Name: name, Reason: reason}, mustExist)
	return err
}

func mustExist(exists bool, _ int) error {
	if !exists {
		return ErrNotFound
	}
	return nil
}

// Bootstrap creates the first admin, if the Config asks for that. After one success it does nothing.
func (a *Accounts) Bootstrap(ctx context.Context) error {
	if a.config.AdminPassword == "" {
		return nil
	}
	if _, err := a.session(ctx); err != nil { // wait for the coordinator outside the lock
		return err
	}
	a.bootstrap.Lock()
	defer a.bootstrap.Unlock()
	if a.bootstrap.done {
		return nil
	}
	action, reason := "users.add", "--admin-password"
	if a.config.ResetAdmin {
		action, reason = "users.reset", "--reset-admin"
	}
	change := UserChange{Name: FirstAdmin, Password: a.config.AdminPassword, Grants: Grants{{Role: Admin}}, Reason: reason}
	_, err := a.changeUser(audit.WithActor(ctx, audit.System), action, change, func(_ bool, users int) error {
		if users > 0 && !a.config.ResetAdmin {
			return ErrExists
		}
		return nil
	})
	a.bootstrap.done = err == nil || errors.Is(err, ErrExists)
	if a.bootstrap.done {
		return nil
	}
	return err
}

// changeUser commits a change if admit allows it, and starts over after a concurrent change.
func (a *Accounts) changeUser(ctx context.Context, action string, change UserChange, admit func(exists bool, users int) error) (User, error) {
	name, hash := foldName(change.Name), ""
	err := checkName(name)
	if err == nil && change.Password != "" {
		hash, err = a.hash(ctx, change.Password)
	}
	if err != nil {
		return User{}, err
	}
	session, err := a.session(ctx)
	for err == nil {
		var users []record[storedUser]
		if users, err = readAll[storedUser](ctx, session, UsersDir); err != nil {
			break
		}
		edit := newUserEdit(users, name)
		if err := admit(edit.before != nil, len(users)); err != nil {
			return User{}, fmt.Errorf("user %q: %w", name, err)
		}
		if change.Previous != nil && !slices.Equal(change.Previous, edit.user.value.Grants) {
			return User{}, fmt.Errorf("user %q: %w: the roles are now %v", name, ErrChanged, edit.user.value.Grants)
		}
		if hash != "" {
			edit.user.value.Hash, edit.user.value.Stamp, edit.newPassword = hash, rand.Text(), edit.before != nil
		}
		if change.Grants != nil {
			edit.user.value.Grants = change.Grants.trimmed()
		}
		var ops []cluster.Op
		if ops, err = edit.ops(audit.Entry{Actor: audit.Actor(ctx), Action: action, Subject: name, Reason: change.Reason}); err != nil {
			break
		}
		err = session.Commit(ctx, ops...)
		switch {
		case err == nil:
			a.noteUsers(true)
			return edit.user.value.User, nil
		case errors.Is(err, cluster.ErrVersion), errors.Is(err, cluster.ErrExists), errors.Is(err, cluster.ErrNotFound):
			err = nil
		}
	}
	return User{}, err
}

// A userEdit is one user's next state, and the current state of all others.
type userEdit struct {
	user   record[storedUser]
	before *User // nil for a new one
	others []record[storedUser]
	// newPassword says that an existing user's password is replaced.
	newPassword bool
}

// An auditedUser is a user after a change, as the audit log shows it.
type auditedUser struct {
	User
	NewPassword bool `json:"newPassword,omitempty"`
}

func newUserEdit(users []record[storedUser], name string) (e userEdit) {
	e.user = record[storedUser]{key: userKey(name), value: storedUser{User: User{Name: name, Created: time.Now().UTC().Truncate(time.Second)}}}
	for _, u := range users {
		if u.key == e.user.key {
			e.user, e.before = u, &u.value.User
		} else {
			e.others = append(e.others, u)
		}
	}
	return e
}

// ops returns the commit. It ensures that a local admin remains, even if two admins remove each other at once.
func (e userEdit) ops(entry audit.Entry) (ops []cluster.Op, err error) {
	isAdmin := func(u record[storedUser]) bool { return u.value.Grants.Allow(Admin, "") }
	after := &auditedUser{e.user.value.User, e.newPassword}
	switch {
	case entry.Action == removeAction:
		ops, after = append(ops, cluster.Delete(e.user.key, e.user.version)), nil
	case e.before != nil:
		ops = append(ops, cluster.Update(e.user.key, encode(e.user.value), e.user.version))
	case len(e.others) >= maxUsers:
		return nil, Refusal(fmt.Sprintf("there are %d users, which is the limit: use OIDC for more", maxUsers))
	default:
		ops = append(ops, cluster.Create(e.user.key, encode(e.user.value)))
	}
	if after == nil || !isAdmin(e.user) {
		at := slices.IndexFunc(e.others, isAdmin)
		if at < 0 {
			return nil, Refusal("one local user must have the role admin on all apps, so that nobody is locked out")
		}
		ops = append(ops, cluster.Check(e.others[at].key, e.others[at].version))
	}
	record, err := audit.Op(entry, e.before, after)
	return append(ops, record), err
}
