package plan_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

// A site has the apps shop and cart, whose flow rules are a=1 and b=1.
type site struct {
	plan.Book
	t   *testing.T
	ctx context.Context

	mu     sync.Mutex
	events []rulebook.Event
}

func withSite(t *testing.T, test func(*site)) {
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		s := &site{t: t, ctx: access.WithCaller(t.Context(), access.Anyone())}
		s.must(err)
		t.Cleanup(func() { clustertest.Close(t, tree) })
		s.Rules = rulebook.Book{Coordinator: tree, Audit: audit.Log{Coordinator: tree}, Announce: func(_ context.Context, _ cluster.Session, e rulebook.Event) (cluster.Op, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.events = append(s.events, e)
			return cluster.Create(fmt.Sprint("/told/", len(s.events)), nil), nil
		}}
		s.Candidates = func(context.Context, string, rule.Kind) ([]string, error) { return []string{"m1", "m2"}, nil }
		s.adopt("shop")
		s.adopt("cart")
		test(s)
	})
}

func (s *site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *site) adopt(app string) {
	rules, err := rule.Read(rule.Flow, limits("a=1 b=1"))
	s.must(err)
	_, err = s.Rules.Adopt(s.ctx, rulebook.Request{App: app, Kind: rule.Flow}, rules)
	s.must(err)
}

// node runs a node's loops until the returned function is called, or the test ends.
func (s *site) node() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var loops sync.WaitGroup
	loops.Go(func() { s.Run(ctx, zap.NewNop()) })
	loops.Go(func() { s.Rules.RunExpiry(ctx, zap.NewNop()) })
	s.t.Cleanup(loops.Wait)
	return func() { cancel(); loops.Wait() }
}

func limits(text string) (rules []rule.Rule) {
	for field := range strings.FieldsSeq(text) {
		name, count, _ := strings.Cut(field, "=")
		rules = append(rules, rule.Rule{"resource": json.RawMessage(`"` + name + `"`), "count": json.RawMessage(count)})
	}
	return rules
}

func part(app, set, unset string) plan.Draft {
	return plan.Draft{App: app, Kind: rule.Flow, Patch: rulebook.Patch{Set: limits(set), Unset: limits(unset)}}
}

func (s *site) save(p plan.Proposal, parts ...plan.Draft) plan.Saved {
	s.t.Helper()
	p.Parts = parts
	saved, err := s.Save(s.ctx, p)
	s.must(err)
	return saved
}

func (s *site) refuses(words string, p plan.Proposal, parts ...plan.Draft) {
	s.t.Helper()
	p.Parts = parts
	if _, err := s.Save(s.ctx, p); err == nil || !strings.Contains(err.Error(), words) {
		s.t.Errorf("got %v, want %q", err, words)
	}
}

func (s *site) edit(app, text string, guard rulebook.Guard) {
	s.t.Helper()
	_, err := s.Rules.Change(s.ctx, rulebook.Request{App: app, Kind: rule.Flow, IfVersion: rulebook.AnyVersion, Author: "bo"}, rulebook.Proposal{Rules: limits(text), Guard: guard})
	s.must(err)
}

// want lets the time pass, and compares the plan's state and the apps' rules and versions.
func (s *site) want(after time.Duration, want string, apps ...string) {
	s.t.Helper()
	time.Sleep(after)
	synctest.Wait()
	p, err := s.Get(s.ctx, "sale")
	s.must(err)
	got := string(p.State(time.Now()))
	for _, app := range apps {
		v, err := s.Rules.Current(s.ctx, app, rule.Flow)
		s.must(err)
		var all []string
		for _, r := range v.Rules {
			all = append(all, fmt.Sprint(rule.FlowOf(r).Resource, "=", *rule.FlowOf(r).Count))
		}
		slices.Sort(all)
		got += fmt.Sprintf("; v%d %s", v.Number, strings.Join(all, " "))
	}
	if got != want {
		s.t.Errorf("got %q, want %q", got, want)
	}
}

var sale = plan.Proposal{Name: "sale", At: "+10m", ExpiresIn: "3h"}

func TestAPlanStartsOnceOnTopOfLaterEditsAndEnds(t *testing.T) {
	withSite(t, func(s *site) {
		killed := s.node()
		s.node()
		s.node()
		s.save(sale, part("shop", "a=500 new=9", ""), part("cart", "", "b=0"))
		s.edit("shop", "a=2 b=7 c=3", rulebook.Guard{})
		s.want(10*time.Minute-time.Millisecond, "scheduled; v2 a=2 b=7 c=3; v1 a=1 b=1", "shop", "cart")
		killed()
		s.want(time.Millisecond, "started; v3 a=500 b=7 c=3 new=9; v2 a=1", "shop", "cart")
		if !s.save(sale, part("shop", "a=500 new=9", ""), part("cart", "", "b=0")).Repeated {
			t.Error("the same request is no repeat")
		}
		s.refuses("has started", sale, part("shop", "a=501", ""))
		s.want(3*time.Hour, "ended; v4 a=2 b=7 c=3; v3 a=1 b=1", "shop", "cart")
	})
}

func TestAPlanStartsLateOnlyWithinItsPeriod(t *testing.T) {
	for _, c := range []struct {
		length, want string
		down         time.Duration
	}{
		{"3h", "started; v2 a=500 b=1", 3 * time.Hour}, {"3h", "missed; v1 a=1 b=1", 4 * time.Hour},
		{"", "started; v2 a=500 b=1", time.Hour}, {"", "missed; v1 a=1 b=1", 2 * time.Hour},
	} {
		withSite(t, func(s *site) {
			s.save(plan.Proposal{Name: "sale", At: "+10m", ExpiresIn: c.length}, part("shop", "a=500", ""))
			time.Sleep(c.down)
			s.node()
			if s.want(0, c.want, "shop"); len(s.events) != strings.Count(c.want, "missed") {
				t.Errorf("the receivers get %+v", s.events)
			}
			if c.length != "" && len(s.events) == 0 {
				s.want(10*time.Minute, "ended; v3 a=1 b=1", "shop")
			}
		})
	}
}

func TestNothingIsSavedIfAnyPartIsWrong(t *testing.T) {
	withSite(t, func(s *site) {
		good, now := part("shop", "a=500", ""), plan.Proposal{Name: "now"}
		s.refuses(`the flow rules of "cart": rule 2: count: it must be 0 or more`, now, good, part("cart", "a=5 b=-1", ""))
		s.refuses("adopt them first", now, good, part("shpo", "a=5", ""))
		s.refuses("no such flow rule", now, good, part("cart", "", "z=0"))
		s.refuses("not clear which is meant", now, part("cart", "a=5 a=6", ""))
		s.refuses("in the plan twice", now, good, good)
		s.refuses("has passed", plan.Proposal{At: "1999-01-01T00:00:00Z"}, good)
		s.refuses("not a time such as +10m", plan.Proposal{At: "10m"}, good)
		s.refuses("only a canary can be judged", plan.Proposal{Judge: "5m"}, good)
		s.save(plan.Proposal{Confirmation: plan.Confirmation{DryRun: true}}, good)
		if plans, err := s.List(s.ctx); err != nil || len(plans) > 0 {
			t.Errorf("there are %+v (%v)", plans, err)
		}
		s.save(sale, good)
		s.refuses(`the plan "sale" changes the rule of "a" in that time too`, plan.Proposal{At: "+1h", ExpiresIn: "10m"}, good)
		s.save(plan.Proposal{At: "+3h10m", ExpiresIn: "10m"}, good)
		s.ctx = access.WithCaller(s.ctx, access.Caller{Name: "eve", Grants: access.Grants{{Role: access.Editor, App: "cart"}}})
		s.refuses("needs the role editor on every app", sale, part("cart", "a=5", ""))
		if _, err := s.Undo(s.ctx, "sale", "", plan.Confirmation{}); !errors.Is(err, access.ErrForbidden) {
			t.Errorf("another app's editor gets %v", err)
		}
		s.want(0, "scheduled; v1 a=1 b=1; v1 a=1 b=1", "shop", "cart")
	})
}

func TestAPlanIsMovedCancelledAndUndone(t *testing.T) {
	withSite(t, func(s *site) {
		s.node()
		undo := func(c plan.Confirmation) plan.Saved {
			undone, err := s.Undo(s.ctx, "sale", "", c)
			s.must(err)
			return undone
		}
		s.save(sale, part("shop", "a=500", ""))
		moved, err := s.Move(s.ctx, "sale", "+1h", "", plan.Confirmation{})
		if s.must(err); moved.Until.Sub(moved.At) != 3*time.Hour {
			t.Errorf("got %+v", moved.Terms)
		}
		if _, err := s.Undo(s.ctx, "sale", "", plan.Confirmation{IfRevision: new(int64(1))}); err == nil {
			t.Error("a stale revision is taken")
		}
		s.want(59*time.Minute, "scheduled; v1 a=1 b=1", "shop")
		undo(plan.Confirmation{})
		s.want(time.Hour, "cancelled; v1 a=1 b=1", "shop")

		s.save(plan.Proposal{Name: "sale"}, part("shop", "a=500 b=500 c=500", ""), part("cart", "a=500", "b=0"))
		s.edit("shop", "a=500 b=7 c=500", rulebook.Guard{})
		s.edit("shop", "a=500 b=7 c=8", rulebook.Guard{Expiry: time.Minute})
		undo(plan.Confirmation{DryRun: true})
		s.want(0, "started; v4 a=500 b=7 c=8; v2 a=500", "shop", "cart")
		if cause := undo(plan.Confirmation{}).Parts[0].Cause; !strings.HasPrefix(cause, "2 of its rules were changed") || !undo(plan.Confirmation{}).Repeated {
			t.Errorf("the cause is %q, or a second undo is no repeat", cause)
		}
		s.want(time.Minute, "undone; v6 a=1 b=7; v3 a=1 b=1", "shop", "cart")
	})
}

func TestAPartThatCannotStartHoldsUpNoOther(t *testing.T) {
	withSite(t, func(s *site) {
		s.node()
		s.save(sale, part("shop", "a=500", ""), part("cart", "a=500", ""))
		canary := rulebook.Guard{Percent: 50, Machines: []string{"m1", "m2"}}
		s.edit("shop", "a=2 b=1", canary)
		s.edit("cart", "a=1 b=2", canary)
		if s.want(10*time.Minute, "failed; v2 a=2 b=1; v3 a=500 b=2", "shop", "cart"); len(s.events) != 1 || !strings.Contains(s.events[0].Cause, "is in a canary") {
			t.Errorf("the receivers get %+v", s.events)
		}
	})
}

func TestAPlanChangesOnlyWhatItNames(t *testing.T) {
	withSite(t, func(s *site) {
		s.node()
		warm := limits("a=100 b=1")
		warm[0]["controlBehavior"] = json.RawMessage("1")
		_, err := s.Rules.Change(s.ctx, rulebook.Request{App: "shop", Kind: rule.Flow, IfVersion: 1}, rulebook.Proposal{Rules: warm})
		s.must(err)
		s.edit("cart", "a=500 b=9", rulebook.Guard{Expiry: time.Hour})
		saved := s.save(sale, part("shop", "a=500", ""), part("cart", "a=500", ""))
		if rule.FlowOf(saved.Parts[0].Set[0]).ControlBehavior != 1 {
			t.Errorf("the rule has lost its warm-up: %s", saved.Parts[0].Set)
		}
		s.want(2*time.Hour, "started; v4 a=500 b=1", "cart")
		s.want(2*time.Hour, "ended; v5 a=1 b=1", "cart")
	})
}

func TestFortyAppsStartTogetherAsJudgedCanaries(t *testing.T) {
	withSite(t, func(s *site) {
		s.node()
		s.node()
		var parts []plan.Draft
		for i := range 40 {
			s.adopt(fmt.Sprint("app-", i))
			parts = append(parts, part(fmt.Sprint("app-", i), "a=500", ""))
		}
		s.save(plan.Proposal{Name: "sale", At: "+10m", CanaryPercent: 10, Judge: "5m"}, parts...)
		s.want(10*time.Minute, "started")
		for _, p := range parts {
			if app, err := s.Rules.App(s.ctx, p.App); err != nil || app.Kinds[rule.Flow].Version != 2 || app.Kinds[rule.Flow].Trial.Seconds != 300 {
				t.Errorf("got %+v (%v)", app, err)
			}
		}
		_, err := s.Undo(s.ctx, "sale", "", plan.Confirmation{})
		s.must(err)
		if app, err := s.Rules.App(s.ctx, "app-7"); err != nil || app.Kinds[rule.Flow].Canary || app.Kinds[rule.Flow].Trial.Running() {
			t.Errorf("after the undo there is %+v (%v)", app, err)
		}
	})
}
