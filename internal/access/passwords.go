package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"unicode/utf8"

	"github.com/alexedwards/argon2id"
	"go.uber.org/zap"
)

const (
	minPasswordLength = 8
	maxPasswordBytes  = 1024
	// hashesAtOnce bounds the memory and the cores that guessing can take from collection.
	hashesAtOnce = 2
)

// hashCost is OWASP's advice for Argon2id. A hash carries its own, so this can rise.
var hashCost = argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// decoy makes an unknown name take as long as a wrong password.
var decoy = sync.OnceValue(func() string {
	hash, _ := argon2id.CreateHash(rand.Text(), &hashCost) // crypto/rand does not fail
	return hash
})

// CheckPassword says why a text cannot be a password. It never quotes it.
func CheckPassword(password string) error {
	if utf8.RuneCountInString(password) < minPasswordLength || len(password) > maxPasswordBytes {
		return Refusal(fmt.Sprintf("a password must have from %d characters to %d bytes", minPasswordLength, maxPasswordBytes))
	}
	return nil
}

func (a *Accounts) inTurn(ctx context.Context, hash func() error) error {
	select {
	case a.hashing <- struct{}{}:
		defer func() { <-a.hashing }()
		return hash()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (a *Accounts) hash(ctx context.Context, password string) (hash string, err error) {
	if err := CheckPassword(password); err != nil {
		return "", err
	}
	err = a.inTurn(ctx, func() (err error) { hash, err = argon2id.CreateHash(password, &hashCost); return err })
	return hash, err
}

// An Attempt is a name and a password, and where they came from.
type Attempt struct {
	Name, Password string
	Client         netip.Addr
}

// verify returns ErrNoLogin, or a TooManyGuesses.
func (a *Accounts) verify(ctx context.Context, attempt Attempt) (storedUser, error) {
	attempt.Name = foldName(attempt.Name)
	guess := attempt.guess()
	if err := a.guesses.allow(guess); err != nil {
		return storedUser{}, err
	}
	if err := a.Bootstrap(ctx); err != nil {
		return storedUser{}, err
	}
	user, err := a.user(ctx, attempt.Name)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return storedUser{}, err
	}
	known, right := err == nil, false
	err = a.inTurn(ctx, func() (err error) {
		// Those that have waited meanwhile must not all get a try.
		if err := a.guesses.allow(guess); err != nil {
			return err
		}
		if !known {
			user.value.Hash = decoy()
		}
		if right, err = argon2id.ComparePasswordAndHash(attempt.Password, user.value.Hash); !right {
			a.guesses.count(guess)
		}
		return err
	})
	if err != nil || right {
		return user.value, err
	}
	if a.config.TellOthers != nil {
		a.config.TellOthers(context.WithoutCancel(ctx), guess) // a guesser who hangs up is counted too
	}
	// An unknown name is not logged: it is often a password in the wrong field.
	a.config.Log.Warn("refused a login", zap.String("user", user.value.Name), zap.Stringer("from", attempt.Client))
	if have, err := a.HaveUsers(ctx); err == nil && !have && !known {
		return storedUser{}, fmt.Errorf("%w: there is no local user yet; start a node with --admin-password-file to make the first", ErrNoLogin)
	}
	return storedUser{}, fmt.Errorf("%w: the name or the password is wrong", ErrNoLogin)
}

// Identify returns the user whose password comes with a single request.
func (a *Accounts) Identify(ctx context.Context, attempt Attempt) (Caller, error) {
	user, err := a.verify(ctx, attempt)
	if err != nil {
		return Caller{}, err
	}
	return user.caller(), nil
}
