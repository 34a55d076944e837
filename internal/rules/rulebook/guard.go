package rulebook

import (
	"fmt"
	"time"
)

const longestExpiry = 366 * 24 * time.Hour

// Everywhere is the percentage that widens a canary to all machines, and so ends it.
const Everywhere = 100

// An ExpiryChoice says what becomes of the expiry of a temporary rule that a change touches.
type ExpiryChoice string

// The choices.
const (
	Stays ExpiryChoice = "stays"
	Ends  ExpiryChoice = "ends"
)

// A Guard limits a change in time, or to a canary. The zero value makes it permanent, on all machines.
type Guard struct {
	// Expiry is the time after which the changed rules are reverted.
	Expiry time.Duration
	// Existing is needed to touch a temporary rule without a new Expiry.
	Existing ExpiryChoice
	// Percent is the share of the Machines, by ip:port, that get it first.
	Percent  int
	Machines []string
	// Shown, if set, has the canary's machines in the preview. The change is refused if others would be chosen now.
	Shown []string
	// Judge, if set, is for how long the canary is judged before it is promoted.
	Judge time.Duration
}

// intent returns the parts that the author chose. The rest depends on the fleet at the time.
func (g Guard) intent() string {
	return fmt.Sprint(g.Expiry, " ", g.Existing, " ", g.Percent, " ", g.Judge)
}

func (g Guard) setsExpiry() bool { return g.Expiry != 0 || g.Existing == Ends }

func (g Guard) checkExpiry() error {
	switch {
	case g.Expiry != 0 && (g.Expiry < time.Second || g.Expiry > longestExpiry):
		return Refusal("a change can expire after 1 second to 366 days")
	case g.Expiry != 0 && g.Existing != "":
		return Refusal("expiresIn sets a new expiry, so the old one can neither stay nor end: give only one of expiresIn and expiry")
	}
	return nil
}
