package access

import (
	"fmt"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// TooManyGuesses says how long until the next password is looked at.
type TooManyGuesses struct{ Wait time.Duration }

func (t TooManyGuesses) Error() string {
	return fmt.Sprintf("too many wrong passwords: try again in %s", t.Wait)
}

// A budget is some wrong passwords at once, and then one in each interval.
type budget struct {
	key      guessKey
	burst    int
	interval time.Duration
}

type guessKey struct {
	name   string
	client netip.Prefix
}

// A Guess is what is counted of an Attempt.
type Guess struct {
	NameDigest string
	Client     netip.Prefix
}

func (a Attempt) guess() Guess {
	// A client has all of an IPv6 /64 to choose from.
	client, _ := a.Client.Prefix(min(a.Client.BitLen(), 64))
	return Guess{digest(a.Name), client}
}

// CountGuess counts a wrong password that another node has seen.
func (a *Accounts) CountGuess(guess Guess) { a.guesses.count(guess) }

// budgets are such that one client alone can never lock a user out of another.
func (g Guess) budgets() [3]budget {
	name, client := g.NameDigest, g.Client
	return [...]budget{
		{guessKey{name, client}, 5, 30 * time.Second},
		{guessKey{client: client}, 30, 5 * time.Second},
		{guessKey{name: name}, 50, 10 * time.Second},
	}
}

// guesses count the wrong passwords that this node has seen or been told of. Each has cost
// some node a hash, which bounds their number.
type guesses struct {
	mu sync.Mutex
	// whole is when each budget is whole again.
	whole  map[guessKey]time.Time
	pruned time.Time
}

func (g *guesses) allow(guess Guess) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	var wait time.Duration
	for _, b := range guess.budgets() {
		if whole, spent := g.whole[b.key]; spent {
			wait = max(wait, time.Until(whole)-time.Duration(b.burst-1)*b.interval)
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
	if g.whole == nil {
		g.whole = map[guessKey]time.Time{}
	}
	if now.Sub(g.pruned) > time.Minute {
		maps.DeleteFunc(g.whole, func(_ guessKey, whole time.Time) bool { return whole.Before(now) })
		g.pruned = now
	}
	for _, b := range guess.budgets() {
		g.whole[b.key] = now.Add(max(0, g.whole[b.key].Sub(now)) + b.interval)
	}
}
