package rulebook

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

func (s *site) propose(b Book, ifVersion int64, text string, guard Guard) (Outcome, error) {
	var rules []rule.Rule
	s.must(json.Unmarshal([]byte(text), &rules))
	return b.Change(s.Context(), Request{App: flow.App, Kind: flow.Kind, IfVersion: ifVersion}, Proposal{Rules: rules, Guard: guard})
}

func (s *site) wantError(err error, words string) {
	s.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		s.Errorf("got %v, want %q", err, words)
	}
}

const oneRule = `[{"resource":"a","count":9}]`

func TestAChangeNeedsTheLatestVersionAndADifference(t *testing.T) {
	withSite(t, "", func(s *site) {
		book := s.node(0, false)
		s.limit(book, 1, 0)
		_, err := s.propose(book, 1, oneRule, Guard{})
		if conflict, is := errors.AsType[*Conflict](err); !is || conflict.Current != 2 {
			s.Errorf("a stale change gives %v", err)
		}
		if again := s.limit(book, 1, 0); again.Changed || again.Number != 2 {
			s.Errorf("the same rules give %+v", again)
		}
	})
}

func TestACanaryIsPromotedOrAborted(t *testing.T) {
	for action, want := range map[Action]float64{Promote: 9, Abort: 1} {
		withSite(t, string(action), func(s *site) {
			book := s.node(0, false)
			s.limit(book, 1, 0)
			canary, err := s.propose(book, 2, oneRule, Guard{Percent: 50, Machines: []string{"m1", "m2"}})
			s.must(err)
			first, _ := canary.For("m1")
			second, _ := canary.For("m2")
			if sum := *rule.FlowOf(first[0]).Count + *rule.FlowOf(second[0]).Count; sum != 9+1 {
				s.Errorf("the machines get %s and %s", first, second)
			}
			_, err = s.propose(book, 3, "[]", Guard{})
			s.wantError(err, "promote or abort it first")
			after, err := book.Step(s.Context(), flow, action)
			s.must(err)
			if after.Canary != nil || *rule.FlowOf(after.Rules[0]).Count != want {
				s.Errorf("got %+v", after)
			}
		})
	}
}

func TestACanaryHasSomeMachinesButNotAllAndKeepsThemAsItGrows(t *testing.T) {
	var before []string
	for _, step := range []struct{ percent, want int }{{1, 1}, {30, 2}, {60, 3}, {99, 4}} {
		got := chooseCanary(Guard{Percent: step.percent, Machines: []string{"a", "b", "c", "d", "e"}}, before)
		if len(got) != step.want || slices.ContainsFunc(before, func(m string) bool { return !slices.Contains(got, m) }) {
			t.Errorf("%d%% after %v: got %v", step.percent, before, got)
		}
		before = got
	}
}

func TestATemporaryChangeGoesBackToTheLastPermanentState(t *testing.T) {
	withSite(t, "", func(s *site) {
		book := s.node(0, false)
		s.limit(book, 1, 0)
		s.limit(book, 2, time.Hour)
		if reverts := s.limit(book, 3, time.Minute).Reverts; len(reverts) != 1 || *rule.FlowOf(reverts[0].To).Count != 1 {
			s.Errorf("got %+v", reverts)
		}
		if reverts := s.limit(book, 4, 0).Reverts; len(reverts) != 0 {
			s.Errorf("a permanent change leaves %+v", reverts)
		}
	})
}

type smallSource struct{ datasource.Source }

func (smallSource) Info() datasource.Info { return datasource.Info{Noun: "file", MaxBytes: 10} }

func (smallSource) Check(location string) error {
	if location != "good" {
		return errors.New("bad location")
	}
	return nil
}

func TestADataSourceLimitsLocationsSizesAndCanaries(t *testing.T) {
	withSite(t, "", func(s *site) {
		book := s.node(0, false)
		book.Sources = datasource.Sources{"": smallSource{}}
		configure := func(app, location string) error {
			_, err := book.Configure(s.Context(), Request{App: app}, func(to *Settings) { to.Znodes[rule.Flow] = location })
			return err
		}
		s.wantError(configure("shop", "bad"), "bad location")
		s.must(configure("shop", "good"))
		s.wantError(configure("cart", "good"), `already holds the flow rules of "shop"`)
		_, err := s.propose(book, 1, oneRule, Guard{})
		s.wantError(err, "the limit for the services' file")
		_, err = s.propose(book, 1, oneRule, Guard{Percent: 50})
		s.wantError(err, "from one file, so there can be no canary")
	})
}
