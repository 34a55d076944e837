package fetcher

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/history/logimport"
)

// importLog loads the service's last minutes from its file, and returns how many lines were new.
func (w *world) importLog(s *service, length time.Duration) int64 {
	w.Helper()
	var text []byte
	for second := s.now() - int64(length.Seconds()); second < s.now()-1; second++ {
		for _, l := range s.traffic(second) {
			text = fmt.Appendf(text, "%d|2000-01-01 00:00:00|%s|%d|%d|%d|%d|%d|0|0|%d\n",
				second*1000, strings.ReplaceAll(l.Resource, "|", "_"), l.Pass, l.Block, l.Success, l.Exception, l.RT, l.Class)
		}
	}
	tree, err := standalone.Open("")
	w.must(err)
	defer func() { w.must(tree.Close()) }()
	report, err := logimport.New(logimport.Config{Coordinator: tree, Store: w.store, Registry: w.registry}).
		Import(w.Context(), logimport.Request{Text: text, App: s.App, Machine: s.Address().String()})
	w.must(err)
	return report.Added
}

func TestCollectionAndImportsMeetWithNoHoleAndNoDouble(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 1, busy(1))
		w.importLog(s, time.Minute)
		w.run(4, s)
		w.checkExact(s)

		w.crash(10 * time.Minute)
		if w.importLog(s, time.Minute) == 0 {
			t.Error("nothing was imported ahead of the cursor")
		}
		w.run(4, s)
		w.checkExact(s)
	})
}

func TestASkewedMachinesImportedLinesAreNotReadAgain(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.announce("shop", 1, busy(1), func(s *service) { s.skew = -20 * time.Minute })
		w.importLog(s, 5*time.Minute)
		w.run(4, s)
		w.importLog(s, 4*time.Minute)
		found, _ := w.stored(s)
		seconds := map[int64]bool{}
		for key := range found {
			seconds[key.second] = true
		}
		if logged := 5*60 + int(time.Since(s.Since).Seconds()); len(seconds) > logged || len(seconds) < logged-10 {
			t.Errorf("%d seconds are stored of %d", len(seconds), logged)
		}
	})
}
