package access

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
)

const (
	// tokenPrefix lets a scanner find a token that has leaked.
	tokenPrefix = "muster_"
	maxTokens   = 10_000
)

// A Token lets a program act with some roles. It belongs to no user, and stays valid if its creator is removed.
type Token struct {
	Name    string    `json:"name"`
	Grants  Grants    `json:"roles" nullable:"false"`
	Created time.Time `json:"created"`
	Creator string    `json:"creator"`
	Expires time.Time `json:"expires,omitzero"`
}

type storedToken struct {
	Token
	Digest string `json:"digest"`
}

// tokenID is the name of a token's key. It is also part of the secret, so that the secret leads to the key.
func tokenID(name string) string { return digest(name)[:16] }

func (a *Accounts) tokenCaller(ctx context.Context, session cluster.Session, secret string) (cachedCaller, error) {
	id, _, _ := strings.Cut(strings.TrimPrefix(secret, tokenPrefix), "_")
	token, err := record[storedToken]{}, ErrNotFound
	if len(id) == len(tokenID("")) {
		token, err = read[storedToken](ctx, session, TokensDir+"/"+cluster.Escape(id))
	}
	if errors.Is(err, ErrNotFound) || err == nil && token.value.Digest != digest(secret) {
		err = fmt.Errorf("%w: the token is revoked, or was never made here", ErrNoLogin)
	}
	caller := Caller{"token:" + token.value.Name, ByToken, token.value.Grants}
	return cachedCaller{caller: caller, expires: token.value.Expires, keys: map[string][]byte{token.key: token.data}}, err
}

// Tokens returns the tokens whose apps the caller is admin of, sorted by name.
func (a *Accounts) Tokens(ctx context.Context) ([]Token, error) {
	session, err := a.session(ctx)
	if err != nil {
		return nil, err
	}
	records, err := readAll[storedToken](ctx, session, TokensDir)
	tokens := []Token{}
	for _, r := range records {
		if CallerOf(ctx).Grants.isAdminOf(r.value.Grants) {
			tokens = append(tokens, r.value.Token)
		}
	}
	slices.SortFunc(tokens, func(a, b Token) int { return strings.Compare(a.Name, b.Name) })
	return tokens, err
}

// AddToken creates a token from the given Name, Grants and Expires. The secret cannot be read again later.
func (a *Accounts) AddToken(ctx context.Context, token Token, reason string) (_ Token, secret string, err error) {
	token.Name, token.Created, token.Creator = foldName(token.Name), time.Now().UTC().Truncate(time.Second), audit.Actor(ctx)
	if err := errors.Join(checkName(token.Name), token.Grants.check()); err != nil {
		return token, "", err
	}
	token.Grants = token.Grants.trimmed()
	for _, g := range token.Grants {
		if err := Require(ctx, Admin, g.App); err != nil {
			return token, "", err
		}
	}
	session, err := a.session(ctx)
	if err != nil {
		return token, "", err
	}
	if names, err := session.List(ctx, TokensDir); err != nil {
		return token, "", err
	} else if len(names) >= maxTokens {
		return token, "", Refusal(fmt.Sprintf("there are %d tokens, which is the limit: revoke some", maxTokens))
	}
	secret = tokenPrefix + tokenID(token.Name) + "_" + rand.Text()
	entry, err := audit.Op[*Token](audit.Entry{Actor: token.Creator, Action: "tokens.add", Subject: token.Name, Reason: reason}, nil, token)
	if err == nil {
		err = session.Commit(ctx, cluster.Create(TokensDir+"/"+tokenID(token.Name), encode(storedToken{token, digest(secret)})), entry)
	}
	if errors.Is(err, cluster.ErrExists) {
		err = fmt.Errorf("token %q: %w", token.Name, ErrExists)
	}
	return token, secret, err
}

// RevokeToken deletes a token. It returns ErrNotFound also if the caller may not see the token.
func (a *Accounts) RevokeToken(ctx context.Context, name, reason string) error {
	session, err := a.session(ctx)
	if err != nil {
		return err
	}
	token, err := read[storedToken](ctx, session, TokensDir+"/"+tokenID(foldName(name)))
	if err == nil && !CallerOf(ctx).Grants.isAdminOf(token.value.Grants) {
		err = ErrNotFound
	}
	if err != nil {
		return fmt.Errorf("token %.80q: %w", name, err)
	}
	entry, err := audit.Op[Token, *Token](audit.Entry{Actor: audit.Actor(ctx), Action: "tokens.revoke", Subject: token.value.Name, Reason: reason}, token.value.Token, nil)
	if err != nil {
		return err
	}
	return session.Commit(ctx, cluster.Delete(token.key, token.version), entry)
}

// IsTokenEntry reports whether an audit entry is about a token.
func IsTokenEntry(e audit.Entry) bool { return strings.HasPrefix(e.Action, "tokens.") }

// ManagesTokenIn reports whether the caller is admin of every app of the token in an audit entry. It is false for an
// entry without its bodies.
func ManagesTokenIn(ctx context.Context, e audit.Entry) bool {
	state, token := e.After, Token{}
	if len(state) == 0 {
		state = e.Before
	}
	return json.Unmarshal(state, &token) == nil && len(token.Grants) > 0 && CallerOf(ctx).Grants.isAdminOf(token.Grants)
}
