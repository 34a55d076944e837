package publish

import (
	"context"
	"encoding/json"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
	"github.com/muster-metrics/muster/shard"
)

func TestDriftThatWasLeftSurvivesAHandoverWhoseFirstReadTimesOut(t *testing.T) {
	withFixture(t, rulebook.Settings{Drift: rulebook.Leave}, func(f *fixture) {
		f.set(wantedRules, 0)
		target := fakefleet.Target(1)
		config, err := json.Marshal(target)
		f.must(err)
		p := New(Config{Coordinator: f.book.Coordinator, Client: f, Vouch: func(context.Context, discovery.Target, time.Time) bool { return true }, Log: zap.NewNop()})
		f.running.Go(func() { p.Run(f.t.Context()) })
		p.Own(shard.Shard{Name: target.Item(), Config: config})
		f.want(1, 0, 0)
		f.set(otherRules, 0)
		f.want(50, 0, 1)

		p.Release(target.Item())
		synctest.Wait()
		f.set(otherRules, 1)
		p.Own(shard.Shard{Name: target.Item(), Config: config})
		f.want(50, 0, 1)
	})
}
