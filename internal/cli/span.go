package cli

import (
	"cmp"
	"maps"
	"net/url"
	"time"

	"github.com/muster-metrics/muster/internal/util/when"
)

const (
	defaultLength = 5 * time.Minute
	day           = 24 * time.Hour
)

// Zone is the flag that says where times are read and shown.
type Zone struct {
	Zone string `short:"z" placeholder:"ZONE" predictor:"zone" help:"Time zone, such as Asia/Shanghai, +08:00 or UTC (default: this machine's)."`
}

func (z Zone) now() (time.Time, error) {
	zone, err := when.Zone(z.Zone)
	if err != nil {
		return time.Time{}, BadUsage.Errorf("--zone: %w", err)
	}
	return time.Now().In(zone), nil
}

// Range holds the flags that choose a query's time range.
type Range struct {
	From string `short:"f" xor:"from" placeholder:"TIME" predictor:"time" help:"Start: 15m (ago), 03:00, yesterday, '2026-01-31 03:00' or RFC 3339."`
	To   string `short:"t" xor:"to" placeholder:"TIME" predictor:"time" help:"End, which is not included (default: now)."`
	On   string `xor:"from,to" placeholder:"DAY" predictor:"day" help:"One whole day: today, yesterday or 2026-01-31."`
	Zone
}

// A span is whole seconds, in the user's zone. Its end is not included.
type span struct{ from, to time.Time }

func (r Range) span(byDefault time.Duration) (s span, err error) {
	now, err := r.now()
	if err != nil {
		return s, err
	}
	if r.On != "" {
		if s.from, err = when.Day(r.On, now); err != nil {
			return s, BadUsage.Errorf("--on: %w", err)
		}
		s.to = s.from.AddDate(0, 0, 1)
		if s.to.After(now) {
			s.to = now
		}
	} else {
		if s.to, err = when.Local(cmp.Or(r.To, "now"), now); err != nil {
			return s, BadUsage.Errorf("--to: %w", err)
		}
		s.from = s.to.Add(-byDefault)
		if r.From != "" {
			if s.from, err = when.Local(r.From, now); err != nil {
				return s, BadUsage.Errorf("--from: %w", err)
			}
		}
	}
	s = (span{s.from.Truncate(time.Second), s.to.Truncate(time.Second)})
	switch {
	case !s.from.Before(s.to):
		return s, BadUsage.Errorf("the range from %s is empty: its start must be earlier than its end", s)
	case s.from.Unix() < 0 || s.length() > longestRange:
		return s, BadUsage.Errorf("the range from %s starts before 1970, or is longer than %d days", s, longestRange/day)
	}
	return s, nil
}

func (s span) length() time.Duration { return s.to.Sub(s.from) }
func (s span) zone() *time.Location  { return s.from.Location() }

func (s span) in(zone *time.Location) span { return span{s.from.In(zone), s.to.In(zone)} }

// String names the day only once if it can.
func (s span) String() string {
	end := time.DateTime
	if when.Midnight(s.from).Equal(when.Midnight(s.to)) {
		end = time.TimeOnly
	}
	return s.from.Format(time.DateTime) + " to " + s.to.Format(end+" -07:00")
}

// addTo returns a copy of the parameters, with this range.
func (s span) addTo(query url.Values) url.Values {
	query = maps.Clone(query)
	query.Set("from", timeCell(s.from))
	query.Set("to", timeCell(s.to))
	return query
}
