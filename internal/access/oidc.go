package access

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

const (
	providerTimeout = 10 * time.Second
	// everyone is the group that all people are in, whatever their claims.
	everyone = "*"
)

// A GroupGrant gives a provider's group a role.
type GroupGrant struct {
	Group string
	Grant
}

// A group's name may hold "=", as LDAP's do.
var groupGrantPattern = regexp.MustCompile(`(?i)^(.+?)=\s*((?:viewer|editor|admin)\s*(?::.*)?)$`)

// ParseGroupGrant reads GROUP=ROLE or GROUP=ROLE:APP.
func ParseGroupGrant(text string) (GroupGrant, error) {
	parts := groupGrantPattern.FindStringSubmatch(text)
	if parts == nil {
		return GroupGrant{}, fmt.Errorf("%.80q is not GROUP=ROLE or GROUP=ROLE:APP, with the role viewer, editor or admin", text)
	}
	grant, err := ParseGrant(parts[2])
	return GroupGrant{strings.TrimSpace(parts[1]), grant}, err
}

// OIDC logs people in at an OpenID Connect provider, by the code flow with PKCE. It is
// safe for concurrent use. The provider is first called at the first login, so a node
// starts while that is down.
type OIDC struct {
	Issuer, ClientID, ClientSecret string
	// GroupsClaim lists a person's groups, in the ID token or else in UserInfo.
	GroupsClaim string
	// Scopes are by default profile, email, and groups if the provider offers that.
	Scopes []string
	// Grants may have the group "*", which everyone is in.
	Grants []GroupGrant

	provider atomic.Pointer[oidc.Provider]
}

// A Visit is the state of one login at the provider. The browser keeps it, so any node can finish the login.
type Visit struct {
	State, Nonce, Verifier string
	// Callback is the URL to which the provider sends the browser.
	Callback string
}

func withClient(ctx context.Context) context.Context {
	return oidc.ClientContext(ctx, &http.Client{Timeout: providerTimeout})
}

func (o *OIDC) config(ctx context.Context, callback string) (_ *oauth2.Config, err error) {
	provider := o.provider.Load()
	if provider == nil {
		if provider, err = oidc.NewProvider(withClient(ctx), o.Issuer); err != nil {
			return nil, fmt.Errorf("ask the provider in --oidc-issuer for its settings: %.300w", err)
		}
		o.provider.Store(provider)
	}
	scopes := o.Scopes
	if len(scopes) == 0 {
		var offered struct {
			Scopes []string `json:"scopes_supported"`
		}
		scopes = []string{"profile", "email"}
		if provider.Claims(&offered) == nil && slices.Contains(offered.Scopes, "groups") {
			scopes = append(scopes, "groups")
		}
	}
	scopes = append([]string{oidc.ScopeOpenID}, slices.DeleteFunc(slices.Clone(scopes), func(s string) bool { return s == oidc.ScopeOpenID })...)
	return &oauth2.Config{ClientID: o.ClientID, ClientSecret: o.ClientSecret, Endpoint: provider.Endpoint(), RedirectURL: callback, Scopes: scopes}, nil
}

// Begin returns the provider's page to send a browser to.
func (o *OIDC) Begin(ctx context.Context, callback string) (page string, visit Visit, err error) {
	config, err := o.config(ctx, callback)
	if err != nil {
		return "", visit, err
	}
	visit = Visit{State: rand.Text(), Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier(), Callback: callback}
	return config.AuthCodeURL(visit.State, oidc.Nonce(visit.Nonce), oauth2.S256ChallengeOption(visit.Verifier)), visit, nil
}

// A Person is someone whom the provider has authenticated.
type Person struct {
	// Name can change, and two people can have the same. Subject and Issuer identify them.
	Name       string       `json:"name"`
	Subject    string       `json:"sub"`
	Issuer     string       `json:"iss"`
	Grants     Grants       `json:"roles"`
	GroupsFrom GroupsSource `json:"groupsFrom,omitempty"`
}

// Finish completes a login with the callback's state and code. It returns ErrForbidden for a person without a role.
func (o *OIDC) Finish(ctx context.Context, visit Visit, state, code string) (person Person, err error) {
	if visit.State == "" || state != visit.State {
		return person, fmt.Errorf("%w: this login was not begun in this browser, or took too long", ErrNoLogin)
	}
	config, err := o.config(ctx, visit.Callback)
	if err != nil {
		return person, err
	}
	tokens, err := config.Exchange(withClient(ctx), code, oauth2.VerifierOption(visit.Verifier))
	if refusal, refused := errors.AsType[*oauth2.RetrieveError](err); refused { // its description may quote our secret
		return person, fmt.Errorf("%w: the provider refused the code with HTTP %d %.40q: check --oidc-client-id and its secret", ErrNoLogin, refusal.Response.StatusCode, refusal.ErrorCode)
	} else if err != nil {
		return person, fmt.Errorf("ask the provider for the ID token: %w", err)
	}
	raw, _ := tokens.Extra("id_token").(string)
	token, err := o.provider.Load().Verifier(&oidc.Config{ClientID: o.ClientID}).Verify(ctx, raw)
	if err == nil && token.Nonce != visit.Nonce {
		err = errors.New("it is another login's")
	}
	var claims claims
	if err == nil {
		err = token.Claims(&claims)
	}
	if err != nil {
		return person, fmt.Errorf("%w: the provider's ID token is refused: %w", ErrNoLogin, err)
	}
	person = Person{Subject: token.Subject, Issuer: token.Issuer}
	person.Name = fmt.Sprintf("%.200s", cmp.Or(slices.Concat(claims.texts("preferred_username"), claims.texts("email"), []string{token.Subject})...))
	var groups []string
	if slices.ContainsFunc(o.Grants, func(g GroupGrant) bool { return g.Group != everyone }) {
		if groups, person.GroupsFrom, err = o.groups(ctx, claims, tokens, token.Subject); err != nil {
			return person, fmt.Errorf("%w: the groups of %q are unknown, and so are the roles: %w", ErrForbidden, person.Name, err)
		}
	}
	for _, g := range o.Grants {
		if g.Group == everyone || slices.Contains(groups, g.Group) {
			person.Grants = append(person.Grants, g.Grant)
		}
	}
	if len(person.Grants) == 0 {
		return person, fmt.Errorf("%w: no --oidc-role names a group of %q, whose claim %q has %.300s", ErrForbidden, person.Name, o.GroupsClaim, fmt.Sprintf("%q", groups))
	}
	return person, nil
}

type claims map[string]json.RawMessage

// texts reads a claim that is a string or a list of strings.
func (c claims) texts(name string) (texts []string) {
	if one := ""; json.Unmarshal(c[name], &one) == nil {
		return []string{one}
	}
	_ = json.Unmarshal(c[name], &texts) // any other type gives an empty list
	return texts
}
