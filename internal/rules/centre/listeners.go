package centre

import (
	"cmp"
	"context"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// sampleAge bounds how often an open page makes the centre list a config's listeners.
	sampleAge = 5 * time.Second
	// mostSamples is how often a centre is asked before a listener counts as absent. One answer may miss some.
	mostSamples = 3
	samplePause = 100 * time.Millisecond
)

// A sample is the listeners of one config that a centre has lately named, each with the revision that it has.
type sample struct {
	heard map[netip.Addr]string
	taken time.Time
	tries int
}

// listenersOf asks until every one of the expected machines is among the listeners, or it has asked often enough.
// The result must not be modified.
func (s *Service) listenersOf(ctx context.Context, c config, expected []discovery.Target) (map[netip.Addr]string, error) {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	s.mu.Lock()
	maps.DeleteFunc(s.listeners, func(_ string, old sample) bool { return time.Since(old.taken) > sampleAge })
	known := s.listeners[c.location]
	s.mu.Unlock()
	isAbsent := func(t discovery.Target) bool { _, listens := known.heard[t.IP]; return !listens }
	for known.tries == 0 || known.tries < mostSamples && slices.ContainsFunc(expected, isAbsent) && sleep.For(ctx, samplePause) {
		heard, err := c.Listeners(ctx, c.location)
		if err != nil {
			return nil, err
		}
		all := map[netip.Addr]string{}
		maps.Copy(all, known.heard)
		maps.Copy(all, heard)
		known = sample{all, cmp.Or(known.taken, time.Now()), known.tries + 1}
		s.mu.Lock()
		s.listeners[c.location] = known
		s.mu.Unlock()
	}
	return known.heard, nil
}
