package receiver

import (
	"cmp"
	"context"
	"fmt"
	"time"
)

// A Heartbeat gets no incident. It is called regularly while alerts are evaluated, so that a watcher can miss it.
type Heartbeat struct {
	URL   string `json:"url" doc:"A secret"`
	Every string `json:"every,omitempty" doc:"By default 1m"`
}

func (s *Heartbeat) check() error {
	if every := s.pace().Repeat; every < 10*time.Second || every > time.Hour {
		return fmt.Errorf("every is %q, but must be a duration from 10s to 1h", s.Every)
	}
	return checkURL(s.URL)
}

func (s *Heartbeat) address() string   { return s.URL }
func (s *Heartbeat) secrets() []secret { return []secret{{"url", &s.URL}} }

func (s *Heartbeat) pace() Pace {
	every, _ := time.ParseDuration(cmp.Or(s.Every, "1m")) // check refuses the zero of an error
	return Pace{Repeat: every}
}

func (s *Heartbeat) send(ctx context.Context, d delivery) (int, *Failure) {
	if len(d.Groups) > 0 {
		return len(d.Groups), nil
	}
	_, failure := d.post(ctx, s.URL, "", object{"source": "Muster", "receiver": d.receiver, "test": d.Test})
	return 0, failure
}
