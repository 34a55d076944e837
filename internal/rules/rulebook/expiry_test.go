package rulebook

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/internal/util/wallclock"
)

const eightDays = 8 * 24 * time.Hour

// A site has one app's flow rules. The fake clock is the true time, and the service agrees with it.
type site struct {
	*testing.T
	tree  *standalone.Coordinator
	parts sync.WaitGroup
}

func withSite(t *testing.T, name string, test func(*site)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			tree, err := standalone.Open("")
			s := &site{T: t, tree: tree}
			s.must(err)
			t.Cleanup(func() { s.parts.Wait(); s.must(tree.Close()) })
			_, err = s.node(0, false).Adopt(t.Context(), flow, nil)
			s.must(err)
			test(s)
		})
	})
}

var flow = Request{App: "shop", Kind: rule.Flow, IfVersion: AnyVersion}

func (s *site) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// node returns the book of a node whose clock is ahead by the given time.
func (s *site) node(ahead time.Duration, hearsService bool) Book {
	started := time.Now()
	judge := wallclock.Of(func() time.Time { return time.Now().Add(ahead) }, func() time.Duration { return time.Since(started) })
	s.parts.Go(func() {
		for on := hearsService; on; on = sleep.For(s.Context(), 5*time.Second) {
			judge.Observe("shop", wallclock.Reading{Time: time.Now(), Placed: true})
		}
	})
	synctest.Wait()
	return Book{Coordinator: s.tree, Clock: judge}
}

func (s *site) startExpiry(b Book) {
	s.parts.Go(func() { b.RunExpiry(s.Context(), zap.NewNop()) })
	synctest.Wait()
}

func (s *site) limit(b Book, count int, expiry time.Duration) Outcome {
	var rules []rule.Rule
	s.must(json.Unmarshal(fmt.Appendf(nil, `[{"resource":"a","count":%d}]`, count), &rules))
	outcome, err := b.Change(s.Context(), flow, Proposal{Rules: rules, Guard: Guard{Expiry: expiry}})
	s.must(err)
	return outcome
}

func (s *site) wantExpiryIn(length time.Duration) {
	s.Helper()
	time.Sleep(length - 30*time.Second)
	for _, pending := range []bool{true, false} {
		app, err := Book{Coordinator: s.tree}.App(s.Context(), flow.App)
		s.must(err)
		if app.Kinds[rule.Flow].Due.IsZero() == pending {
			s.Fatalf("at %s the change is to expire at %s", time.Now(), app.Kinds[rule.Flow].Due)
		}
		time.Sleep(time.Minute)
	}
}

func TestAChangeLastsItsLengthWhateverTheNodesClocks(t *testing.T) {
	for _, wrong := range []time.Duration{eightDays, -eightDays} {
		for _, hears := range []bool{true, false} {
			name := fmt.Sprintf("%s ahead, hearing a service %t, ", wrong, hears)
			withSite(t, name+"keeps it", func(s *site) {
				s.limit(s.node(0, true), 1, time.Hour)
				s.startExpiry(s.node(wrong, hears))
				s.wantExpiryIn(time.Hour)
			})
			withSite(t, name+"makes it", func(s *site) {
				s.startExpiry(s.node(0, true))
				time.Sleep(time.Minute)
				s.limit(s.node(wrong, hears), 1, time.Hour)
				s.wantExpiryIn(time.Hour)
			})
		}
	}
}

func TestAChangeFromAWrongClockExpiresAfterTheCorrection(t *testing.T) {
	withSite(t, "behind", func(s *site) {
		behind := s.node(-eightDays, true)
		time.Sleep(time.Minute)
		s.limit(behind, 1, time.Hour)
		s.startExpiry(s.node(0, true))
		s.wantExpiryIn(time.Hour)
	})
	withSite(t, "ahead, and carried on by a later version", func(s *site) {
		s.limit(s.node(eightDays, false), 1, time.Hour)
		corrected := s.node(0, true)
		_, err := corrected.Step(s.Context(), flow, Republish)
		s.must(err)
		s.startExpiry(corrected)
		s.wantExpiryIn(time.Hour)
	})
}

func TestAStampInTheFutureDoesNotProlongLaterChanges(t *testing.T) {
	withSite(t, "", func(s *site) {
		s.limit(s.node(eightDays, false), 1, 0)
		if at := s.limit(s.node(0, true), 2, time.Hour).Reverts[0].At; time.Until(at) != time.Hour {
			s.Errorf("it is to expire in %s", time.Until(at))
		}
	})
}

func TestTimeWithoutANodeCountsTowardsAnExpiry(t *testing.T) {
	withSite(t, "", func(s *site) {
		s.limit(s.node(0, false), 1, time.Hour)
		time.Sleep(50 * time.Minute)
		s.startExpiry(s.node(0, true))
		s.wantExpiryIn(10 * time.Minute)
	})
}
