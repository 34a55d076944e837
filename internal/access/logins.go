package access

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
)

const (
	// maxLogins is the limit for each user. Past it, the user's oldest login ends.
	maxLogins = 200
	// outageGrace is how long after its last successful look-up a caller is accepted without the coordinator.
	outageGrace = time.Hour
)

// A Login is a session of a browser or a script.
type Login struct {
	Caller
	// Secret goes into a cookie.
	Secret  string
	Expires time.Time
}

// A storedLogin of a local user has no grants. They are read from the user, so that a change applies at once.
type storedLogin struct {
	Caller
	Stamp string `json:"stamp,omitempty"`
}

// A login's secret is "<expiry>.<owner>.<random>". Its key is the same with a digest as the last part, so
// prune needs only the names of the keys.
var loginPattern = regexp.MustCompile(`^(\d{1,19})\.[0-9a-f]{16}\.`)

func loginKey(secret string) (key string, expires time.Time) {
	parts := loginPattern.FindStringSubmatch(secret)
	if parts == nil {
		return "", expires
	}
	micros, _ := strconv.ParseInt(parts[1], 10, 64)
	return LoginsDir + "/" + parts[0] + digest(secret), time.UnixMicro(micros)
}

// LogIn returns ErrNoLogin for a wrong name or password, or a TooManyGuesses.
func (a *Accounts) LogIn(ctx context.Context, attempt Attempt) (Login, error) {
	user, err := a.verify(ctx, attempt)
	if err != nil {
		return Login{}, err
	}
	login, err := a.createLogin(ctx, storedLogin{Caller{Name: user.Name, Means: ByPassword}, user.Stamp})
	login.Grants = user.Grants
	return login, err
}

// Admit logs in someone whom an OIDC provider has authenticated.
func (a *Accounts) Admit(ctx context.Context, name string, grants Grants) (Login, error) {
	return a.createLogin(ctx, storedLogin{Caller: Caller{"oidc:" + name, ByOIDC, grants}})
}

func (a *Accounts) createLogin(ctx context.Context, stored storedLogin) (Login, error) {
	session, err := a.session(ctx)
	if err != nil {
		return Login{}, err
	}
	owner, expires := "."+digest(stored.Name)[:16]+".", time.Now().Add(a.config.LoginLifetime)
	secret := fmt.Sprintf("%017d%s%s", expires.UnixMicro(), owner, rand.Text())
	key, _ := loginKey(secret)
	if err := session.Commit(ctx, cluster.Create(key, encode(stored))); err != nil {
		return Login{}, fmt.Errorf("store the login: %w", err)
	}
	a.config.Log.Info("logged in", zap.String("user", stored.Name))
	prune(ctx, session, owner)
	return Login{stored.Caller, secret, expires}, nil
}

// prune removes expired logins, and the owner's oldest past maxLogins. The next call retries what fails.
func prune(ctx context.Context, session cluster.Session, owner string) {
	names, _ := session.List(ctx, LoginsDir)
	var ops []cluster.Op
	for i, own := len(names)-1, 0; i >= 0; i-- {
		mine := strings.Contains(names[i], owner)
		if mine {
			own++
		}
		if _, expires := loginKey(names[i]); expires.Before(time.Now()) || mine && own > maxLogins {
			ops = append(ops, cluster.Delete(LoginsDir+"/"+names[i], cluster.AnyVersion))
		}
	}
	_ = cluster.CommitAll(ctx, session, ops)
}

// LogOut ends a login on every node. It is no error if the login has already ended.
func (a *Accounts) LogOut(ctx context.Context, secret string) error {
	a.recent.forget(secret)
	key, _ := loginKey(secret)
	if key == "" {
		return nil
	}
	session, err := a.session(ctx)
	if err == nil {
		err = session.Commit(ctx, cluster.Delete(key, cluster.AnyVersion))
	}
	if errors.Is(err, cluster.ErrNotFound) {
		return nil
	}
	return err
}

var errLoginEnded = fmt.Errorf("%w: the login has ended", ErrNoLogin)

func (a *Accounts) loginCaller(ctx context.Context, session cluster.Session, secret string) (cachedCaller, error) {
	key, expires := loginKey(secret)
	if key == "" {
		return cachedCaller{}, errLoginEnded
	}
	login, err := read[storedLogin](ctx, session, key)
	keys := map[string][]byte{key: login.data}
	if err == nil && login.value.Means == ByPassword {
		var user record[storedUser]
		user, err = read[storedUser](ctx, session, userKey(login.value.Name))
		if err == nil && user.value.Stamp != login.value.Stamp {
			err = ErrNotFound
		}
		login.value.Grants, keys[user.key] = user.value.Grants, user.data
	}
	if errors.Is(err, ErrNotFound) {
		err = errLoginEnded
	}
	return cachedCaller{caller: login.value.Caller, expires: expires, keys: keys}, err
}

// Recognise returns the caller behind a token's or a login's secret, or ErrNoLogin. It asks
// the coordinator each time, so that a revocation holds at once on every node.
func (a *Accounts) Recognise(ctx context.Context, secret string) (Caller, error) {
	find := a.loginCaller
	if strings.HasPrefix(secret, tokenPrefix) {
		find = a.tokenCaller
	}
	var seen cachedCaller
	err := a.lookUp(ctx, func(ctx context.Context, session cluster.Session) (err error) {
		seen, err = find(ctx, session, secret)
		return err
	})
	switch last, known := a.recent.find(secret); {
	case err == nil:
		seen.at = time.Now()
		a.recent.remember(secret, seen)
	case known && !errors.Is(err, ErrNoLogin) && !errors.Is(err, ErrHealing) && a.stillValid(last):
		seen = last
	default:
		a.recent.forget(secret)
		return Caller{}, err
	}
	if !seen.expires.IsZero() && seen.expires.Before(time.Now()) {
		return Caller{}, fmt.Errorf("%w: the login or token expired at %s", ErrNoLogin, seen.expires.UTC().Format(time.RFC3339))
	}
	return seen.caller, nil
}

// stillValid is false if this node saw the caller revoked or changed before the coordinator went away.
func (a *Accounts) stillValid(s cachedCaller) bool {
	for key, data := range s.keys {
		if a.config.Copy != nil && a.config.Copy.Superseded(key, data) {
			return false
		}
	}
	return true
}

// A cachedCaller is the result of a successful look-up.
type cachedCaller struct {
	caller      Caller
	at, expires time.Time
	// keys has the data of the keys that the look-up read, by path.
	keys map[string][]byte
}

// callerCache has the callers of the last outageGrace, so that they can still read charts while the coordinator is down.
type callerCache struct {
	mu       sync.Mutex
	byDigest map[string]cachedCaller
	pruned   time.Time
}

func (r *callerCache) remember(secret string, s cachedCaller) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.byDigest == nil {
		r.byDigest = map[string]cachedCaller{}
	}
	r.byDigest[digest(secret)] = s
	if s.at.Sub(r.pruned) > outageGrace {
		maps.DeleteFunc(r.byDigest, func(_ string, old cachedCaller) bool { return s.at.Sub(old.at) > outageGrace })
		r.pruned = s.at
	}
}

func (r *callerCache) find(secret string) (cachedCaller, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.byDigest[digest(secret)]
	return s, time.Since(s.at) <= outageGrace
}

func (r *callerCache) forget(secret string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.byDigest, digest(secret))
}
