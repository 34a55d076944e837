package ruleedit

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
)

func flowRules(t *testing.T, text string) []rule.Rule {
	t.Helper()
	rules, err := rule.ReadReply(rule.Flow, []byte("["+text+"]"))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func limits(rules []rule.Rule) (all []string) {
	for _, r := range rules {
		all = append(all, fmt.Sprint(rule.FlowOf(r).Resource, "=", *rule.FlowOf(r).Count))
	}
	return all
}

const a1, a2, b1 = `{"resource":"a","count":1}`, `{"resource":"a","count":2}`, `{"resource":"b","count":1}`

func TestAnIDFitsJavaScriptAndNamesOnePlace(t *testing.T) {
	place := Place{"shop", fakefleet.Target(1).Address()}
	for _, slot := range []int64{0, 12345, slotMask} {
		id := place.id(slot)
		if got, possible := place.slot(id); got != slot || !possible || id >= 1<<53 || !mayBelongTo("shop", id) || mayBelongTo("cart", id) {
			t.Errorf("slot %d has the id %d, which gives %d, %t", slot, id, got, possible)
		}
		if _, possible := (Place{App: "shop"}).slot(id); possible {
			t.Errorf("a machine's id %d also names a rule of the whole app", id)
		}
	}
}

func TestSlotsAreDistinctAndIndependentOfOrder(t *testing.T) {
	forward, backward := slots(rule.Flow, flowRules(t, a1+","+a2+","+b1)), slots(rule.Flow, flowRules(t, b1+","+a2+","+a1))
	slices.Reverse(backward)
	if !slices.Equal(forward, backward) || forward[0] == forward[1] {
		t.Errorf("got %v and %v", forward, backward)
	}
}

func TestAChangeTouchesOnlyItsRule(t *testing.T) {
	one, two := flowRules(t, a1)[0], flowRules(t, a2)[0]
	for name, test := range map[string]struct {
		held   string
		change change
		want   string
	}{
		"add":                    {b1, change{after: one}, "[b=1 a=1]"},
		"add what is there":      {a1, change{after: one}, "[a=1]"},
		"replace":                {a1 + "," + b1, change{before: one, after: two}, "[a=2 b=1]"},
		"replace what is absent": {b1, change{before: one, after: two}, "[b=1 a=2]"},
		"remove one of two":      {a1 + "," + a2, change{before: two}, "[a=1]"},
		"remove what is absent":  {b1, change{before: one}, "[b=1]"},
	} {
		if got := fmt.Sprint(limits(test.change.applyTo(rule.Flow, flowRules(t, test.held)))); got != test.want {
			t.Errorf("%s: got %s, want %s", name, got, test.want)
		}
	}
}

func TestRulesThatAreNotAdoptedAreEditedOnEachMachine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		if err != nil {
			t.Fatal(err)
		}
		defer clustertest.Close(t, tree)
		held := b1
		machines := fakefleet.New(func(command sentinel.Command) ([]byte, error) {
			if command.Write {
				held = strings.Trim(command.Parameters.Get("data"), "[]")
			}
			return []byte("[" + held + "]"), nil
		}, fakefleet.Down)
		editor := New(rulebook.Book{Coordinator: tree, Audit: audit.Log{Coordinator: tree}}, &publish.Fleet{Fleet: machines.Fleet}, "n")
		ctx := access.WithCaller(t.Context(), access.Anyone())
		want := func(err error, words, rules string) {
			t.Helper()
			if got := fmt.Sprint(limits(flowRules(t, held))); got != rules || !strings.Contains(fmt.Sprint(err), words) {
				t.Errorf("got %s (%v), want %s (%s)", got, err, rules, words)
			}
		}
		remove := func(Entry) (rule.Rule, error) { return nil, nil }

		added, err := editor.Add(ctx, rule.Flow, Place{"shop", fakefleet.Target(1).Address()}, flowRules(t, a1)[0])
		want(err, "<nil>", "[b=1 a=1]")
		_, err = editor.Change(t.Context(), rule.Flow, added.ID, false, remove)
		want(err, "needs the role editor", "[b=1 a=1]")
		_, err = editor.Change(ctx, rule.Flow, added.ID, false, remove)
		want(err, "<nil>", "[b=1]")
		_, err = editor.Change(ctx, rule.Flow, added.ID, false, remove)
		want(err, ErrNoRule.Error(), "[b=1]")
		_, err = editor.Add(ctx, rule.Flow, Place{App: "shop"}, flowRules(t, a2)[0])
		want(err, "1 of 2 machines did not take the change", "[b=1 a=2]")
	})
}
