package logimport_test

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const keepBlocks = 7 * 24 * time.Hour

// began is a whole hour, five or six hours ago.
var began = time.Now().Unix()/3600*3600 - 5*3600

type site struct {
	*history.History
	t        *testing.T
	tree     *standalone.Coordinator
	importer *logimport.Importer
}

func newSite(t *testing.T) *site { return siteOn(t, memstore.New()) }

func siteOn(t *testing.T, kept store.Store) *site {
	s := &site{History: history.On(t, kept), t: t}
	var err error
	s.tree, err = standalone.Open("")
	s.Must(err)
	t.Cleanup(func() { s.Must(s.tree.Close()) })
	s.importer = s.newNode()
	return s
}

func (s *site) newNode() *logimport.Importer {
	return logimport.New(logimport.Config{Coordinator: s.tree, Store: s.Kept, Registry: s.Registry, KeepBlocks: keepBlocks})
}

// logLine returns a line for the given second after began.
func logLine(second int64, resource string, pass int64) string {
	return fmt.Sprintf("%d|%s|%s|%d|0|%[4]d|0|7|0|0|0\n", (began+second)*1000, time.Unix(began+second, 0).Format(time.DateTime), resource, pass)
}

func calls(pass int64) metric.Values {
	return metric.Values{Pass: pass, Success: pass, TotalRT: 7 * pass, Lines: 1}
}

// shop is a request for the shop's machine 1.
func shop(lines ...string) logimport.Request {
	return logimport.Request{Text: []byte(strings.Join(lines, "")), App: "shop", Machine: history.Address(1).String()}
}

func (s *site) load(request logimport.Request, want logimport.Counts) logimport.Report {
	s.t.Helper()
	report, err := s.importer.Import(s.t.Context(), request)
	if err != nil || report.Counts != want {
		s.t.Fatalf("got %+v, %v, want %+v", report, err, want)
	}
	return report
}

func (s *site) refuses(request logimport.Request, cause string) {
	s.t.Helper()
	_, err := s.importer.Import(s.t.Context(), request)
	if _, refused := errors.AsType[logimport.Refusal](err); !refused || !strings.Contains(err.Error(), cause) {
		s.t.Fatalf("got %v, want a refusal with %q", err, cause)
	}
}

// ask returns the passes of all the shop's resources in each step that has any, by seconds after began.
func (s *site) ask(machine string, from, to, step int64) (map[int64]int64, *query.Coverage) {
	s.t.Helper()
	reading, err := s.Open(s.t.Context(), query.Scope{App: "shop", Machine: machine, From: began + from, To: began + to})
	s.Must(err)
	defer reading.Close()
	grid, err := reading.Grid(step)
	s.Must(err)
	all, err := reading.Series(s.t.Context(), grid, "a", "b", "c", "a_b", "查询")
	s.Must(err)
	passes := map[int64]int64{}
	for _, series := range all {
		for i, point := range series {
			if start, _ := grid.Point(i); point.Pass > 0 {
				passes[start-began] += point.Pass
			}
		}
	}
	coverage, err := reading.Coverage(s.t.Context())
	s.Must(err)
	return passes, coverage
}

func (s *site) want(what string, got any, want string) {
	s.t.Helper()
	if text := fmt.Sprint(got); text != want {
		s.t.Errorf("%s: got %s, want %s", what, text, want)
	}
}

// wantPasses is about the first hour, second by second.
func (s *site) wantPasses(want string) {
	s.t.Helper()
	passes, _ := s.ask("", 0, 3600, 1)
	s.want("passes", passes, want)
}

func (s *site) wantGaps(want string) {
	s.t.Helper()
	gaps, err := store.Gaps(s.t.Context(), s.Kept, "shop", 0, math.MaxInt32)
	s.Must(err)
	var got []string
	for _, gap := range gaps {
		got = append(got, fmt.Sprint(gap.From.Start()-began, "-", gap.To.Start()-began))
	}
	s.want("gaps", got, want)
}
