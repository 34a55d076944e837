package notifier_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/memnet"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/store"
)

const servicesAt = "http://127.0.0.9:80/"

// A world is notifiers and fake services on a network in memory. The test stands in for the evaluator.
type world struct {
	t       *testing.T
	ctx     context.Context
	network memnet.Network
	mux     *http.ServeMux
	tree    *standalone.Coordinator
	session cluster.Session
	store   *memstore.Store
	book    alertbook.Book
	hook    robots.Webhook
	paused  atomic.Bool
	running sync.WaitGroup
}

func inWorld(t *testing.T, test func(*world)) {
	synctest.Test(t, func(t *testing.T) {
		w := &world{t: t, ctx: access.WithCaller(t.Context(), access.Anyone()), mux: http.NewServeMux(), store: memstore.New()}
		var err error
		w.tree, err = standalone.Open("")
		w.must(err)
		t.Cleanup(func() { w.running.Wait(); clustertest.Close(t, w.tree) })
		w.session, err = w.tree.Session(w.ctx)
		w.must(err)
		w.book.Coordinator = w.tree
		listener, err := w.network.Host(netip.MustParseAddr("127.0.0.9")).Listen(w.ctx, "tcp", "127.0.0.9:80")
		w.must(err)
		server := &http.Server{Handler: w.mux}
		w.running.Go(func() { _ = server.Serve(listener) })
		w.running.Go(func() {
			for w.noteEvaluated(); sleep.For(w.ctx, 10*time.Second); {
				w.noteEvaluated()
			}
			_ = server.Close()
		})
		w.mux.Handle("/hook", &w.hook)
		test(w)
	})
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

// noteEvaluated stores the progress of all buckets, unless the job is paused or the store is down.
func (w *world) noteEvaluated() {
	ids := make([]string, 16)
	for i := range ids {
		ids[i] = fmt.Sprint("bucket:", i)
	}
	documents, err := w.store.Get(w.ctx, "alert_progress", ids)
	for i := range documents {
		documents[i].Group, documents[i].Body = "buckets", fmt.Appendf(nil, `{"evaluated":%q}`, time.Now().Format(time.RFC3339))
	}
	if err == nil && !w.paused.Load() {
		_, _ = w.store.Swap(w.ctx, "alert_progress", documents)
	}
}

func (w *world) startNode(name string) (n *notifier.Notifier, stop func()) {
	n = notifier.New(notifier.Config{
		Book: w.book, Coordinator: w.tree, Documents: w.store, Node: name, Console: func() string { return "http://127.0.0.1:8080" },
		Sender: receiver.NewClient(w.network.Host(netip.MustParseAddr("127.0.0.1")).DialContext),
	})
	ctx, cancel := context.WithCancel(w.ctx)
	ended := make(chan struct{})
	w.running.Go(func() { defer close(ended); n.Run(ctx) })
	return n, func() { cancel(); <-ended }
}

func (w *world) addReceivers(receivers ...receiver.Receiver) {
	w.t.Helper()
	_, err := w.book.Apply(w.ctx, alertbook.Change{Receivers: receivers})
	w.must(err)
}

var hook = receiver.Receiver{Name: "hook", Webhook: &receiver.Webhook{URL: servicesAt + "hook"}}

func (w *world) change(app string, change func([]incident.Incident) []incident.Incident) {
	_, err := incident.Update(w.ctx, w.session, app, change)
	w.must(err)
}

func (w *world) fire(app, resource string) {
	key := incident.Key{Alert: "default-blocks", App: app, Subject: incident.Subject{Resource: resource}}
	w.change(app, func(all []incident.Incident) []incident.Incident {
		return append(all, incident.Incident{ID: key.IDAt(time.Now()), Key: key, Watch: incident.Resources, Severity: incident.Warning, State: incident.Firing, Started: time.Now()})
	})
}

func (w *world) end(app, resource string, state incident.State) {
	w.change(app, func(all []incident.Incident) []incident.Incident {
		at := slices.IndexFunc(all, func(i incident.Incident) bool { return i.Open() && i.Resource == resource })
		all[at].State, all[at].Ended = state, time.Now()
		return all
	})
}

// wantTold waits, and compares all that the webhook has taken: a line for each call.
func (w *world) wantTold(after time.Duration, want ...string) {
	w.t.Helper()
	time.Sleep(after)
	var got []string
	for _, p := range w.hook.Taken() {
		var alerts []string
		for _, a := range p.Alerts {
			alerts = append(alerts, strings.TrimSpace(a.Labels["app"]+" "+a.Labels["resource"]+" "+a.Annotations["state"]))
		}
		got = append(got, strings.Join(alerts, ", "))
	}
	if !slices.Equal(got, want) {
		w.t.Fatalf("the webhook was told %q, want %q", got, want)
	}
}

func (w *world) wantCurrentAndHistory(current, ended int) {
	w.t.Helper()
	all, err := incident.Current(w.ctx, w.session, func(string) bool { return true })
	w.must(err)
	history, _, err := incident.History(w.ctx, w.store, incident.Filter{To: time.Now()}, 1000)
	if w.must(err); len(all) != current || len(history) != ended {
		w.t.Fatalf("%d incidents are current and %d in the history, want %d and %d", len(all), len(history), current, ended)
	}
}

func TestEachStartAndEndIsToldOnceThroughChangesOfLeader(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addReceivers(hook)
		_, stop := w.startNode("first")
		time.Sleep(time.Second)
		w.startNode("second")
		w.fire("shop", "buy")
		w.wantTold(time.Millisecond, "shop buy firing")
		stop()
		w.wantTold(time.Minute, "shop buy firing")
		w.fire("shop", "pay")
		time.Sleep(time.Second)
		w.end("shop", "buy", incident.NoData)
		w.wantTold(time.Minute, "shop buy firing", "shop pay firing, shop buy firing", "shop buy no_data, shop pay firing")
		w.wantCurrentAndHistory(1, 1)
	})
}

func TestAReceiverThatWasDownIsToldWhatItMissedAndHoldsUpNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		slack := robots.Slack()
		w.mux.Handle("/slack", slack)
		w.addReceivers(hook, receiver.Receiver{Name: "slack", Slack: &receiver.Slack{URL: servicesAt + "slack"}})
		n, _ := w.startNode("only")
		w.hook.SetFailing(true)
		w.fire("brief", "a")
		w.fire("shop", "buy")
		time.Sleep(10 * time.Second)
		w.end("brief", "a", incident.Recovered)
		time.Sleep(5 * time.Minute)
		statuses, err := n.Statuses(w.ctx)
		if s := statuses["hook"]; err != nil || !s.Failing || !strings.Contains(s.Failure, "503") || statuses["slack"].Failing || len(slack.Taken()) != 3 || w.hook.Refused() > 30 {
			t.Fatalf("after %d attempts, and %d messages to the other, the statuses are %+v (%v)", w.hook.Refused(), len(slack.Taken()), statuses, err)
		}
		w.wantCurrentAndHistory(2, 1)
		w.hook.SetFailing(false)
		time.Sleep(20 * time.Second)
		if statuses, _ := n.Statuses(w.ctx); len(w.hook.Taken()) != 2 || statuses["hook"].Failing || statuses["hook"].Failure == "" {
			t.Errorf("it has taken %+v, and the statuses are %+v", w.hook.Taken(), statuses)
		}
		w.wantCurrentAndHistory(1, 1)
	})
}

func TestASilenceStopsNewsButNotTheEndOfWhatWasTold(t *testing.T) {
	inWorld(t, func(w *world) {
		w.addReceivers(hook)
		w.startNode("only")
		w.fire("shop", "told")
		time.Sleep(time.Second)
		_, err := w.book.Silence(w.ctx, alertbook.Target{App: "shop"}, time.Now().Add(time.Minute), "a load test")
		w.must(err)
		time.Sleep(time.Second)
		w.fire("shop", "brief")
		w.fire("shop", "lasting")
		w.fire("cart", "other")
		time.Sleep(time.Second)
		w.end("shop", "brief", incident.Recovered)
		w.end("shop", "told", incident.Recovered)
		w.wantTold(50*time.Second, "shop told firing", "cart other firing", "shop told recovered")
		w.wantTold(time.Minute, "shop told firing", "cart other firing", "shop told recovered", "shop lasting firing")
	})
}

func TestFiveHundredAppsStayWithinARobotsRateOnAllNodes(t *testing.T) {
	inWorld(t, func(w *world) {
		wecom := robots.WeCom()
		w.mux.Handle("/wecom", wecom)
		// Two receivers share the robot, and so do the tests from another node.
		w.addReceivers(
			receiver.Receiver{Name: "en", WeCom: &receiver.WeCom{URL: servicesAt + "wecom"}},
			receiver.Receiver{Name: "zh", Language: "zh", WeCom: &receiver.WeCom{URL: servicesAt + "wecom"}},
		)
		_, stop := w.startNode("first")
		time.Sleep(time.Second)
		second, _ := w.startNode("second")
		apps := make([]string, 500)
		for i := range apps {
			apps[i] = fmt.Sprintf("order-service-%03d", i)
			w.fire(apps[i], "buy")
		}
		for turn := range 30 {
			if err := second.Test(w.ctx, "en"); err != nil && !errors.Is(err, notifier.ErrTooSoon) {
				t.Fatal(err)
			}
			if turn == 3 {
				stop()
			}
		}
		time.Sleep(2 * time.Minute)
		var all strings.Builder
		for _, m := range wecom.Taken() {
			all.WriteString(m.Text)
		}
		for _, app := range apps {
			if count := strings.Count(all.String(), app); count < 2 {
				t.Fatalf("%s is named %d times in %d messages", app, count, len(wecom.Taken()))
			}
		}
		if refused := wecom.Refused(); len(refused) > 0 || len(wecom.Taken()) > 50 {
			t.Errorf("it took %d messages, and refused %v", len(wecom.Taken()), refused)
		}
	})
}

func TestAMessageThatIsRefusedForANameIsSentWithoutIt(t *testing.T) {
	inWorld(t, func(w *world) {
		dingtalk := robots.DingTalk("")
		dingtalk.Ban("bad.example")
		w.mux.Handle("/ding", dingtalk)
		w.addReceivers(receiver.Receiver{Name: "ding", DingTalk: &receiver.DingTalk{URL: servicesAt + "ding"}})
		w.startNode("only")
		w.fire("shop", "GET:/go/bad.example")
		time.Sleep(10 * time.Second)
		if taken := dingtalk.Taken(); len(taken) != 1 || !strings.Contains(taken[0].Text, "shop") || len(dingtalk.Refused()) != 1 {
			t.Errorf("it took %v, and refused %v", taken, dingtalk.Refused())
		}
	})
}

func TestAlertmanagerIsToldAgainWhileAnIncidentLasts(t *testing.T) {
	inWorld(t, func(w *world) {
		var open, ended atomic.Int64
		w.mux.HandleFunc("/api/v2/alerts", func(_ http.ResponseWriter, r *http.Request) {
			var alerts []struct{ EndsAt time.Time }
			if json.NewDecoder(r.Body).Decode(&alerts) == nil && alerts[0].EndsAt.After(time.Now()) {
				open.Add(1)
			} else {
				ended.Add(1)
			}
		})
		w.addReceivers(receiver.Receiver{Name: "am", Alertmanager: &receiver.Alertmanager{URL: servicesAt}})
		w.startNode("only")
		time.Sleep(time.Second)
		w.fire("shop", "buy")
		time.Sleep(270 * time.Second)
		w.end("shop", "buy", incident.Recovered)
		if time.Sleep(5 * time.Minute); open.Load() != 5 || ended.Load() != 1 {
			t.Errorf("it was told %d times that it fires, and %d times that it has ended", open.Load(), ended.Load())
		}
	})
}

func TestBlindnessIsToldAndStopsTheHeartbeat(t *testing.T) {
	for cause, blind := range map[string]func(*world, bool){
		"the job alerts is paused": func(w *world, on bool) { w.paused.Store(on) },
		"the store cannot be read": func(w *world, on bool) {
			if w.store.SetFault(nil); on {
				w.store.SetFault(func(string, store.Collection) error { return errors.New("it is down") })
			}
		},
	} {
		t.Run(cause, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var beats atomic.Int64
				w.mux.HandleFunc("/beat", func(http.ResponseWriter, *http.Request) { beats.Add(1) })
				w.addReceivers(hook, receiver.Receiver{Name: "watcher", Heartbeat: &receiver.Heartbeat{URL: servicesAt + "beat", Every: "10s"}})
				w.startNode("only")
				time.Sleep(62 * time.Second)
				blind(w, true)
				w.wantTold(30 * time.Second)
				w.wantTold(30*time.Second, "firing")
				before := beats.Load()
				if w.wantTold(5*time.Minute, "firing"); before < 8 || beats.Load() != before || !strings.Contains(fmt.Sprint(w.hook.Taken()), cause) {
					t.Errorf("there were %d heartbeats and then %d, and the webhook has %+v", before, beats.Load(), w.hook.Taken())
				}
				blind(w, false)
				if w.wantTold(30*time.Second, "firing", "recovered"); beats.Load() == before {
					t.Error("the heartbeats have not begun again")
				}
			})
		})
	}
}
