package rulebook

import (
	"encoding/json"
	"errors"
	"fmt"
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
		_, err := s.propose(book, 4, oneRule, Guard{})
		s.wantError(err, "stays or ends")
		if outcome, err := s.propose(book, 4, oneRule, Guard{Existing: Ends}); err != nil || len(outcome.Reverts) != 0 {
			s.Errorf("a permanent change leaves %+v (%v)", outcome.Reverts, err)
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

func TestTwoChangesOfOneRuleClashWhateverTheirFields(t *testing.T) {
	const group, breaker = `{"id":1,"apiName":"g","predicateItems":[{"pattern":"/a"}%s]}`, `{"id":1,"resource":"a","timeWindow":5,%s}`
	for name, test := range map[string]struct {
		kind                rule.Kind
		base, theirs, yours string
	}{
		"each adds a path":         {rule.API, fmt.Sprintf(group, ""), fmt.Sprintf(group, `,{"pattern":"/b"}`), fmt.Sprintf(group, `,{"pattern":"/c"}`)},
		"a ratio and a grade":      {rule.Degrade, fmt.Sprintf(breaker, `"grade":1,"count":0.5`), fmt.Sprintf(breaker, `"grade":0,"count":200`), fmt.Sprintf(breaker, `"grade":1,"count":0.8`)},
		"both add a limit":         {rule.Flow, "", `{"id":1,"resource":"a","count":1}`, `{"resource":"a","count":2}`},
		"they remove what you set": {rule.Flow, `{"id":1,"resource":"a","count":1}`, "", `{"resource":"a","count":2}`},
	} {
		read := func(text string) []rule.Rule {
			rules, err := rule.ReadReply(test.kind, []byte("["+text+"]"))
			if err != nil {
				t.Fatal(name, err)
			}
			return rules
		}
		if m := merge(test.kind, read(test.base), read(test.theirs), read(test.yours), 1); len(m.clashes) != 1 || len(rule.Diff(test.kind, read(test.theirs), m.rules)) > 0 {
			t.Errorf("%s: got %+v", name, m)
		}
	}
}

func TestACanaryGoesOnlyToTheMachinesThatWereShown(t *testing.T) {
	withSite(t, "", func(s *site) {
		book := s.node(0, false)
		_, err := s.propose(book, 1, oneRule, Guard{Percent: 50, Machines: []string{"m1", "m2"}, Shown: []string{"gone"}})
		s.wantError(err, "others than you saw")
	})
}

func TestSettingsThatChangedAfterTheyWereReadAreNotOverwritten(t *testing.T) {
	for _, older := range []bool{false, true} {
		withSite(t, fmt.Sprint("with an older node ", older), func(s *site) {
			book := Book{Coordinator: s.tree, HasOlderNodes: func() bool { return older }}
			set := func(seen *Settings, drift DriftPolicy) (Settings, error) {
				return book.Configure(s.Context(), Request{App: "shop", IfSettings: seen}, func(to *Settings) { to.Drift = drift })
			}
			first := &Settings{Drift: Repair}
			_, err := set(first, Leave)
			s.must(err)
			second, err := set(first, Leave) // a repeat
			s.must(err)
			_, err = set(first, Repair)
			s.wantError(err, "were changed after you read them")
			third, err := set(&second, Repair)
			s.must(err)
			if older {
				if third.SettingsVersion != 0 {
					s.Errorf("an older node would erase the version %d", third.SettingsVersion)
				}
				return
			}
			_, err = set(first, Leave) // a late repeat
			s.wantError(err, "were changed after you read them")
		})
	}
}

func TestAStoredRuleThatIsNowRefusedBlocksNoEditOfAnother(t *testing.T) {
	withSite(t, "", func(s *site) {
		book, cart := s.node(0, false), Request{App: "cart", Kind: rule.Flow, IfVersion: AnyVersion}
		// A Java service writes 1.0 where a browser sends 1 back.
		held, err := rule.ReadReply(rule.Flow, []byte(`[{"resource":"old","count":-1.0,"extra":{"b":1.0,"a":2}}]`))
		s.must(err)
		_, err = book.Adopt(s.Context(), cart, held)
		s.must(err)
		change := func(p Proposal, others string) error {
			s.must(json.Unmarshal([]byte(`[{"resource":"old","count":-1,"extra":{"a":2,"b":1}},`+others+"]"), &p.Rules))
			_, err := book.Change(s.Context(), cart, p)
			return err
		}
		s.must(change(Proposal{Guard: Guard{Percent: 50, Machines: fourMachines}}, `{"resource":"a","count":1}`))
		s.must(change(Proposal{Base: 1, OutsideCanary: true}, `{"resource":"b","count":1}`))
		s.wantError(change(Proposal{Base: 1, OutsideCanary: true}, `{"resource":"new","count":-1}`), "rule 2")
	})
}

func TestRulesThatClashAreRefusedHoweverTheyMeet(t *testing.T) {
	const shared = `{"resource":%q,"count":1,"clusterMode":true,"clusterConfig":{"flowId":7}}`
	a, b := fmt.Sprintf(shared, "a"), fmt.Sprintf(shared, "b")
	withSite(t, "", func(s *site) {
		book := s.node(0, false)
		change := func(p Proposal, rules ...string) error {
			s.must(json.Unmarshal([]byte("["+strings.Join(rules, ",")+"]"), &p.Rules))
			_, err := book.Change(s.Context(), flow, p)
			return err
		}
		s.must(change(Proposal{}, a))
		s.wantError(change(Proposal{}, a, a), "rule 2")
		s.wantError(change(Proposal{Base: 1}, b), "in the merged list")

		authority := Request{App: flow.App, Kind: rule.Authority, IfVersion: AnyVersion}
		admit := func(p Proposal, list string) error {
			s.must(json.Unmarshal([]byte(list), &p.Rules))
			_, err := book.Change(s.Context(), authority, p)
			return err
		}
		_, err := book.Adopt(s.Context(), authority, nil)
		s.must(err)
		s.must(admit(Proposal{}, `[{"resource":"a","limitApp":"web"},{"resource":"b","limitApp":"web"}]`))
		s.must(admit(Proposal{Guard: Guard{Percent: 50, Machines: fourMachines}}, `[{"resource":"b","limitApp":"web"}]`))
		s.wantError(admit(Proposal{OutsideCanary: true}, `[{"id":2,"resource":"a","limitApp":"app"}]`), "outside the canary")
	})
}

func TestARollbackToAPermanentRuleAsksAboutTheExpiryThatItHasNow(t *testing.T) {
	withSite(t, "", func(s *site) {
		book := s.node(0, false)
		permanent := s.limit(book, 2, 0).Number
		s.limit(book, 5, 0)
		s.limit(book, 2, time.Hour)
		_, err := book.Rollback(s.Context(), flow, permanent, Guard{})
		s.wantError(err, "stays or ends")
		if outcome, err := book.Rollback(s.Context(), flow, permanent, Guard{Existing: Ends}); err != nil || len(outcome.Reverts) != 0 {
			s.Errorf("the rule is still to go back: %+v (%v)", outcome.Reverts, err)
		}
	})
}
