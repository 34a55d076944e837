package elastic

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var diskCases = []testCase{{"ShorterRetentionFreesAFloodedDisk", shorterRetentionFreesAFloodedDisk}}

// flood asks for more free space than any disk has, and waits until the server refuses writes for that.
func (f fixture) flood(s *Store) {
	settings := func(enabled, free string) {
		f.admin(http.MethodPut, "/_cluster/settings", fmt.Sprintf(`{"persistent":{"cluster.routing.allocation.disk":{"threshold_enabled":%s,
			"watermark":{"low":%[2]s,"high":%[2]s,"flood_stage":%[2]s}}}}`, enabled, free), nil)
	}
	settings("true", `"1000pb"`)
	f.Cleanup(func() {
		settings("null", "null")
		f.admin(http.MethodPut, "/_cluster/settings", `{"persistent":{"cluster.blocks.create_*":null}}`, nil)
	})
	f.check(daemon.Poll(f.Context(), time.Minute, func() error {
		if s.Delete(f.Context(), notes, []string{"none"}) == nil {
			return errors.New("the server has not reached its flood stage")
		}
		// OpenSearch also forbids new indices, in a step of its own.
		var blocks json.RawMessage
		f.admin(http.MethodGet, "/_cluster/state/blocks", "", &blocks)
		if f.onOpenSearch() && !bytes.Contains(blocks, []byte("create-index blocked")) {
			return fmt.Errorf("the server's blocks are %s", blocks)
		}
		return nil
	}))
}

func (f fixture) onOpenSearch() bool {
	return strings.Contains(f.Name(), string(searchserver.OpenSearch))
}

func shorterRetentionFreesAFloodedDisk(f fixture) {
	s, now := f.open(f.config), time.Now()
	h, daysAgo := history.On(f.T, s), func(days int64) int64 { return now.Unix() - days*86400 }
	f.swap(s, note("a"))
	for _, days := range []int64{9, 5, 0} {
		h.Log("shop", 1, daysAgo(days)-120, "a", metric.Values{Pass: 1, Lines: 1})
	}
	h.Stay("shop", 2, daysAgo(6), daysAgo(5))
	retain := func(days time.Duration) error {
		roller := h.Roller(rollup.Retention{Blocks: days * 24 * time.Hour, Minutes: days * 24 * time.Hour, Hours: days * 24 * time.Hour})
		now = now.Add(2 * time.Minute)
		return errors.Join(roller.Retain(f.Context(), now), roller.Retain(f.Context(), now))
	}
	f.check(h.Roller(rollup.Retention{}).RollAll(f.Context(), now.Add(2*time.Minute)))
	f.check(retain(7))
	h.Log("shop", 2, daysAgo(5), "a", metric.Values{Pass: 1, Lines: 1}) // a backfill whose minute is still to be rolled up
	f.flood(s)

	const full = "a disk of the cluster is nearly full"
	f.wantError(s.Put(f.Context(), []metric.Block{{Series: shop, Window: metric.WindowOf(daysAgo(5))}}), full)
	if f.onOpenSearch() {
		err := s.Put(f.Context(), oneBlock)
		f.wantError(err, full)
		if !strings.Contains(fmt.Sprint(err), "create-index blocked") || strings.Contains(fmt.Sprint(err), "privileges") {
			f.Errorf("a new index is refused with: %v", err)
		}
	}
	if err := retain(2); err != nil {
		f.Error(err)
	}
	if left := f.indices(".batches-*"); len(left) != 1 {
		f.Errorf("retention left %v", left)
	}
	if state, err := rollup.ReadState(f.Context(), s, store.BlockFilter{}); err != nil || state.Blocks.Start() < daysAgo(3) {
		f.Errorf("queries are told that blocks are kept from %s (%v)", state.Blocks.Time(), err)
	}
}
