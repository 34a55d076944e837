package alertbook

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/util/suggest"
)

const (
	maxSilences    = 1000
	longestSilence = 90 * 24 * time.Hour
	// silenceKept is how long an ended silence still keeps the incidents that it covered from being told.
	silenceKept = 24 * time.Hour
)

// A Target says which incidents a silence covers. An empty field matches all.
type Target struct {
	Alert    string `json:"alert,omitempty" maxLength:"400" doc:"By default all"`
	App      string `json:"app,omitempty" maxLength:"1024" doc:"By default all, or the alert's app"`
	Resource string `json:"resource,omitempty" maxLength:"4096" doc:"By default all"`
	Machine  string `json:"machine,omitempty" maxLength:"64" doc:"As ip:port. By default all"`
}

// A Silence stops messages about some incidents. They are still found and shown.
type Silence struct {
	ID string `json:"id"`
	Target
	From   time.Time `json:"from"`
	Until  time.Time `json:"until"`
	Author string    `json:"author"`
	Reason string    `json:"reason"`
}

func (s Silence) covers(key incident.Key, at time.Time) bool {
	matches := func(wanted, value string) bool { return wanted == "" || wanted == value }
	return !at.Before(s.From) && at.Before(s.Until) &&
		matches(s.Alert, key.Alert) && matches(s.App, key.App) && matches(s.Resource, key.Resource) && matches(s.Machine, key.Machine)
}

// SilenceOf returns a silence that covers an incident now, or covered it when it ended.
func (s *State) SilenceOf(i incident.Incident, now time.Time) (Silence, bool) {
	for _, silence := range s.Silences {
		if silence.covers(i.Key, now) || silence.covers(i.Key, i.Ended) {
			return silence, true
		}
	}
	return Silence{}, false
}

// BlindAlert is the alert's name in the incident by which Muster says that it cannot evaluate alerts.
const BlindAlert = "alerts-are-blind"

// Silence adds a silence for the caller in ctx, who needs the role editor on its app.
func (b Book) Silence(ctx context.Context, target Target, until time.Time, reason string) (Silence, error) {
	now := time.Now().UTC().Truncate(time.Second)
	s := Silence{ID: strings.ToLower(rand.Text()[:10]), From: now, Until: until.UTC().Truncate(time.Second), Author: audit.Actor(ctx), Reason: strings.TrimSpace(reason)}
	switch {
	case s.Reason == "":
		return s, refuse("a silence needs a reason")
	case !s.Until.After(now) || s.Until.Sub(now) > longestSilence:
		return s, refuse("a silence must end in the future, within %d days", longestSilence/(24*time.Hour))
	}
	err := b.update(ctx, func(c *contents) (_ []cluster.Op, err error) {
		if s.Target, err = c.state().resolve(ctx, target); err != nil {
			return nil, err
		}
		if err := access.Require(ctx, access.Editor, s.App); err != nil {
			return nil, err
		}
		if len(c.Silences) >= maxSilences {
			return nil, refuse("there are %d silences, counting those that ended in the last day, which is the limit", maxSilences)
		}
		c.Silences = append(c.Silences, s)
		op, err := audit.Op[*Silence](audit.Entry{Actor: s.Author, Action: "silences.add", App: s.App, Subject: s.ID, Reason: s.Reason}, nil, s)
		return []cluster.Op{op}, err
	})
	return s, err
}

// resolve checks the target's alert, since a slip would silence nothing, and fills in that alert's app.
func (s *State) resolve(ctx context.Context, target Target) (Target, error) {
	if target.Alert == "" || target.Alert == BlindAlert {
		return target, nil
	}
	hides, visible := access.Hides(ctx), []string{}
	for _, c := range s.Conditions {
		switch {
		case c.App != "" && hides(c.App):
		case c.Name != target.Alert:
			if c.Default || !hides(c.App) {
				visible = append(visible, c.Name)
			}
		case c.App != "" && target.App != "" && target.App != c.App:
			return target, refuse("alert %q is only about app %q", c.Name, c.App)
		case c.App != "":
			target.App = c.App
			return target, nil
		default:
			return target, nil
		}
	}
	return target, fmt.Errorf("alert %.100q: %w%s", target.Alert, access.ErrNotFound, suggest.Instead(target.Alert, visible))
}

// EndSilence makes a silence end now.
func (b Book) EndSilence(ctx context.Context, id, reason string) error {
	return b.update(ctx, func(c *contents) ([]cluster.Op, error) {
		now := time.Now().UTC().Truncate(time.Second)
		at := slices.IndexFunc(c.Silences, func(s Silence) bool { return s.ID == id && s.Until.After(now) && !access.Hides(ctx)(s.App) })
		if at < 0 {
			return nil, fmt.Errorf("silence %.64q: %w", id, access.ErrNotFound)
		}
		before := c.Silences[at]
		if err := access.Require(ctx, access.Editor, before.App); err != nil {
			return nil, err
		}
		c.Silences[at].Until = now
		op, err := audit.Op(audit.Entry{Actor: audit.Actor(ctx), Action: "silences.end", App: before.App, Subject: id, Reason: reason}, before, c.Silences[at])
		return []cluster.Op{op}, err
	})
}
