// Package access knows who may do what: roles, local users, logins and API tokens.
// All of it is kept in the coordinator, so it holds on every node, and while the
// store is down. docs/security.md describes the model.
package access

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/muster-metrics/muster/transport"
)

// A Role is a level of access. Admin includes Editor, which includes Viewer.
type Role string

// The roles.
const (
	Viewer Role = "viewer"
	Editor Role = "editor"
	Admin  Role = "admin"
)

func (r Role) rank() int { return slices.Index([]Role{Viewer, Editor, Admin}, r) + 1 }

// includes is false if either role is unknown.
func (r Role) includes(other Role) bool { return other.rank() > 0 && r.rank() >= other.rank() }

// A Grant is a role on one app, or on all and on the installation itself.
type Grant struct {
	Role Role   `json:"role" enum:"viewer,editor,admin"`
	App  string `json:"app,omitempty" doc:"Absent for all apps, and the installation itself"`
}

// ParseGrant reads ROLE or ROLE:APP.
func ParseGrant(text string) (Grant, error) {
	role, app, onApp := strings.Cut(text, ":")
	grant := Grant{Role(strings.ToLower(strings.TrimSpace(role))), strings.TrimSpace(app)}
	if onApp && grant.App == "" {
		return grant, Refusal(fmt.Sprintf("%.64q names no app: leave out the colon for all apps", text))
	}
	return grant, Grants{grant}.check()
}

func (g Grant) String() string {
	if g.App == "" {
		return string(g.Role)
	}
	return string(g.Role) + ":" + g.App
}

// Grants allow whatever any one of them allows.
type Grants []Grant

const maxGrants = 1000

func (all Grants) check() error {
	if len(all) == 0 || len(all) > maxGrants {
		return Refusal(fmt.Sprintf("give from 1 to %d roles", maxGrants))
	}
	for _, g := range all {
		if g.Role.rank() == 0 {
			return Refusal(fmt.Sprintf("there is no role %.64q: the roles are viewer, editor and admin", g.Role))
		}
		// Trimming such a name would turn it into a role on all apps.
		if g.App != "" && strings.TrimSpace(g.App) == "" {
			return Refusal("an app's name is only spaces: leave it out for all apps")
		}
		if utf8.RuneCountInString(g.App) > transport.MaxTextLength {
			return Refusal(fmt.Sprintf("an app's name has %d characters at most", transport.MaxTextLength))
		}
	}
	return nil
}

// trimmed returns the grants without spaces round the apps' names. They must have passed check.
func (all Grants) trimmed() Grants {
	all = slices.Clone(all)
	for i := range all {
		all[i].App = strings.TrimSpace(all[i].App)
	}
	return all
}

// Allow reports whether the grants give the role on the app. The empty app is the installation.
func (all Grants) Allow(role Role, app string) bool {
	return slices.ContainsFunc(all, func(g Grant) bool { return g.Role.includes(role) && (g.App == "" || g.App == app) })
}

// AllowSome reports whether they give the role on any app.
func (all Grants) AllowSome(role Role) bool {
	return slices.ContainsFunc(all, func(g Grant) bool { return g.Role.includes(role) })
}

// isAdminOf reports whether these grants give the role Admin on every app that the other grants name.
func (all Grants) isAdminOf(other Grants) bool {
	return !slices.ContainsFunc(other, func(g Grant) bool { return !all.Allow(Admin, g.App) })
}

// A Refusal says what is wrong with a request.
type Refusal string

func (r Refusal) Error() string { return string(r) }
