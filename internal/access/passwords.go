package access

import (
	"cmp"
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
	// maxConcurrentHashes bounds the memory and CPU that password guessing can take away from fetching metrics.
	maxConcurrentHashes = 2
)

// hashCost follows OWASP's advice for Argon2id. Each hash stores its own parameters, so these can be raised.
var hashCost = argon2id.Params{Memory: 19 << 10, Iterations: 2, Parallelism: 1, SaltLength: 16, KeyLength: 32}

// decoyHash is checked for an unknown name, so that this takes as long as a wrong password.
var decoyHash = sync.OnceValue(func() string {
	hash, _ := argon2id.CreateHash(rand.Text(), &hashCost) // crypto/rand does not fail
	return hash
})

// CheckPassword returns an error if the password is too short or too long. The error never quotes it.
func CheckPassword(password string) error {
	if utf8.RuneCountInString(password) < minPasswordLength || len(password) > maxPasswordBytes {
		return Refusal(fmt.Sprintf("a password must have from %d characters to %d bytes", minPasswordLength, maxPasswordBytes))
	}
	return nil
}

func (a *Accounts) withHashSlot(ctx context.Context, hash func() error) error {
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
	cost := hashCost
	cost.Memory = cmp.Or(a.config.HashMemoryKiB, cost.Memory)
	err = a.withHashSlot(ctx, func() (err error) { hash, err = argon2id.CreateHash(password, &cost); return err })
	return hash, err
}

// An Attempt is a name and a password, and where they came from.
type Attempt struct {
	Name, Password string
	Client         netip.Addr
}

// verify checks a name and a password. It returns ErrNoLogin if either is wrong, or a TooManyGuesses.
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
	err = a.withHashSlot(ctx, func() (err error) {
		// Check again: attempts that waited for a slot together must not all get past the limit.
		if err := a.guesses.allow(guess); err != nil {
			return err
		}
		if !known {
			user.value.Hash = decoyHash()
		}
		right, err = argon2id.ComparePasswordAndHash(attempt.Password, user.value.Hash)
		if !right {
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

// Identify checks a name and a password for one request, and creates no login.
func (a *Accounts) Identify(ctx context.Context, attempt Attempt) (Caller, error) {
	user, err := a.verify(ctx, attempt)
	if err != nil {
		return Caller{}, err
	}
	return Caller{user.Name, ByPassword, user.Grants}, nil
}
