package preflight

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/machines/calltree"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/fakefleet"
)

func knows(resources ...string) fakefleet.Machine {
	calls := []calltree.Call{{ID: "root", Resource: "machine-root"}, {ID: "web", ParentID: "root", Resource: "sentinel_spring_web_context"}}
	for _, name := range resources {
		calls = append(calls, calltree.Call{ID: name, ParentID: "web", Resource: name})
	}
	reply, _ := json.Marshal(calls)
	return fakefleet.Replies(map[string]string{"jsonTree": string(reply)})
}

func flow(t *testing.T, fields string) []rule.Rule {
	t.Helper()
	rules, err := rule.ReadReply(rule.Flow, []byte(`[{"id":7,"count":1,`+fields+`}]`))
	if err != nil {
		t.Fatal(err)
	}
	return rules
}

func TestANameThatNoMachineKnowsIsFlaggedWithTheNearOne(t *testing.T) {
	c := &Checker{Fleet: fakefleet.New(knows("/orders", "/orders/{id}", "/{a}/{b}", "/re/{v:a|b}"), knows("GET:/books", "POST:/books", "查询订单")).Fleet}
	for fields, want := range map[string]string{
		`"resource":"/orders"`:                                         "",
		`"resource":"查询订单"`:                                            "",
		`"resource":"/re/{v:a|b}"`:                                     "",
		`"resource":"/ord.*","regex":true`:                             "",
		`"resource":"(?=java only)","regex":true`:                      "",
		`"resource":"/orders","strategy":1,"refResource":"GET:/books"`: "",
		`"resource":"POST:/orders"`:                                    "7 resource unknown-resource /orders",
		`"resource":"/orders/7"`:                                       "7 resource unknown-resource /orders/{id}",
		`"resource":"/re/{v:a_b}"`:                                     "7 resource unknown-resource /re/{v:a|b}",
		`"resource":"post:/books/"`:                                    "7 resource unknown-resource POST:/books",
		`"resource":"GET:/bokos"`:                                      "7 resource unknown-resource GET:/books",
		`"resource":"payments"`:                                        "7 resource unknown-resource ",
		`"resource":"orders","regex":true`:                             "7 resource unknown-resource ",
		`"resource":"/orders","strategy":1,"refResource":"/order"`:     "7 refResource unknown-resource /orders",
		`"resource":"/orders","strategy":2,"refResource":"GET:/books"`: "7 refResource unknown-entrance ",
	} {
		var got string
		for _, w := range c.UnknownNames(t.Context(), "shop", rule.Flow, flow(t, fields)) {
			got += fmt.Sprint(w.ID, " ", w.Field, " ", w.Code, " ", w.Suggestion)
			if !strings.HasPrefix(w.Message, "no machine knows") || !strings.Contains(w.Message, w.Suggestion) {
				t.Errorf("%s: the message is %q", fields, w.Message)
			}
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", fields, got, want)
		}
	}
}

func TestTheRealNameIsTheOneThatAMachineUses(t *testing.T) {
	c := &Checker{Fleet: fakefleet.New(knows("a|b", "c|d", "c_d")).Fleet}
	for logged, want := range map[string]string{"a_b": "a|b", "c_d": "c_d", "e_f": "e_f"} {
		if got := c.RealName(t.Context(), "shop", logged); got != want {
			t.Errorf("%s: got %s, want %s", logged, got, want)
		}
	}
}

func TestNothingIsClaimedOfMachinesThatWereNotRead(t *testing.T) {
	rules := flow(t, `"resource":"a"`)
	if got := (&Checker{Fleet: fakefleet.New(fakefleet.Down, fakefleet.Replies(nil)).Fleet}).UnknownNames(t.Context(), "shop", rule.Flow, rules); got != nil {
		t.Errorf("got %v", got)
	}
	got := (&Checker{Fleet: fakefleet.New(fakefleet.Down, knows()).Fleet}).UnknownNames(t.Context(), "shop", rule.Flow, rules)
	if len(got) != 1 || !strings.Contains(got[0].Message, "1 of 2 were read") {
		t.Errorf("got %v", got)
	}
}

func TestMachinesAreAskedSeldomAndOnlyUntilTheNameIsFound(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var asked atomic.Int64
		machines := make([]fakefleet.Machine, 200)
		for i := range machines {
			machines[i] = func(command sentinel.Command) ([]byte, error) {
				asked.Add(1)
				time.Sleep(time.Millisecond)
				return knows("a")(command)
			}
		}
		c := &Checker{Fleet: fakefleet.New(machines...).Fleet}
		ask := func(resource string, atMost int64, warnings int) {
			t.Helper()
			got := c.UnknownNames(t.Context(), "shop", rule.Flow, flow(t, `"resource":"`+resource+`"`))
			if calls := asked.Swap(0); calls > atMost || calls == 0 && atMost > 0 || len(got) != warnings {
				t.Errorf("%s: got %v after %d calls", resource, got, calls)
			}
		}
		ask("a", 2*askedAtOnce, 0)
		ask("a", 0, 0)
		ask("b", maxAsked, 1)
		ask("c", 0, 1)
		time.Sleep(namesTTL)
		ask("a", 2*askedAtOnce, 0)
	})
}
