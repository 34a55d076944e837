package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-metrics/muster/internal/access/audit"
)

// These errors say why a request is refused. Status maps them to HTTP.
var (
	ErrNoLogin   = errors.New("not logged in")
	ErrForbidden = errors.New("not allowed")
	ErrNotFound  = errors.New("not found")
	ErrExists    = errors.New("exists already")
	ErrChanged   = errors.New("someone else has changed it")
)

// A Means is how a caller was authenticated.
type Means string

// The means.
const (
	NoMeans    Means = "none"
	ByPassword Means = "password"
	ByOIDC     Means = "oidc"
	ByToken    Means = "token"
)

// A Caller is whoever makes a request. The zero Caller may do nothing.
type Caller struct {
	// Name is what the audit log shows: a local user's name, or one that starts with "oidc:" or "token:".
	Name   string `json:"name"`
	Means  Means  `json:"means" enum:"none,password,oidc,token"`
	Grants Grants `json:"roles" nullable:"false"`
}

// Anyone returns the caller of every request on a node that needs no login. It is an admin.
func Anyone() Caller { return Caller{audit.Anonymous, NoMeans, Grants{{Role: Admin}}} }

// System returns the caller of what Muster does by itself, after a user who may do that has asked for it.
func System() Caller { return Caller{audit.System, NoMeans, Grants{{Role: Admin}}} }

type callerKey struct{}

// WithCaller returns a context that carries the caller, also as the actor for the audit log.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return audit.WithActor(context.WithValue(ctx, callerKey{}, caller), caller.Name)
}

// CallerOf returns who made the request.
func CallerOf(ctx context.Context) Caller {
	caller, _ := ctx.Value(callerKey{}).(Caller)
	return caller
}

// Require returns ErrForbidden unless the caller has the role on the app, or on
// the whole installation if that is empty.
func Require(ctx context.Context, role Role, app string) error {
	switch caller := CallerOf(ctx); {
	case caller.Grants.Allow(role, app):
		return nil
	case app == "":
		return fmt.Errorf("%w: this needs the role %s on all apps, which %q lacks", ErrForbidden, role, caller.Name)
	default:
		return fmt.Errorf("%w: this needs the role %s on app %.64q, which %q lacks", ErrForbidden, role, app, caller.Name)
	}
}

// Hides returns a function that reports whether an app must be hidden from the caller.
func Hides(ctx context.Context) func(app string) bool {
	grants, granted := CallerOf(ctx).Grants, map[string]bool{}
	for _, g := range grants {
		granted[g.App] = true
	}
	all := granted[""]
	return func(app string) bool { return !all && !granted[app] }
}

// A Policy says who may use a route. The zero Policy admits nobody.
type Policy struct {
	Role  Role
	Reach Reach
}

// A Reach is the scope on which a route needs its role.
type Reach string

// The reaches.
const (
	// Open routes need no login.
	Open Reach = "open"
	// Apps routes need the role on the app that the request names. A list shows only the caller's apps.
	Apps Reach = "app"
	// Installation routes need the role on all apps.
	Installation Reach = "all"
)

// Public is the policy of a route that needs no login.
var Public = Policy{Reach: Open}

// OnApp returns the policy that needs the role on the app concerned.
func (r Role) OnApp() Policy { return Policy{r, Apps} }

// OnAll returns the policy that needs the role on the installation.
func (r Role) OnAll() Policy { return Policy{r, Installation} }

// Admit returns ErrForbidden unless the caller may use the route on the app. If app is empty, the route must
// itself call Require or Hides for each app that it finds.
func (p Policy) Admit(ctx context.Context, app string) error {
	switch {
	case p.Reach == Open, p.Reach == Apps && app == "" && CallerOf(ctx).Grants.AllowSome(p.Role):
		return nil
	case p.Reach == Apps && app == "":
		return fmt.Errorf("%w: this needs the role %s, which %q has on no app", ErrForbidden, p.Role, CallerOf(ctx).Name)
	case p.Reach == Apps:
		return Require(ctx, p.Role, app)
	case p.Reach == Installation:
		return Require(ctx, p.Role, "")
	}
	return fmt.Errorf("%w: the route declares no policy", ErrForbidden)
}
