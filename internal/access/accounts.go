package access

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
)

// The coordinator's directories of accounts.
const (
	UsersDir  = "/access/users"
	TokensDir = "/access/tokens"
	LoginsDir = "/access/logins"
)

const (
	// DefaultLoginLifetime is longer than a working shift.
	DefaultLoginLifetime = 24 * time.Hour
	// lookUpTimeout is how long a request waits for a coordinator that is out of reach.
	lookUpTimeout = time.Second
	// checkTimeout is how long a request waits while the coordinator is compared with the copy in the store.
	checkTimeout = 7 * time.Second
)

// These errors say why a coordinator that can be reached gives no session. See package safecopy.
var (
	ErrChecking = errors.New("the coordinator is being compared with the copy in the store")
	ErrHealing  = errors.New("the coordinator is new or may have lost data, so logins and rules wait for the copy in the store")
)

// A Copy is the backup of the coordinator's keys, in this node's memory and in the store.
type Copy interface {
	// Uncopied reports whether the store lacks a change of the key, or of any below it.
	Uncopied(key string) bool
	// Superseded reports whether the key held other data, or none, when this node last saw it.
	Superseded(key string, data []byte) bool
}

// Config is what Accounts need.
type Config struct {
	Coordinator cluster.Coordinator
	// Copy is nil where the coordinator has none.
	Copy Copy
	// TellOthers, if set, passes a wrong password's Guess to the other nodes' CountGuess.
	TellOthers func(context.Context, Guess)
	// AdminPassword, if set, is the password of the user "admin", who is created if there is no user.
	AdminPassword string
	// HashMemoryKiB, if set, replaces the memory cost of new password hashes. Tests lower it to save time.
	HashMemoryKiB uint32
	// ResetAdmin creates or resets that user even if there are users.
	ResetAdmin    bool
	LoginLifetime time.Duration
	Log           *zap.Logger
}

// Accounts are an installation's users, tokens and logins. They are safe for concurrent use.
type Accounts struct {
	config  Config
	hashing chan struct{}
	guesses guesses
	recent  callerCache

	bootstrap struct {
		sync.Mutex
		done bool
	}
	usersCache struct {
		sync.Mutex
		readAt time.Time
		any    bool
	}
}

// New returns the accounts. It does no I/O.
func New(config Config) *Accounts {
	config.LoginLifetime, config.Log = cmp.Or(config.LoginLifetime, DefaultLoginLifetime), cmp.Or(config.Log, zap.NewNop())
	return &Accounts{config: config, hashing: make(chan struct{}, maxConcurrentHashes)}
}

// HaveUsers reports whether there is a local user. "No" is cached for a second, and "yes" for ever. While the
// coordinator is out of reach, it repeats its last answer.
func (a *Accounts) HaveUsers(ctx context.Context) (bool, error) {
	a.usersCache.Lock()
	known, have := !a.usersCache.readAt.IsZero(), a.usersCache.any
	fresh := have || known && time.Since(a.usersCache.readAt) < time.Second
	if known && !fresh {
		a.usersCache.readAt = time.Now() // so that only this caller waits for the coordinator
	}
	a.usersCache.Unlock()
	if fresh {
		return have, nil
	}
	var names []string
	err := a.lookUp(ctx, func(ctx context.Context, session cluster.Session) (err error) {
		names, err = session.List(ctx, UsersDir)
		return err
	})
	if errors.Is(err, ErrHealing) {
		a.usersCache.Lock()
		defer a.usersCache.Unlock()
		a.usersCache.readAt, known = time.Time{}, false
	}
	if err != nil && !known {
		return false, err
	}
	return a.noteUsers(len(names) > 0), nil
}

// lookUp calls read with a session. It retries temporary errors for up to checkTimeout.
func (a *Accounts) lookUp(ctx context.Context, read func(context.Context, cluster.Session) error) (err error) {
	for deadline := time.Now().Add(checkTimeout); ; {
		waiting, cancel := context.WithTimeout(ctx, lookUpTimeout)
		var session cluster.Session
		session, err = a.session(waiting)
		cancel()
		if err == nil {
			reading, cancel := context.WithTimeout(ctx, lookUpTimeout)
			err = read(reading, session)
			cancel()
		}
		temporary := errors.Is(err, ErrChecking) || errors.Is(err, ErrHealing) || errors.Is(err, cluster.ErrLost)
		if !temporary || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// UsersUncopied reports whether a change of users has yet to reach the copy in the store.
func (a *Accounts) UsersUncopied() bool {
	return a.config.Copy != nil && a.config.Copy.Uncopied(UsersDir)
}

// TokensUncopied is UsersUncopied for tokens.
func (a *Accounts) TokensUncopied() bool {
	return a.config.Copy != nil && a.config.Copy.Uncopied(TokensDir)
}

func (a *Accounts) noteUsers(found bool) bool {
	a.usersCache.Lock()
	defer a.usersCache.Unlock()
	a.usersCache.readAt, a.usersCache.any = time.Now(), a.usersCache.any || found
	return a.usersCache.any
}

func (a *Accounts) session(ctx context.Context) (cluster.Session, error) {
	session, err := a.config.Coordinator.Session(ctx)
	if err != nil && !errors.Is(err, ErrChecking) && !errors.Is(err, ErrHealing) {
		err = fmt.Errorf("the coordinator, which keeps the users, is out of reach: %w", err)
	}
	return session, err
}

// A record is a key with its decoded value, and the version at which it was read.
type record[T any] struct {
	value   T
	key     string
	version int32
	data    []byte
}

func read[T any](ctx context.Context, session cluster.Session, key string) (record[T], error) {
	entry, err := session.Get(ctx, key)
	found := record[T]{key: key, version: entry.Version, data: entry.Data}
	if errors.Is(err, cluster.ErrNotFound) {
		return found, ErrNotFound
	} else if err != nil {
		return found, err
	}
	return found, json.Unmarshal(entry.Data, &found.value)
}

// readAll skips keys that cannot be decoded.
func readAll[T any](ctx context.Context, session cluster.Session, dir string) (all []record[T], err error) {
	entries, err := cluster.Children(ctx, session, dir, nil)
	for _, entry := range entries {
		if found := (record[T]{key: dir + "/" + entry.Name, version: entry.Version}); json.Unmarshal(entry.Data, &found.value) == nil {
			all = append(all, found)
		}
	}
	return all, err
}

// encode is only for this package's types, which always marshal.
func encode[T any](value T) []byte {
	data, _ := json.Marshal(value)
	return data
}

// digest is stored in place of a secret. The secrets are random, so they need no slow hash.
func digest(secret string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret))) }
