package embedded

import (
	"crypto/rand"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
)

func TestShorterRetentionFreesAFullDisk(t *testing.T) {
	disk := &fillingDisk{FS: vfs.Default}
	disk.free.Store(reservedBytes)
	s, err := open(disk, t.TempDir(), zap.NewNop())
	check(t, err)
	t.Cleanup(func() { check(t, s.Close()) })
	h, now, call := history.On(t, s), time.Now(), metric.Values{Pass: 1, Lines: 1}
	old := now.Add(-5 * 24 * time.Hour)
	h.Log("shop", 1, old.Unix(), "a", call)
	check(t, h.Roller(rollup.Retention{}).RollAll(t.Context(), now))
	h.Log("shop", 2, old.Unix(), "a", call) // a backfill whose minute is still to be rolled up
	ballast := metric.Block{Window: metric.WindowAt(old), Rows: make([]byte, 4<<20)}
	_, _ = rand.Read(ballast.Rows)
	check(t, s.Put(t.Context(), []metric.Block{ballast}))
	check(t, s.MergeFiles(t.Context()))

	disk.free.Store(reservedBytes - 1)
	for range 3 {
		now = now.Add(10 * time.Minute)
		check(t, h.Roller(rollup.Retention{Blocks: 48 * time.Hour}).Retain(t.Context(), now))
	}
	if size := s.db.Metrics().Total().TablesSize; size > 1<<20 {
		t.Errorf("the tables still take %d KiB", size>>10)
	}
}
