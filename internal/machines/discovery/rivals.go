package discovery

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
)

// RivalWait is the time in which a machine that has lost its address to another app announces it again, if it
// is alive. Sentinel sends a heartbeat every 10 s.
const RivalWait = 12 * time.Second

// A Rival is another app that has lately announced a machine's address. A write there may reach that app's process.
type Rival struct {
	App string `json:"app"`
	// Alive says that both apps go on announcing the address. Otherwise the rival may have just died.
	Alive bool `json:"alive,omitempty"`
}

// Contested returns the reason why an address that two live apps announce gets no write, or nil.
func (t Target) Contested() error {
	if !t.Rival.Alive {
		return nil
	}
	return fmt.Errorf("two apps announce %s, so neither gets a write there: %s", t.Address(),
		sentinel.WithSpring("give each service its own csp.sentinel.heartbeat.client.ip or csp.sentinel.api.port"))
}

// A takeover is the latest time at which a command port went from one app to another.
type takeover struct {
	from Rival
	to   string
	at   time.Time
}

// takeovers remembers each takeover for a while, so that a return of the earlier app shows that both are alive.
type takeovers struct {
	memory        time.Duration
	byDestination map[sentinel.Endpoint]takeover
}

// newTakeovers goes on from the targets that an earlier leader published.
func newTakeovers(known []Target, now time.Time, memory time.Duration) takeovers {
	t := takeovers{max(memory, 2*RivalWait), map[sentinel.Endpoint]takeover{}}
	for _, target := range known {
		if target.Rival.App != "" {
			t.byDestination[target.Endpoint().Destination()] = takeover{target.Rival, target.App, now}
		}
	}
	return t
}

// note records each known machine whose command port now belongs to another app. Anyone can announce an
// unverified machine, so that is nobody's rival.
func (t takeovers) note(known []Target, snap snapshot, now time.Time) {
	maps.DeleteFunc(t.byDestination, func(_ sentinel.Endpoint, last takeover) bool { return now.Sub(last.at) >= t.memory })
	for _, target := range known {
		destination := target.Endpoint().Destination()
		holder := snap.byDestination[destination]
		if holder != nil && holder.Value.App != target.App && target.Verified() && target.Departed.IsZero() {
			returned := t.byDestination[destination].from.App == holder.Value.App
			t.byDestination[destination] = takeover{Rival{target.App, returned}, holder.Value.App, now}
		}
	}
}

// rivalOf returns the rival of a machine that is pulled, or the zero Rival.
func (t takeovers) rivalOf(target Target, snap snapshot, now time.Time) Rival {
	last := t.byDestination[target.Endpoint().Destination()]
	if last.to == target.App && (last.from.Alive || now.Sub(last.at) < RivalWait) {
		return last.from
	}
	// A service that keeps its own item sends no heartbeat to take the address back. Its item just stays.
	at := slices.IndexFunc(snap.replaced, func(it item) bool {
		return it.Ephemeral && it.Value.Address() == target.Address() && it.Value.Verified()
	})
	if at < 0 {
		return Rival{}
	}
	return Rival{snap.replaced[at].Value.App, true}
}

// nextChange returns the time until a rival may expire, if there is any.
func (t takeovers) nextChange(now time.Time) (wait time.Duration, found bool) {
	for _, last := range t.byDestination {
		left := RivalWait - now.Sub(last.at)
		if last.from.Alive {
			left = t.memory - now.Sub(last.at)
		}
		if left > 0 && (!found || left < wait) {
			wait, found = left, true
		}
	}
	return wait, found
}
