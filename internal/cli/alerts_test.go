package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
)

const exampleAlerts = `receivers:
  - name: on-call
    webhook: {url: "http://127.0.0.1:9000/hook"}
alerts:
  - name: orders-blocked
    when: app = shop and block > 0
    over: 10s
    receivers: [on-call]
`

// An alertSite is a real console on which nothing evaluates the alerts.
type alertSite struct{ *site }

func newAlertSite(t *testing.T) alertSite {
	s := &site{History: history.New(t), t: t}
	tree, err := standalone.Open("")
	s.Must(err)
	t.Cleanup(func() { clustertest.Close(t, tree) })
	book := alertbook.Book{Coordinator: tree}
	sender := notifier.New(notifier.Config{Book: book, Coordinator: tree, Documents: s.Store, Sender: receiver.NewClient(nil), Console: func() string { return s.url }})
	s.url = serve(t, console.New(console.Config{
		Gate: access.Gate{Mode: access.Never}, Coordinator: tree, Documents: s.Store, Registry: s.Registry, Query: s.Engine, Metrics: prometheus.NewRegistry(),
		Rules: rulebook.Book{Coordinator: tree, Audit: audit.Log{Coordinator: tree}}, Alerts: console.Alerts{Book: book, Notifier: sender},
	}).ServeHTTP)
	return alertSite{s}
}

func serve(t *testing.T, handler http.HandlerFunc) (url string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

// cannedAlerts is a node that gives fixed replies.
func cannedAlerts(t *testing.T, list api.AlertList, incidents api.IncidentList) alertSite {
	return alertSite{&site{t: t, url: serve(t, func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "incidents") {
			_ = printJSON(w, incidents)
		} else {
			_ = printJSON(w, list)
		}
	})}}
}

func (s alertSite) file(text string) string {
	path := filepath.Join(s.t.TempDir(), "alerts.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
	return path
}

func (s alertSite) run(line string, more ...string) result {
	args := append(append(strings.Fields(line), more...), "--url", s.url)
	var out, errors strings.Builder
	alerts := &Alerts{}
	command, err := kong.Must(alerts, kong.Writers(&out, &errors)).Parse(args)
	if err == nil {
		command.BindTo(s.t.Context(), (*context.Context)(nil))
		err = command.Run(alerts)
	}
	if err != nil {
		fmt.Fprintln(&errors, "muster:", err)
	}
	return result{s.t, args, out.String(), errors.String(), StatusOf(err)}
}

func TestAlertsAreComparedAppliedAndTakenBack(t *testing.T) {
	t.Parallel()
	s := newAlertSite(t)
	s.run("").is(OK, notWatching+"\n")
	s.run("apply", s.file(s.run("get").out)).is(OK, "No change.\n")
	example := s.file(exampleAlerts)
	s.run("diff --exit-code", example).has(Differs, "+ alert orders-blocked", "Nothing is saved yet")
	s.run("apply", example).is(OK, `
+ receiver on-call
    defaults: false
    webhook.url: (secret)
    It does not get the default alerts. To get them, give it defaults: true
+ alert orders-blocked
    when: app = shop and block > 0
    over: 10s
    receivers: [on-call]
warning: alert "orders-blocked": no app "shop" was ever collected
Saved.
`)
	s.run("diff", s.file(strings.NewReplacer("/hook", "/other", "over: 10s", "for: 1m").Replace(exampleAlerts))).
		has(OK, "~ receiver on-call\n    A secret changes.\n~ alert orders-blocked\n    for: (not set) -> 1m\n    over: 10s -> (not set)\n")
	s.run("apply", s.file("receivers: [{name: 007, slack: {url: 'http://127.0.0.1:9000/s'}}]")).has(OK, "It gets the default alerts")
	for _, get := range []string{"get", "get --json"} {
		s.run("apply --prune", s.file(s.run(get).has(OK, "(kept)").out)).is(OK, "No change.\n")
	}
	s.run("diff --exit-code", example).is(OK, "No change.\n")
	s.run("diff", s.file(s.run("get --defaults").out)).has(OK, "+ alert default-blocks, in place of the built-in one")

	s.run("apply --prune", example, s.file("# nothing\n")).has(BadUsage, "nothing is changed")
	s.run("apply --prune", example).has(OK, "- receiver 007")
	s.run("remove on-call").has(NotFound, "add --receiver")
	s.run("remove orders-blocked").has(OK, "- alert orders-blocked")
	s.run("remove on-call --receiver").has(OK, "- receiver on-call")
	s.run("get").is(OK, "alerts: []\n")
}

func TestTheNodesRefusalsOfAlertsHaveTheirLines(t *testing.T) {
	t.Parallel()
	s := newAlertSite(t)
	first := s.file("alerts: [{name: a, when: block > 0}]")
	for _, c := range [][3]string{
		{"block >", "blok >", "line 6: alert \"orders-blocked\": when: at character 16: there is no field \"blok\""},
		{"10s", "12s", "line 7: alert \"orders-blocked\": over must be a multiple"},
		{"[on-call]", "oncall", "line 8: alert \"orders-blocked\": there is no receiver \"oncall\"; did you mean"},
		{"http:", "ftp:", "line 3: receiver \"on-call\": webhook:"},
		{"orders-blocked", "a", "line 5: alert \"a\": it is given twice"},
	} {
		path := s.file(strings.Replace(exampleAlerts, c[0], c[1], 1))
		if r := s.run("apply", first, path).has(BadUsage, path+": "+c[2]); strings.Contains(r.errors, "/hook") {
			t.Errorf("the URL is in %s", r.errors)
		}
	}
	s.run("preview", s.file(strings.Replace(exampleAlerts, "block >", "blok >", 1))).has(BadUsage, "line 6: when:", "^")
	s.run("get").is(OK, "alerts: []\n")
}

func TestEveryReceiverOfAnAlertIsTested(t *testing.T) {
	s := newAlertSite(t)
	hook := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/good" {
			w.WriteHeader(http.StatusForbidden)
		}
	})
	t.Setenv("GOOD_HOOK", hook+"/good")
	s.run("apply", s.file(`receivers: [{name: bad, webhook: {url: "`+hook+`"}}, {name: 值班 1, webhook: {url: "${GOOD_HOOK}"}}]
alerts: [{name: both, when: block > 0, receivers: [bad, 值班 1]}, {name: none, when: block > 0}]`)).has(OK, "Saved")
	s.run("test", "值班 1").is(OK, "值班 1: accepted\n")
	s.run("test both").has(Failed, "bad: failed: ", "403", "值班 1: accepted")
	s.run("test none").has(NotFound, "has no receiver")
	s.run("test bot").has(NotFound, `did you mean "both"`)
}

func TestSilencesNeedATargetAnEndAndAReason(t *testing.T) {
	t.Parallel()
	s := newAlertSite(t)
	s.run("silence --for 2h -m deploy").has(BadUsage, "give --all")
	s.run("silence --all --app shop --for 2h -m deploy").has(BadUsage, "--all silences everything")
	s.run("silence --all -m deploy").has(BadUsage, "needs an end")
	s.run("silence --all --until 2h -m deploy").has(BadUsage, "give --for")
	s.run("silence --all --for 2h").has(BadUsage, "--reason")
	words := strings.Fields(s.run("silence --app shop --for 2h -m", "a\x1b[2J").has(OK, "Silenced app shop until").out)
	id := words[len(words)-1]
	s.run("list").has(OK, id, `"a\x1b[2J"`)
	s.run("unsilence", id).has(OK, "ended")
	s.run("unsilence", id).has(NotFound, id)
	for text, want := range map[string]string{"13:00": "2020-06-01T13:00:00Z", "09:00": "2020-06-02T09:00:00Z", "2020-06-05 09:00": "2020-06-05T09:00:00Z"} {
		end, err := silenceEnd(text, time.Unix(noon, 0).UTC())
		s.Must(err)
		s.want(text, timeCell(end), want)
	}
}

func TestAPreviewGivesIncidentsAndTheirCoverage(t *testing.T) {
	t.Parallel()
	s := newAlertSite(t)
	start := time.Now().Add(-time.Hour).Truncate(time.Minute).Unix()
	s.Listen(start-8*86400, start+7200)
	s.machine("shop", 1, start, start+600)
	s.Log("shop", 1, start+10, "order", calls(1200, 5, 30))
	s.run("preview", s.file(strings.Replace(exampleAlerts, "http://127.0.0.1:9000/hook", "${UNSET}", 1)+"  - {name: drift, watch: rules}")).
		has(OK, "orders-blocked: incidents: 1; messages to each receiver: at most 2", "1,200 passed, 5 blocked", "1 of 1 machine", "drift: no preview")
	s.run("apply", s.file(exampleAlerts)).has(OK, "Saved")
	s.want("incidents", decode[[]namedPreview](s.run("preview orders-blocked --json"))[0].Total, "1")
	s.Stay("shop", 2, start, start+600)
	s.run("preview orders-blocked").has(Incomplete, "MISSING")
	s.run("preview orders").has(NotFound, "no file or alert")
}

func TestAnEmptyListOfIncidentsIsNotAlwaysGoodNews(t *testing.T) {
	t.Parallel()
	list := api.AlertList{Alerts: []api.AlertEntry{{Alert: alertbook.Alert{Name: "a"}, State: api.AlertOK}}, Receivers: []api.ReceiverEntry{
		{Name: "ding", Status: notifier.Status{LastFailure: time.Unix(noon, 0), Failure: "HTTP 403", Failing: true}},
	}}
	s := cannedAlerts(t, list, api.IncidentList{Watching: true})
	s.run("--zone UTC").has(OK, "Nothing is firing.", "2020-06-01 12:00:00 +00:00, still failing: HTTP 403")
	s.run("get").is(OK, "alerts:\n  - name: a\n").has(OK, "receivers are left out")
	s = cannedAlerts(t, list, api.IncidentList{Watching: true, Blind: &api.Blindness{Cause: "the store is down", Fix: "start it"}})
	s.run("list").has(Incomplete, "What is firing is not known")
	for _, line := range []string{"list", "list --json", "history"} {
		s.run(line).has(Incomplete, "alerts are blind: the store is down", "Fix: start it")
	}
	cannedAlerts(t, list, api.IncidentList{}).run("history").has(NotFound, notWatching)
	cannedAlerts(t, api.AlertList{Alerts: []api.AlertEntry{{State: api.AlertUnknown}}}, api.IncidentList{Watching: true}).run("list").has(OK, "not evaluated yet")
}

func TestTheHistoryTellsTheEndsApart(t *testing.T) {
	t.Parallel()
	list := api.IncidentList{Watching: true, More: true}
	for _, state := range []incident.State{incident.Recovered, incident.NoData, incident.Removed} {
		list.Incidents = append(list.Incidents, api.Incident{Incident: incident.Incident{
			Key:   incident.Key{Alert: "a", App: "shop", Subject: incident.Subject{Resource: "r\n"}},
			State: state, Started: time.Unix(noon, 0), Ended: time.Unix(noon+90, 0), Missed: state == incident.Recovered,
		}})
	}
	cannedAlerts(t, api.AlertList{}, list).run("history --zone Asia/Shanghai").has(OK, "raise --limit").is(OK, `
STARTED                     LASTED  STATE                               ALERT  APP   SUBJECT  DETAIL
2020-06-01 20:00:00 +08:00  1m30s   recovered, missed: nobody was told  a      shop  "r\n"    -
2020-06-01 20:00:00 +08:00  1m30s   ended without data                  a      shop  "r\n"    -
2020-06-01 20:00:00 +08:00  1m30s   alert removed                       a      shop  "r\n"    -
`)
}
