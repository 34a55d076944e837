package elastic

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var indexCases = []testCase{
	{"InstallationsAreSeparate", installationsAreSeparate},
	{"Inspection", inspection},
	{"EverythingDeletedWhileRunning", everythingDeleted},
	{"BlockIndexWithoutAlias", blockIndexWithoutAlias},
	{"UnknownFormat", unknownFormat},
	{"FullDisk", fullDisk},
	{"ClosedIndex", closedIndex},
	{"AnOldDayHoldsUpOnlyItsOwnMachine", anOldDayHoldsUpOnlyItsOwnMachine},
	{"UnassignedShard", unassignedShard},
	{"NewestOfEveryAge", newestOfEveryAge},
	{"PlainFieldsAddUpAsDocumented", plainFieldsAddUp},
}

func plainFieldsAddUp(f fixture) {
	row := func(resource metric.Resource, name string, minute metric.Window, pass int64) store.Rollup {
		summary := metric.Summary{Values: metric.Values{Pass: pass}, Peak: metric.Peaks{Pass: pass / 2}}
		return store.Rollup{
			RollupKey: store.RollupKey{Tier: store.Minutes, Epoch: 1, App: 2, Row: resource, Start: noon + minute*metric.Minute},
			Version:   1, Plain: &store.Plain{App: "订单", Resource: name, Summary: summary},
		}
	}
	f.check(f.open(f.config).PutRollups(f.Context(), []store.Rollup{
		row(2, "a", 0, 10), row(2, "a", 1, 30), row(3, strings.Repeat("长", 20_000), 0, 2), row(metric.AllResources, "", 0, 12), row(metric.InboundTotal, "in", 0, 12),
	}))
	var reply struct {
		Aggregations struct{ Sum, Peak struct{ Value float64 } }
	}
	f.admin(http.MethodPost, "/"+f.config.Prefix+".minutes-*/_search", `{"size":0,
		"query":{"bool":{"filter":[{"term":{"kind":"resource"}},{"term":{"app":"订单"}},{"range":{"@timestamp":{"gte":"2025-03-01T12:00:00Z","format":"strict_date_optional_time"}}}]}},
		"aggs":{"sum":{"sum":{"field":"pass"}},"peak":{"max":{"field":"peak.pass"}}}}`, &reply)
	if got := reply.Aggregations; got.Sum.Value != 42 || got.Peak.Value != 15 {
		f.Errorf("got %+v", got)
	}
}

func installationsAreSeparate(f fixture) {
	ours := f.open(f.config)
	for _, suffix := range []string{"-eu", "-blocks"} {
		cfg := f.config
		cfg.Prefix += suffix
		theirs := f.open(cfg)
		f.fill(theirs)
		listed, err := ours.List(f.Context(), notes, store.DocumentFilter{})
		f.check(err)
		if blocks := f.countBlocks(ours); blocks+len(listed) > 0 {
			f.Errorf("saw %d blocks and %d documents of %s", blocks, len(listed), cfg.Prefix)
		}
		f.check(ours.DropBefore(f.Context(), endOfTime))
		if f.countBlocks(theirs) != 1 {
			f.Errorf("dropped the blocks of %s", cfg.Prefix)
		}
	}
}

func everythingDeleted(f fixture) {
	s := f.open(f.config)
	before := f.fill(s)
	f.deleteIndices()
	f.admin(http.MethodDelete, "/_index_template/"+f.config.Prefix+"*", "", nil)

	f.check(errors.Join(append(f.searches(s), f.getError(s), s.Delete(f.Context(), notes, []string{"a"}))...))
	if f.swap(s, before) != "" || len(f.indices("*")) > 0 {
		f.Errorf("a stale write succeeded, or made indices: %v", f.indices("*"))
	}

	// The same writes get the same sequence numbers as before.
	after := f.fill(s)
	if f.swap(s, before) != "" {
		f.Error("a revision from the deleted index matched in the new one")
	}
	if f.swap(s, after) == "" {
		f.Error("the current revision did not match")
	}
	indices := f.indices("*")
	for name, index := range indices {
		f.check(index.Mappings.Meta.checkFormat(name))
	}
	var found templatesReply
	f.admin(http.MethodGet, "/_index_template/"+f.config.Prefix+"*", "", &found)
	if len(indices) != 2 || len(found.Templates) != 6 {
		f.Errorf("got %d indices and %d templates, want 2 and 6", len(indices), len(found.Templates))
	}
}

// blockIndexWithoutAlias also shows that the template maps an index made by hand.
func blockIndexWithoutAlias(f fixture) {
	s := f.open(f.config)
	f.check(s.Ping(f.Context()))
	f.admin(http.MethodPut, "/"+s.names.index(batchesKind, batchIndices.of(noon)), "", nil)
	f.check(s.Put(f.Context(), oneBlock))
	if f.countBlocks(s) != 1 {
		f.Error("the block is missing")
	}
}

func unknownFormat(f fixture) {
	running := f.open(f.config)
	f.fill(running)
	wantRefusal := func() {
		f.Helper()
		for _, s := range []*Store{running, f.open(f.config)} {
			first := s.Ping(f.Context())
			for _, err := range append(append(f.searches(s), f.writes(s)...), first, s.DropBefore(f.Context(), endOfTime)) {
				if !errors.Is(err, store.ErrFormat) {
					f.Errorf("got %v, want ErrFormat", err)
				}
			}
		}
	}
	mapping := "/" + running.names.pattern(batchesKind) + "/_mapping"
	f.admin(http.MethodPut, mapping, `{"_meta":{"muster_format":3}}`, nil)
	wantRefusal()
	f.admin(http.MethodPut, mapping, `{"_meta":{"muster_format":2}}`, nil)
	f.check(running.Ping(f.Context()))
	f.admin(http.MethodPut, "/_index_template/"+running.names.template(documentsKind),
		`{"index_patterns":["`+running.names.pattern(documentsKind)+`"],"priority":250,"_meta":{"muster_format":3}}`, nil)
	wantRefusal()
}

// fullDisk sets the block that the server sets at its flood-stage watermark.
func fullDisk(f fixture) {
	s := f.open(f.config)
	f.fill(s)
	settings := "/" + f.config.Prefix + "*/_settings"
	f.admin(http.MethodPut, settings, `{"index.blocks.read_only_allow_delete":true}`, nil)
	for _, err := range f.writes(s) {
		f.wantError(err, "a disk of the cluster is nearly full")
	}
	f.check(errors.Join(append(f.searches(s), f.getError(s))...))
	f.check(s.DropBefore(f.Context(), endOfTime)) // retention is the way out
	if left := f.indices(".batches-*"); len(left) > 0 {
		f.Errorf("retention left %v", left)
	}
	f.admin(http.MethodPut, settings, `{"index.blocks.read_only_allow_delete":null}`, nil)
	f.check(errors.Join(f.writes(s)...))
}

func closedIndex(f fixture) {
	s := f.open(f.config)
	f.fill(s)
	for name := range f.indices("*") {
		f.admin(http.MethodPost, "/"+name+"/_close", "", nil)
	}
	for _, err := range append(append(f.searches(s)[1:], f.writes(s)...), f.getError(s)) {
		f.wantError(err, "is closed: open it")
	}
	nextDay := store.BlockFilter{Epoch: 1, App: 2, From: noon + metric.Day, To: noon + 2*metric.Day}
	f.check(s.Scan(f.Context(), nextDay, func(metric.Block) error { return nil }))
	f.check(s.DropBefore(f.Context(), endOfTime))
	if left := f.indices(".batches-*"); len(left) > 0 {
		f.Errorf("retention left %v", left)
	}
}

func anOldDayHoldsUpOnlyItsOwnMachine(f fixture) {
	s, now := f.open(f.config), metric.WindowAt(time.Now())
	index := func(day metric.Window) string {
		return "/" + s.names.index(batchesKind, batchIndices.of(noon+day*metric.Day))
	}
	f.check(s.Put(f.Context(), []metric.Block{{Series: shop, Window: noon}, {Series: shop, Window: noon + metric.Day}, {Series: shop, Window: now}}))
	f.admin(http.MethodPut, index(0)+"/_settings", `{"index.blocks.write":true}`, nil)
	f.admin(http.MethodPost, index(1)+"/_close", "", nil)
	f.admin(http.MethodPut, "/_cluster/settings", `{"persistent":{"cluster.max_shards_per_node":1}}`, nil)
	defer f.admin(http.MethodPut, "/_cluster/settings", `{"persistent":{"cluster.max_shards_per_node":null}}`, nil)

	causes := []string{"index write", "is closed", "create index"}
	var blocks []metric.Block
	var series []metric.Series
	for i := range maxBulkItems + 10 {
		block := metric.Block{Series: metric.Series{Epoch: 1, App: 9, Machine: uint32(i + 1)}, Window: now}
		if i < len(causes) {
			block.Window = noon + metric.Window(i)*metric.Day
		}
		blocks, series = append(blocks, block), append(series, block.Series)
	}
	err := s.Put(f.Context(), blocks)
	for i, one := range series {
		if i < len(causes) {
			f.wantError(store.ErrorFor(one, err), causes[i])
		} else {
			f.check(store.ErrorFor(one, err))
		}
	}
	if newest, err := s.Newest(f.Context(), series[:10]); err != nil || len(newest) != 10-len(causes) {
		f.Errorf("%d machines have a newest block (%v)", len(newest), err)
	}
	f.admin(http.MethodPost, "/"+s.names.index(batchesKind, batchIndices.of(metric.WindowAt(time.Now())))+"/_close", "", nil)
	_, err = s.Newest(f.Context(), series[:10])
	f.wantError(err, "is closed")
}

func unassignedShard(f fixture) {
	s := f.open(f.config)
	f.check(s.Put(f.Context(), oneBlock))
	const nowhere = `"settings":{"index.routing.allocation.require._name":"no such node"}`
	f.admin(http.MethodPut, "/"+s.names.index(batchesKind, "2025.03.02")+"?wait_for_active_shards=0", `{`+nowhere+`}`, nil)
	f.admin(http.MethodPut, "/"+s.names.index(documentsKind, "notes-x")+"?wait_for_active_shards=0",
		`{`+nowhere+`,"aliases":{"`+s.names.alias(documentsKind, "notes")+`":{}}}`, nil)

	s = f.openFastRetrying(f.config)
	f.wantError(s.Scan(f.Context(), allShop, func(metric.Block) error { return nil }), "shard")
	f.wantError(f.getError(s), "shard")
}

func newestOfEveryAge(f fixture) {
	cfg := f.config
	cfg.BlockShards = 2
	s := f.open(cfg)
	var series []metric.Series
	var blocks []metric.Block
	want := map[metric.Series]metric.Window{}
	for i, age := range append(lookBack[:], -time.Hour, 0, 30*time.Hour) {
		for shift := range metric.Window(3) { // round each span's edge
			one := metric.Series{Epoch: 1, App: uint32(i + 1), Machine: uint32(shift + 1)}
			series, want[one] = append(series, one), metric.WindowAt(time.Now().Add(-age))+shift-1
			for _, back := range []metric.Window{0, 1, 200} {
				blocks = append(blocks, metric.Block{Series: one, Window: want[one] - back})
			}
		}
	}
	f.check(s.Put(f.Context(), blocks))
	got, err := s.Newest(f.Context(), series)
	f.check(err)
	for one, window := range want {
		if got[one].Window != window {
			f.Errorf("newest of %v is %d, want %d", one, got[one].Window, window)
		}
	}
}
