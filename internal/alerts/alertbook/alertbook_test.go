package alertbook_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

type (
	alert  = alertbook.Alert
	change = alertbook.Change
)

type fixture struct {
	alertbook.Book
	t *testing.T
}

func newFixture(t *testing.T) fixture {
	tree, err := standalone.Open("")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { clustertest.Close(t, tree) })
	return fixture{alertbook.Book{Coordinator: tree}, t}
}

func (f fixture) as(role string) context.Context {
	grant, _ := access.ParseGrant(role)
	return access.WithCaller(f.t.Context(), access.Caller{Name: role, Grants: access.Grants{grant}})
}

func (f fixture) apply(role string, c change) alertbook.Outcome {
	f.t.Helper()
	outcome, err := f.Apply(f.as(role), c)
	if err != nil {
		f.t.Fatal(err)
	}
	return outcome
}

func (f fixture) refuses(role string, c change, text string) {
	f.t.Helper()
	before := f.summary()
	if _, err := f.Apply(f.as(role), c); err == nil || !strings.Contains(err.Error(), text) || f.summary() != before {
		f.t.Errorf("the error is %v, want one with %q and no change; there is %s", err, text, f.summary())
	}
}

func (f fixture) state() *alertbook.State {
	state, err := f.State(f.t.Context())
	if err != nil {
		f.t.Fatal(err)
	}
	return state
}

// summary lists the enabled alerts with their receivers.
func (f fixture) summary() (text string) {
	for _, c := range f.state().Conditions {
		if !c.Disabled {
			text += fmt.Sprint(c.Name, c.Receivers)
		}
	}
	return text
}

func (f fixture) entries() []audit.Entry {
	entries, err := audit.Log{Coordinator: f.Coordinator}.Waiting(f.t.Context(), audit.Filter{WithBodies: true})
	if err != nil {
		f.t.Fatal(err)
	}
	return entries
}

const secretURL = "http://127.0.0.1:9000/hook/s3cr3t"

func hook(name, url string) []receiver.Receiver {
	return []receiver.Receiver{{Name: name, Webhook: &receiver.Webhook{URL: url}}}
}

func on(app, name string, receivers ...string) alert {
	return alert{Name: name, When: "app = " + app + " and block > 0", Receivers: receivers}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, a := range map[string]alert{
		"name is missing":           {When: "block > 0"},
		"no slash":                  {Name: "a/b", When: "block > 0"},
		"Muster's own":              {Name: alertbook.BlindAlert, When: "block > 0"},
		`did you mean "collection"`: {Name: "a", Watch: "colection"},
		"neither critical":          {Name: "a", When: "block > 0", Severity: "high"},
		"at character 7":            {Name: "a", When: "block 0"},
		`did you mean "week_ratio"`: {Name: "a", When: "weekratio < 1"},
		"would always hold":         {Name: "a", When: "app = shop"},
		"leave out block":           {Name: "a", Watch: incident.Rules, When: "block > 0"},
		"no single resource":        {Name: "a", Watch: incident.App, When: "orders and block > 0"},
		"takes no over":             {Name: "a", Watch: incident.Rules, Over: "1m"},
		"only with watch expiry":    {Name: "a", When: "block > 0", Before: "5m"},
		`over: "10" is not`:         {Name: "a", When: "block > 0", Over: "10"},
		"multiple of 5s":            {Name: "a", When: "block > 0", Over: "7s"},
		"over must be from":         {Name: "a", When: "block > 0", Over: "2h"},
		"whole minutes":             {Name: "a", When: "week_ratio > 2", Over: "30s"},
		"longer than 4 KiB":         {Name: "a", When: strings.Repeat("a ", 3000)},
	} {
		if _, err := alertbook.Compile(a); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%.200v gives %v, want %q", a, err, text)
		}
	}
}

func TestAnEditorChangesOnlyTheAlertsOfTheirApp(t *testing.T) {
	f := newFixture(t)
	f.apply("admin", change{Receivers: hook("on-call", secretURL), Alerts: []alert{on("cart", "carts", "on-call")}})
	f.apply("editor:shop", change{Alerts: []alert{on("shop", "mine", "on-call")}})
	for _, when := range []string{"app = cart and block > 0", "block > 0", "app = shop and block > 0 or pass > 0", "not app = shop and block > 0", "app ~ shop and block > 0"} {
		f.refuses("editor:shop", change{Alerts: []alert{on("shop", "good"), {Name: "mine", When: when}}}, "not allowed")
	}
	f.refuses("editor:shop", change{Alerts: []alert{on("shop", "default-blocks")}}, "on all apps")
	f.refuses("editor:shop", change{Alerts: []alert{on("shop", "carts")}}, "choose another name")
	f.refuses("editor:shop", change{RemoveAlerts: []string{"carts"}}, `"carts": not found`)
	f.refuses("editor:shop", change{Alerts: []alert{on("shop", "mine", "oncall")}}, `did you mean "on-call"`)
	f.refuses("viewer", change{RemoveAlerts: []string{"carts"}}, "not allowed")
	f.refuses("editor", change{Receivers: hook("other", secretURL)}, "role admin")
	f.refuses("admin:shop", change{RemoveReceivers: []string{"on-call"}}, "role admin")
	f.refuses("admin", change{RemoveReceivers: []string{"on-call"}}, `"carts" still goes to it`)
	f.refuses("admin", change{Alerts: []alert{on("a", "twice"), on("b", "twice")}}, "given twice")
	if f.apply("editor:shop", change{Prune: true}); f.summary() != "carts[on-call]" {
		t.Errorf("pruning leaves %s", f.summary())
	}
}

func TestWhichReceiversGetTheDefaults(t *testing.T) {
	f := newFixture(t)
	f.apply("admin", change{Receivers: hook("named", secretURL), Alerts: []alert{on("shop", "a", "named")}})
	f.apply("admin", change{Receivers: hook("named", secretURL)})
	if f.summary() != "a[named]" {
		t.Errorf("there is %s", f.summary())
	}
	f.apply("admin", change{Receivers: hook("alone", secretURL)})
	f.apply("editor:shop", change{Alerts: []alert{on("shop", "a", "alone")}})
	f.apply("editor", change{Alerts: []alert{{Name: "default-blocks", When: "block > 100"}, {Name: "default-rules", Watch: incident.Rules, Disabled: true}}})
	if want := "a[alone]default-blocks[alone]default-failures[alone]default-collection[alone]"; f.summary() != want {
		t.Errorf("there is %s, want %s", f.summary(), want)
	}
	f.refuses("admin", change{RemoveAlerts: []string{"default-failures"}}, "save it as disabled")
}

func TestASecretIsKeptAndIsInNoOutcomeOrAuditEntry(t *testing.T) {
	f := newFixture(t)
	outcomes := []alertbook.Outcome{f.apply("admin", change{Receivers: hook("on-call", "http://127.0.0.1:1/s3cr3t")}), f.apply("admin", change{Receivers: hook("on-call", secretURL)})}
	again := f.apply("admin", change{Receivers: []receiver.Receiver{*outcomes[1].Receivers[0].After}})
	if r, _ := f.state().Receiver("on-call"); r.Webhook.URL != secretURL || len(again.Receivers) > 0 || !outcomes[1].Receivers[0].NewSecret {
		t.Errorf("the URL is %s after %+v and %+v", r.Webhook.URL, outcomes[1], again)
	}
	f.refuses("admin", change{Receivers: hook("new", receiver.Kept)}, `receiver "new"`)
	shown, _ := json.Marshal(outcomes)
	logged, _ := json.Marshal(f.entries())
	if text := string(shown) + string(logged); strings.Contains(text, "s3cr3t") || strings.Contains(text, "127.0.0.1") || !strings.Contains(text, "receivers.change_secret") {
		t.Errorf("this is shown: %s", text)
	}
}

func TestNobodyOverwritesWhatTheyHaveNotSeen(t *testing.T) {
	f := newFixture(t)
	first := on("shop", "a")
	f.apply("admin", change{Alerts: []alert{first}, IfAlerts: map[string]string{"a": ""}})
	f.refuses("admin", change{Alerts: []alert{first}, IfAlerts: map[string]string{"a": ""}}, "exists already")
	f.apply("admin", change{Alerts: []alert{on("cart", "a")}, IfAlerts: map[string]string{"a": alertbook.Tag(first)}})
	f.refuses("admin", change{RemoveAlerts: []string{"a"}, IfAlerts: map[string]string{"a": alertbook.Tag(first)}}, "someone else has changed it")
	var editors sync.WaitGroup
	for i := range 8 {
		editors.Go(func() { _, _ = f.Apply(f.as("admin"), change{Alerts: []alert{on("shop", fmt.Sprint(i))}}) })
	}
	editors.Wait()
	f.apply("admin", change{Prune: true, DryRun: true})
	if alerts, entries := len(f.state().Conditions), len(f.entries()); alerts != 9 || entries != 10 {
		t.Errorf("there are %d alerts and %d audit entries", alerts, entries)
	}
}

func TestThousandsOfAlertsAreOneChangeAndMoreAreRefused(t *testing.T) {
	f := newFixture(t)
	var many []alert
	for i := range 2000 {
		many = append(many, on(fmt.Sprint("app-", i/200), fmt.Sprint("alert-", i)))
	}
	f.apply("admin", change{Alerts: many})
	_, err := f.Apply(f.as("admin"), change{Alerts: []alert{on("app-0", "one-more")}})
	if entries := f.entries(); err == nil || !strings.Contains(err.Error(), "200 for one app") || len(entries) != 1 || entries[0].Action != "alerts.apply" {
		t.Errorf("one more gives %v, and there are %d audit entries", err, len(entries))
	}
}

func TestSilences(t *testing.T) {
	f := newFixture(t)
	f.apply("admin", change{Alerts: []alert{on("shop", "orders"), on("cart", "carts")}})
	soon := time.Now().Add(time.Hour)
	for text, target := range map[string]alertbook.Target{
		"on all apps": {}, `on app "cart"`: {App: "cart"}, `"carts": not found`: {Alert: "carts"}, `did you mean "orders"`: {Alert: "order"}, "only about app": {Alert: "orders", App: "x"},
	} {
		if _, err := f.Silence(f.as("editor:shop"), target, soon, "why"); err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("%+v gives %v, want %q", target, err, text)
		}
	}
	_, noReason := f.Silence(f.as("admin"), alertbook.Target{}, soon, " ")
	_, past := f.Silence(f.as("admin"), alertbook.Target{}, time.Now(), "why")
	s, err := f.Silence(f.as("editor:shop"), alertbook.Target{Alert: "orders", Resource: "buy"}, soon, "why")
	if err != nil || noReason == nil || past == nil || s.App != "shop" || s.Author != "editor:shop" {
		t.Fatalf("the silence is %+v (%v, %v, %v)", s, err, noReason, past)
	}
	covered := func(resource string) bool {
		_, is := f.state().SilenceOf(incident.Incident{Key: incident.Key{Alert: "orders", App: "shop", Subject: incident.Subject{Resource: resource}}}, time.Now())
		return is
	}
	if !covered("buy") || covered("pay") || !errors.Is(f.EndSilence(f.as("editor:cart"), s.ID, ""), access.ErrNotFound) {
		t.Error("it covers the wrong incidents, or another app's editor can tell that it exists")
	}
	if err := f.EndSilence(f.as("editor:shop"), s.ID, "done"); err != nil || covered("buy") || !slices.ContainsFunc(f.entries(), func(e audit.Entry) bool { return e.Action == "silences.end" }) {
		t.Errorf("ending it gives %v", err)
	}
}
