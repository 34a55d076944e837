package evaluator_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/store"
)

// began is the Unix second at which the fake clock starts. Tests give times in seconds from it.
const began = 946684800

func at(second int64) time.Time { return time.Unix(began+second, 0).UTC() }

// calls are one machine's second, by resource.
type calls map[string]metric.Values

func passing(count int64) metric.Values {
	return metric.Values{Pass: count, Success: count, TotalRT: 10 * count, Lines: 1}
}

func blocking(count int64) metric.Values {
	v := passing(10)
	v.Block = count
	return v
}

// A world is the app "shop" with two machines, a store that is filled as workers would, and one evaluator.
type world struct {
	*history.History
	t       *testing.T
	tree    *standalone.Coordinator
	session cluster.Session
	book    alertbook.Book
	fleet   *fleet
	// traffic takes a machine's number and a second. late, if set, reports a machine that is not being read at a second.
	traffic func(machine int, second int64) calls
	late    func(machine int, second int64) bool
	// through is the end of each machine's stored windows, and series its ids.
	through map[int]metric.Window
	series  map[int]metric.Series

	job       scheduler.Job
	stop      func()
	storeDown bool
	// noticed has the second in which each incident was first in the coordinator, by id.
	noticed map[string]int64
}

func inWorld(t *testing.T, traffic func(machine int, second int64) calls, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{History: history.New(t), t: t, fleet: &fleet{}, traffic: traffic, through: map[int]metric.Window{}, series: map[int]metric.Series{}, noticed: map[string]int64{}}
		w.openTree()
		for machine := 1; machine <= 2; machine++ {
			w.Stay("shop", machine, began-8*86400, 0)
			w.through[machine], w.series[machine] = metric.WindowOf(began-180), w.Series("shop", machine)
		}
		w.start()
		t.Cleanup(func() { w.stop() })
		test(w)
	})
}

func (w *world) openTree() {
	tree, err := standalone.Open("")
	w.Must(err)
	w.t.Cleanup(func() { clustertest.Close(w.t, tree) })
	if w.book.Coordinator == nil {
		w.book.Coordinator = tree
	}
	w.tree = tree
	w.session, err = tree.Session(w.t.Context())
	w.Must(err)
}

// start runs a new evaluator, which owns all shards.
func (w *world) start() {
	e := evaluator.New(evaluator.Config{Book: w.book, Coordinator: w.tree, Store: w.Store, Query: w.Engine, Fleet: w.fleet})
	ctx, cancel := context.WithCancel(w.t.Context())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	w.job, w.stop = e.Job(), func() { cancel(); running.Wait(); w.job.Run = nil }
	for i := range 16 {
		w.job.Idempotent.Owned(shard.Shard{Name: fmt.Sprintf("%02d", i)})
	}
}

func (w *world) apply(change alertbook.Change) {
	w.t.Helper()
	_, err := w.book.Apply(access.WithCaller(w.t.Context(), access.Anyone()), change)
	w.Must(err)
}

func (w *world) save(alerts ...alertbook.Alert) {
	w.t.Helper()
	w.apply(alertbook.Change{Alerts: alerts})
}

func (w *world) setStoreDown(down bool) {
	if w.storeDown = down; down {
		w.Store.SetFault(func(string, store.Collection) error { return errors.New("it is down") })
	} else {
		w.Store.SetFault(nil)
	}
}

func now() int64 { return time.Now().Unix() - began }

// runTo pulls and evaluates each window that ends before the given second.
func (w *world) runTo(second int64) {
	w.t.Helper()
	for edge := metric.WindowAt(time.Now()) + 1; edge.Start() < began+second; edge++ {
		time.Sleep(time.Until(edge.Time().Add(2 * time.Second)))
		if !w.storeDown {
			w.pull(edge)
		}
		time.Sleep(2 * time.Second)
		if w.job.Run == nil {
			continue
		}
		if err := w.job.Run(w.t.Context(), scheduler.Task{Due: time.Now()}); !w.storeDown {
			w.Must(err)
		}
		for _, i := range w.current() {
			if _, known := w.noticed[i.ID]; !known {
				w.noticed[i.ID] = now()
			}
		}
	}
}

func (w *world) pull(edge metric.Window) {
	w.Must(store.SaveListening(w.t.Context(), w.Store, store.Listening{From: at(-8 * 86400), To: time.Now()}))
	for machine := range w.through {
		for ; w.through[machine] < edge && (w.late == nil || !w.late(machine, now())); w.through[machine]++ {
			w.Put(w.block(machine, w.through[machine]))
		}
	}
}

func (w *world) block(machine int, window metric.Window) metric.Block {
	block := metric.Block{Series: w.series[machine], Window: window}
	var rows metric.Builder
	for second := window.Start(); second < (window + 1).Start(); second++ {
		for name, values := range w.traffic(machine, second-began) {
			rows.Add(w.Resource(block.Series.App, name), 0, second, values)
			block.Lines++
		}
	}
	block.Rows, block.Final = rows.Pack(), block.Lines > 0 && len(w.traffic(machine, (window+1).Start()-began)) > 0
	return block
}

// storePast stores both machines' windows of a range, and rolls them up.
func (w *world) storePast(from, to int64) {
	for window := metric.WindowOf(began + from); window.Start() < began+to; window++ {
		w.Put(w.block(1, window), w.block(2, window))
	}
	const kept = 30 * 24 * time.Hour
	time.Sleep(70 * time.Second)
	w.Must(w.Roller(rollup.Retention{Blocks: kept, Minutes: kept, Hours: kept}).RollAll(w.t.Context(), time.Now()))
}

func (w *world) addGap(machine int, from, to int64) {
	gap := store.Gap{App: "shop", Address: history.Address(machine), From: metric.WindowOf(began + from), To: metric.WindowOf(began + to), Cause: store.GapLogRolled}
	w.Must(store.AddGaps(w.t.Context(), w.Store, []store.Gap{gap}))
}

// current returns all incidents, since no notifier takes the ended ones away.
func (w *world) current() []incident.Incident {
	all, err := incident.Current(w.t.Context(), w.session, func(string) bool { return true })
	w.Must(err)
	return all
}

func (w *world) history() []incident.Incident {
	all, _, err := incident.History(w.t.Context(), w.Store, incident.Filter{To: time.Now()}, 100)
	w.Must(err)
	return all
}

// brief writes incidents as "alert subject state start-end", sorted.
func brief(incidents []incident.Incident) string {
	lines := make([]string, len(incidents))
	for n, i := range incidents {
		lines[n] = fmt.Sprint(i.Alert, " ", i.Resource, i.Machine, i.Kind, " ", i.State, " ", i.Started.Unix()-began)
		if !i.Open() {
			lines[n] += fmt.Sprint("-", i.Ended.Unix()-began)
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func (w *world) want(wanted string) []incident.Incident {
	w.t.Helper()
	all := w.current()
	if got := brief(all); got != wanted {
		w.t.Fatalf("at %d the incidents are %q, want %q", now(), got, wanted)
	}
	return all
}

func (w *world) status() evaluator.Status {
	status, err := evaluator.ReadStatus(w.t.Context(), w.Store)
	w.Must(err)
	return status
}

// A fleet has the shop's flow rules.
type fleet struct {
	mu         sync.Mutex
	version    rulebook.Version
	lacks      []publish.Lack
	rates      map[string]rule.Rate
	unanswered error
}

func (f *fleet) set(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
}

func (f *fleet) Apps(ctx context.Context) ([]rulebook.App, error) {
	app, err := f.App(ctx, "shop")
	return []rulebook.App{app}, err
}

func (f *fleet) App(_ context.Context, name string) (app rulebook.App, err error) {
	f.set(func() {
		head := rulebook.Head{Version: f.version.Number, Adopted: true}
		for _, revert := range f.version.Reverts {
			head.Due = revert.At
		}
		app, err = rulebook.App{Name: name, Kinds: map[rule.Kind]rulebook.Head{rule.Flow: head}}, f.unanswered
	})
	return app, err
}

func (f *fleet) Version(context.Context, string, rule.Kind, int64) (version rulebook.Version, _ error) {
	f.set(func() { version = f.version })
	return version, nil
}

func (f *fleet) Unverified(context.Context, []rulebook.App) (all map[string]publish.Unverified, _ error) {
	f.set(func() { all = map[string]publish.Unverified{"shop": {Expected: 2, Machines: f.lacks}} })
	return all, nil
}

func (f *fleet) Rates(_ context.Context, _, machine string) (rates map[string]rule.Rate, name string, err error) {
	f.set(func() { rates, err = maps.Clone(f.rates), f.unanswered })
	return rates, "host of " + machine, err
}

func (f *fleet) Problems(context.Context, string) map[string]fetcher.Problem {
	return map[string]fetcher.Problem{"127.0.0.1:2": {Message: "it hangs up", Fix: "Look at it."}}
}
