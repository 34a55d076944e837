package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
)

// A ruleSite is a real console whose app "shop" has adopted flow and degrade rules. No worker publishes them.
type ruleSite struct {
	t    *testing.T
	url  string
	book rulebook.Book
	// lose is how many answers to changes are still to be lost.
	lose atomic.Int32
	// answer is what the user does when asked.
	answer func() string
}

func newRuleSite(t *testing.T) *ruleSite {
	t.Parallel()
	tree, err := standalone.Open("")
	s := &ruleSite{t: t, book: rulebook.Book{Coordinator: tree, Audit: audit.Log{Coordinator: tree}}}
	s.must(err)
	t.Cleanup(func() { clustertest.Close(t, tree) })
	machines := fakefleet.New()
	handler := console.New(console.Config{
		Gate: access.Gate{Mode: access.Never}, Rules: s.book, Plans: plan.Book{Rules: s.book}, Fleet: publish.NewFleet(machines.Network, machines.Fleet, publish.New(publish.Config{}), &publish.SourceWriter{}, s.book),
		Metrics: prometheus.NewRegistry(),
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet && s.lose.Add(-1) >= 0 {
			handler.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	for _, kind := range []rule.Kind{rule.Flow, rule.Degrade} {
		_, err = s.book.Adopt(t.Context(), rulebook.Request{App: "shop", Kind: kind}, nil)
		s.must(err)
	}
	s.set("ada", 0, 1, 1)
	return s
}

func (s *ruleSite) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

// set has another user give the resources a and b their limits.
func (s *ruleSite) set(author string, percent int, a, b float64) {
	_, err := s.book.Change(s.t.Context(), rulebook.Request{App: "shop", Kind: rule.Flow, IfVersion: rulebook.AnyVersion, Author: author}, rulebook.Proposal{
		Rules: []rule.Rule{rule.LimitRule("a", a), rule.LimitRule("b", b)}, Guard: rulebook.Guard{Percent: percent, Machines: []string{"m1", "m2"}},
	})
	if err != nil {
		s.t.Error(err)
	}
}

func (s *ruleSite) Read(to []byte) (int, error) { return copy(to, s.answer()+"\n"), nil }

// file writes the flow rules of the shop, and further lines.
func (s *ruleSite) file(a, b int, more string) string {
	path := filepath.Join(s.t.TempDir(), "shop.yaml")
	s.must(os.WriteFile(path, fmt.Appendf(nil, "app: shop\nflow: [{resource: a, count: %d}, {resource: b, count: %d}]\n%s", a, b, more), 0o600))
	return path
}

func (s *ruleSite) run(line string, more ...string) result {
	args := append(append(strings.Fields(line), more...), "--url", s.url)
	if !slices.Contains([]string{"diff", "history", "settings", "release"}, args[0]) && !slices.Contains([]string{"diff", "list", "status"}, args[1]) {
		args = append(args, "--wait=0s")
	}
	var out, errors strings.Builder
	rules := &Rules{}
	command, err := kong.Must(rules, kong.Writers(&out, &errors)).Parse(args)
	if err == nil {
		rules.answers = s
		command.BindTo(s.t.Context(), (*context.Context)(nil))
		err = command.Run(rules)
	}
	fmt.Fprintln(&errors, err)
	return result{s.t, args, out.String(), errors.String(), StatusOf(err)}
}

func TestACanaryIsPromotedOnlyAsItWasShown(t *testing.T) {
	s := newRuleSite(t)
	s.set("ada", 50, 900, 1)
	s.run("promote shop --dry-run").has(OK, "would be version 4", ": no change\n  All other machines:\n    ~ a: count 1 -> 900\n", "--if-version 3")
	s.run("apply", s.file(900, 1, "")).has(Conflict, "promote or abort it first")
	s.run("diff --exit-code", s.file(900, 1, "")).has(OK, "no change")
	s.answer = func() string { s.set("bo", 50, 900, 2); return "y" }
	s.run("promote shop --ask").has(Conflict, "are at version 4, not 3")
	s.run("promote shop").has(Conflict, "~ b: count 1 -> 2", "changes by ada and bo", "--if-version 4")
	s.answer = func() string { return "" }
	s.run("abort shop --ask").has(Failed, "~ a: count 900 -> 1", "nothing is changed")
	s.run("promote shop --if-version 4").has(OK, "saved as version 5")
	s.run("rollback shop").has(Conflict, "version 4 was a canary", "such as 2")
	s.run("history shop").has(OK, "a, canary 50%")
	s.run("history shop 5").has(OK, "All other machines:\n    ~ a: count 1 -> 900\n    ~ b: count 1 -> 2\n")
}

func TestApplyingOverATemporaryRuleSaysWhatBecomesOfItsExpiry(t *testing.T) {
	s := newRuleSite(t)
	s.run("apply --expires-in 30m", s.file(2, 1, "")).has(OK, "~ a: count 1 -> 2 (until ", `then {"resource":"a","count":1})`)
	s.run("diff", s.file(3, 1, "")).has(OK, "~ a: count 2 -> 3 (until ")
	s.run("apply", s.file(3, 1, "")).has(Conflict, "stays or ends")
	s.run("apply --expires-in 1h", s.file(2, 1, "degrade: [{resource: a, count: 5, timeWindow: 1}]")).has(OK, "flow: no change", "degrade: saved")
	s.run("apply --expires-in 1h", s.file(2, 1, "")).has(OK, "only its expiry", " in place of ")
	s.run("apply --expiry ends", s.file(3, 1, "")).has(OK, "(permanent: the expiry at ")
}

func TestApplyMergesOtherRulesAndShowsAConflictSideBySide(t *testing.T) {
	s := newRuleSite(t)
	const versions = "versions: {flow: 2}"
	s.set("bo", 0, 5, 1)
	s.run("apply", s.file(1, 2, versions)).has(Conflict, "are at version 3, not 2")
	s.run("apply --merge", s.file(1, 2, "")).has(BadUsage, "get --versions")
	s.run("apply --merge", s.file(1, 2, versions)).is(OK, "shop flow: saved as version 4\n  ~ b: count 1 -> 2\n")
	s.run("apply --merge", s.file(7, 1, versions)).is(Conflict, `
  RULE  FIELD  WAS  THEIRS  YOURS
  a     count    1       5      7
`)
}

func TestALostAnswerDoesNotRollBackTwice(t *testing.T) {
	s := newRuleSite(t)
	s.set("bo", 0, 5, 1)
	s.lose.Store(3)
	s.run("rollback shop").has(Unreachable, "may be saved", "--if-version 3")
	s.run("rollback shop --if-version 3").has(OK, "was saved before, as version 4", "~ a: count 5 -> 1")
	s.lose.Store(1)
	s.run("republish shop").has(OK, "was saved before, as version 5")
	s.run("rollback shop --if-version 3").has(Conflict, "was saved before, as version 4", "are at version 5")
}

func TestTheDriftPolicyIsShownAndSet(t *testing.T) {
	s := newRuleSite(t)
	s.run("settings shop").has(OK, "drift    repair")
	s.run("settings shop --drift Leave").has(OK, "leave (was repair)")
	s.run("settings shop --json").has(OK, `"drift": "leave"`)
	s.run("settings shop --drift ignore").has(BadUsage, "repair or leave")
}

func TestAReleaseIsRefusedIfTheRulesChangeWhileItAsks(t *testing.T) {
	s := newRuleSite(t)
	s.answer = func() string { s.set("bo", 0, 5, 1); return "yes" }
	s.run("release shop --ask").has(Conflict, "nothing is saved yet", "are at version 3, not 2")
	s.answer = func() string { return "yes" }
	s.run("release shop --ask").has(OK, "false")
	s.run("history shop --limit 1").has(OK, "release")
}
