package access

import (
	"context"
	"errors"
	"fmt"

	"github.com/muster-metrics/muster/internal/access/audit"
)

// Why a request is not served.
var (
	ErrNoLogin   = errors.New("not logged in")
	ErrForbidden = errors.New("not allowed")
	ErrNotFound  = errors.New("not found")
	ErrExists    = errors.New("exists already")
)

// A Means is how a caller has proved who it is.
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
	// Name is as in the audit log: a local user's, or one that starts with "oidc:" or "token:".
	Name   string `json:"name"`
	Means  Means  `json:"means" enum:"none,password,oidc,token"`
	Grants Grants `json:"roles" nullable:"false"`
}

// Anyone is the caller where there is no login.
func Anyone() Caller { return Caller{audit.Anonymous, NoMeans, Grants{{Role: Admin}}} }

type callerKey struct{}

// WithCaller returns the context of the caller's request.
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

// Hides returns the test for apps that the caller may not learn of.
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

// A Reach is what a route needs its role on.
type Reach string

// The reaches.
const (
	// Open routes need no login.
	Open Reach = "open"
	// Apps is the app that the request names. A list shows only the caller's.
	Apps Reach = "app"
	// Installation is all apps.
	Installation Reach = "all"
)

// Public is the policy of a route that needs no login.
var Public = Policy{Reach: Open}

// OnApp returns the policy that needs the role on the app concerned.
func (r Role) OnApp() Policy { return Policy{r, Apps} }

// OnAll returns the policy that needs the role on the installation.
func (r Role) OnAll() Policy { return Policy{r, Installation} }

// Admit checks a request that names the app. If that is empty, the route must itself
// use Require for any app that it finds, or Hides.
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
