package publish

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
)

const (
	wantedRules = `[{"resource":"a","count":1}]`
	otherRules  = `[{"resource":"a","count":50}]`
	location    = "/config/shop"
)

// A fixture has adopted flow rules, one machine and one document. It is the Client and the Source.
type fixture struct {
	datasource.Source
	t    *testing.T
	book rulebook.Book
	// running has the loops, which end with the test.
	running sync.WaitGroup

	mu      sync.Mutex
	content string
	writes  int
	// failures is how many of the next calls time out.
	failures int
}

func withFixture(t *testing.T, settings rulebook.Settings, test func(*fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		f := &fixture{t: t}
		tree, err := standalone.Open("")
		f.must(err)
		t.Cleanup(func() { f.running.Wait(); f.must(tree.Close()) })
		f.book = rulebook.Book{Coordinator: tree, Audit: audit.Log{Coordinator: tree}, Sources: datasource.Sources{"": f}}
		request := rulebook.Request{App: "shop", Kind: rule.Flow, IfVersion: rulebook.AnyVersion}
		rules, err := rule.ReadReply(rule.Flow, []byte(wantedRules))
		f.must(err)
		_, err = f.book.Adopt(t.Context(), request, rules)
		f.must(err)
		_, err = f.book.Configure(t.Context(), request, func(s *rulebook.Settings) { *s = settings })
		f.must(err)
		test(f)
	})
}

func (f *fixture) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) set(content string, failures int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.content, f.failures = content, failures
}

// exchange writes unless content is empty, and returns what is held then.
func (f *fixture) exchange(content string) ([]byte, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.failures > 0 {
		f.failures--
		return nil, sentinel.ErrTimeout
	}
	if content != "" {
		f.content, f.writes = content, f.writes+1
	}
	return []byte(f.content), nil
}

func (f *fixture) Call(_ context.Context, _ sentinel.Endpoint, _ string, command sentinel.Command) ([]byte, error) {
	return f.exchange(command.Parameters.Get("data"))
}

func (*fixture) Info() datasource.Info { return datasource.Info{Noun: "file", MaxBytes: 1000} }
func (*fixture) Check(string) error    { return nil }
func (*fixture) Disconnect()           {}

func (f *fixture) Read(context.Context, string) (datasource.Document, error) {
	content, err := f.exchange("")
	return datasource.Document{Content: content, Revision: string(content)}, err
}

func (f *fixture) Write(_ context.Context, _ string, content []byte, _ string) error {
	_, err := f.exchange(string(content))
	return err
}

// want lets a minute pass, and checks the limit that is held and the counts of writes and of recorded drifts.
func (f *fixture) want(limit float64, writes, drifts int) {
	f.t.Helper()
	time.Sleep(time.Minute)
	recorded, err := f.book.Audit.Waiting(f.t.Context(), audit.Filter{Keep: func(e audit.Entry) bool { return e.Action == "rules.drift" }})
	f.must(err)
	f.mu.Lock()
	defer f.mu.Unlock()
	held, err := rule.ReadReply(rule.Flow, []byte(f.content))
	if err != nil || len(held) != 1 || *rule.FlowOf(held[0]).Count != limit || f.writes != writes || len(recorded) != drifts {
		f.t.Fatalf("got %s after %d writes and %d drifts, want the limit %v after %d and %d", f.content, f.writes, len(recorded), limit, writes, drifts)
	}
}

func (f *fixture) startWriter() *SourceWriter {
	w := &SourceWriter{Coordinator: f.book.Coordinator, Sources: f.book.Sources, Node: "n", Log: zap.NewNop()}
	f.running.Go(func() { w.Run(f.t.Context()) })
	return w
}

func inSource(policy rulebook.DriftPolicy) rulebook.Settings {
	return rulebook.Settings{Drift: policy, Znodes: map[rule.Kind]string{rule.Flow: location}}
}

func TestADocumentIsCreatedAndRepaired(t *testing.T) {
	withFixture(t, inSource(rulebook.Repair), func(f *fixture) {
		f.startWriter()
		f.want(1, 1, 0)
		f.set(wantedRules, 0) // the same rules in other words
		f.want(1, 1, 0)
		f.set("not JSON", 0)
		f.want(1, 2, 1)
	})
}

func TestAnAdoptedDocumentIsNotRewrittenAndItsDriftCanBeLeft(t *testing.T) {
	withFixture(t, inSource(rulebook.Leave), func(f *fixture) {
		f.set(wantedRules, 0)
		w := f.startWriter()
		f.want(1, 0, 0)
		f.set(otherRules, 0)
		f.want(50, 0, 1)
		if got := w.Problem(location); got != "the file was changed from outside, and the app is set to leave that: republish to overwrite it" {
			f.t.Errorf("the problem is %q", got)
		}
	})
}

func TestStatusTakesEachMachinesLatestResultForTheVersion(t *testing.T) {
	result := func(state State, version int64, checked time.Time) map[rule.Kind]Result {
		return map[rule.Kind]Result{rule.Flow: {State: state, Version: version, Checked: checked}}
	}
	type byMachine = map[string]map[rule.Kind]Result
	reports := []statusReport{
		{Machines: byMachine{"127.0.0.1:1": result(Verified, 2, now), "127.0.0.1:2": result(Verified, 1, now), "127.0.0.1:4": result(Unsupported, 2, now)}},
		{Machines: byMachine{"127.0.0.1:1": result(Refused, 2, earlier), "127.0.0.1:5": result(Drift, 2, now)}},
	}
	targets, _ := fakefleet.New(nil, nil, nil, nil, nil).Targets(t.Context(), "shop")
	p := newJudge("shop", rule.Flow, rulebook.Version{Stamp: rulebook.Stamp{Number: 2}}).publication(targets, reports)
	got := p.Summary
	for _, m := range p.Machines {
		got += fmt.Sprintf("; %s %s(%.9s)", strings.TrimPrefix(m.Machine, "127.0.0.1:"), m.State, m.Detail)
	}
	if want := "1 of 4 verified; 5 drift(); 2 pending(); 3 pending(no worker); 1 verified()"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
