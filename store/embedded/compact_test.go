package embedded

import (
	"context"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/test/storetest"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func TestACrashAtEachStepOfACompactionLosesNothing(t *testing.T) {
	var (
		disk, dir = vfs.NewCrashableMem(), t.TempDir()
		watching  atomic.Bool
		crashed   []*vfs.MemFS
	)
	s, err := open(errorfs.Wrap(disk, errorfs.InjectorFunc(func(op errorfs.Op) error {
		if watching.Load() && op.Kind == errorfs.OpFileSyncData && strings.HasSuffix(op.Path, ".log") {
			crashed = append(crashed, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50, RNG: rand.New(rand.NewPCG(1, uint64(len(crashed))))}))
		}
		return nil
	})), dir, zap.NewNop())
	check(t, err)
	model := storetest.NewModel(t, s)
	check(t, model.Put(60))
	model.WantPacked()
	check(t, model.Put(60))
	watching.Store(true)
	_, err = model.Compact(t.Context())
	watching.Store(false)
	check(t, errors.Join(err, s.Close()))
	if len(crashed) != 6 {
		t.Errorf("three spans took %d writes", len(crashed))
	}
	for _, left := range crashed {
		s, err := open(left, dir, zap.NewNop())
		check(t, err)
		model.Use(s)
		model.Check()
		model.WantPacked()
		check(t, s.Close())
	}
}

// A hookedContext calls a function whenever the store looks at it.
type hookedContext struct {
	context.Context
	hook func()
}

func (c hookedContext) Err() error { c.hook(); return nil }

func TestABlockThatIsPutWhileItsPartitionIsPackedIsKept(t *testing.T) {
	s, late := mustOpen(t, t.TempDir()), metric.Block{Series: series, Window: block.Window - 1}
	check(t, s.Put(t.Context(), []metric.Block{block}))
	// The store looks at the context once it has the lock for writing the chunks. This stands in for a Put just before that.
	_, err := s.Compact(hookedContext{t.Context(), func() {
		if s.mu.TryRLock() {
			s.mu.RUnlock()
		} else if late.Lines == 0 {
			late.Lines = 1
			batch := s.db.NewIndexedBatch()
			check(t, errors.Join(s.put(batch, late), batch.Commit(pebble.Sync), batch.Close()))
		}
	}}, metric.Day)
	if got := scanAll(t, s); err != nil || len(got) != 2 {
		t.Errorf("got %v (%v)", got, err)
	}
}

func TestTheHoursOfAnOlderFormatAreReadAndPacked(t *testing.T) {
	dir := t.TempDir()
	s := mustOpen(t, dir)
	s.blocks.cut = endOfTime
	model := storetest.NewModel(t, s)
	check(t, errors.Join(model.Put(10), s.db.Set([]byte{formatSpace}, []byte("1"), pebble.Sync), s.db.Delete(cutKey, pebble.Sync), s.Close()))
	for range 2 {
		s = mustOpen(t, dir)
		model.Use(s)
		model.Check()
		check(t, errors.Join(model.Put(30), s.Put(t.Context(), []metric.Block{{Series: series, Window: s.blocks.cut - 1}, {Series: series, Window: s.blocks.cut}})))
		if weights, err := s.Weigh(t.Context(), store.BlockFilter{Epoch: series.Epoch, To: endOfTime}); len(weights) != 2 || err != nil {
			t.Errorf("the minutes round the cut are %v (%v)", weights, err)
		}
		model.Check()
		check(t, s.Close())
	}
	model.Use(mustOpen(t, dir))
	model.WantPacked()
}
