package access

import (
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// TooManyGuesses is the error after too many wrong passwords. Wait is the time until the next attempt is allowed.
type TooManyGuesses struct{ Wait time.Duration }

func (t TooManyGuesses) Error() string {
	return fmt.Sprintf("too many wrong passwords: try again in %s", t.Wait)
}

// A budget is a rate limit: burst wrong passwords at once, and then one in each interval.
type budget struct {
	key      guessKey
	burst    int
	interval time.Duration
}

type guessKey struct {
	name   string
	client netip.Prefix
}

// A Guess identifies a wrong password for rate limiting. It travels between nodes, so it has no name in clear.
type Guess struct {
	NameDigest string
	Client     netip.Prefix
}

func (a Attempt) guess() Guess {
	// An IPv6 client can choose any address in its /64, so the whole network counts as one client.
	client, _ := a.Client.Prefix(min(a.Client.BitLen(), 64))
	return Guess{digest(a.Name), client}
}

// CountGuess counts a wrong password that another node has seen.
func (a *Accounts) CountGuess(guess Guess) { a.guesses.count(guess) }

// budgets returns the limits by user and client, by client, and by user. One client alone cannot use up the
// last, so it cannot lock a user out of other clients.
func (g Guess) budgets() [3]budget {
	name, client := g.NameDigest, g.Client
	return [...]budget{
		{guessKey{name, client}, 5, 30 * time.Second},
		{guessKey{client: client}, 30, 5 * time.Second},
		{guessKey{name: name}, 50, 10 * time.Second},
	}
}

// guesses counts the wrong passwords that this node has seen or been told of. Each one cost some node a slow
// hash, which bounds the size of the map.
type guesses struct {
	mu sync.Mutex
	// refilledAt is when each budget is full again.
	refilledAt map[guessKey]time.Time
	pruned     time.Time
}

func (g *guesses) allow(guess Guess) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var wait time.Duration
	for _, b := range guess.budgets() {
		if refilledAt, spent := g.refilledAt[b.key]; spent {
			wait = max(wait, time.Until(refilledAt)-time.Duration(b.burst-1)*b.interval)
		}
	}
	if wait > 0 {
		return TooManyGuesses{(wait + time.Second - 1).Truncate(time.Second)}
	}
	return nil
}

func (g *guesses) count(guess Guess) {
	g.mu.Lock()
	defer g.mu.Unlock()
	now := time.Now()
	if g.refilledAt == nil {
		g.refilledAt = map[guessKey]time.Time{}
	}
	if now.Sub(g.pruned) > time.Minute {
		maps.DeleteFunc(g.refilledAt, func(_ guessKey, refilledAt time.Time) bool { return refilledAt.Before(now) })
		g.pruned = now
	}
	for _, b := range guess.budgets() {
		g.refilledAt[b.key] = now.Add(max(0, g.refilledAt[b.key].Sub(now)) + b.interval)
	}
}
