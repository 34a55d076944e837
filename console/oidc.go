package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
)

const (
	oidcPath = "/auth/oidc/"
	// visitCookie keeps a login's state while the browser is at the provider.
	visitCookie   = "muster_oidc"
	visitLifetime = 15 * time.Minute
	maxNextBytes  = 2000
	oidcTimeout   = 30 * time.Second
)

var errNoProvider = problem{http.StatusNotFound, errors.New("this node has no --oidc-issuer")}

func (c console) registerOIDC(rt router) {
	for name, step := range map[string]func(http.ResponseWriter, *http.Request) (string, error){"login": c.beginOIDC, "callback": c.finishOIDC} {
		rt.handle("GET "+oidcPath+name, access.Public, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c.Gate.OIDC == nil {
				writeProblem(w, errNoProvider)
				return
			}
			ctx, cancel := context.WithTimeout(r.Context(), oidcTimeout)
			defer cancel()
			page, err := step(w, r.WithContext(ctx))
			if err != nil {
				c.Log.Warn("an OIDC login failed", zap.Stringer("from", access.Client(r)), zap.Error(err))
				refuseWithProblem(w, err)
				return
			}
			// http.Redirect would clean the path, and could so make it another site's.
			w.Header().Set("Location", page)
			w.WriteHeader(http.StatusFound)
		}))
	}
}

// setVisitCookie uses SameSite=Lax, because the browser comes back from the provider's site.
func (c console) setVisitCookie(w http.ResponseWriter, r *http.Request, visit url.Values, lifetime time.Duration) {
	http.SetCookie(w, &http.Cookie{
		Name: visitCookie, Value: visit.Encode(), Path: c.BasePath + oidcPath, MaxAge: int(lifetime.Seconds()),
		HttpOnly: true, Secure: access.Secure(r), SameSite: http.SameSiteLaxMode,
	})
}

func (c console) callback(r *http.Request) string {
	origin := "http://" + r.Host
	if access.Secure(r) {
		origin = "https://" + r.Host
	}
	return cmp.Or(c.OIDCCallback, origin+c.BasePath+oidcPath+"callback")
}

func (c console) beginOIDC(w http.ResponseWriter, r *http.Request) (string, error) {
	page, visit, err := c.Gate.OIDC.Begin(r.Context(), c.callback(r))
	if err == nil {
		kept := url.Values{"state": {visit.State}, "nonce": {visit.Nonce}, "verifier": {visit.Verifier}}
		if next := r.URL.Query().Get("next"); len(url.QueryEscape(next)) <= maxNextBytes {
			kept.Set("next", next)
		}
		c.setVisitCookie(w, r, kept, visitLifetime)
	}
	return page, err
}

func (c console) finishOIDC(w http.ResponseWriter, r *http.Request) (string, error) {
	var kept url.Values
	if cookie, absent := r.Cookie(visitCookie); absent == nil {
		kept, _ = url.ParseQuery(cookie.Value) // a damaged one has no state
	}
	c.setVisitCookie(w, r, nil, -time.Second)
	query := r.URL.Query()
	if query.Has("error") {
		return "", fmt.Errorf("%w: the provider says %.64q: %.200q", access.ErrNoLogin, query.Get("error"), query.Get("error_description"))
	}
	visit := access.Visit{State: kept.Get("state"), Nonce: kept.Get("nonce"), Verifier: kept.Get("verifier"), Callback: c.callback(r)}
	person, err := c.Gate.OIDC.Finish(r.Context(), visit, query.Get("state"), query.Get("code"))
	if err != nil {
		return "", err
	}
	if person.GroupsFrom == access.FromNowhere {
		c.Log.Warn("the provider lists no groups for a person, who gets only the roles of *: if that is wrong, check --oidc-groups-claim and --oidc-scopes",
			zap.String("user", person.Name), zap.String("claim", c.Gate.OIDC.GroupsClaim))
	}
	login, err := c.Gate.Accounts.Admit(r.Context(), person.Name, person.Grants)
	if err == nil {
		err = audit.Record[*access.Person](r.Context(), c.Rules.Audit, audit.Entry{Actor: login.Name, Action: "logins.oidc", Subject: person.Subject}, nil, person)
	}
	if err == nil {
		http.SetCookie(w, new(c.Gate.Cookie(r, login)))
	}
	return c.returnURL(kept.Get("next")), err
}

// returnURL returns the console's page to show after a login. It keeps only the query and the fragment of
// next, so a login never leads to another site or to a route that changes things.
func (c console) returnURL(next string) string {
	page := url.URL{Path: c.BasePath + "/"}
	if asked, err := url.Parse(next); err == nil {
		page.RawQuery, page.Fragment, page.RawFragment = strings.ReplaceAll(asked.RawQuery, " ", "+"), asked.Fragment, asked.RawFragment
	}
	return page.String()
}
