package receiver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/testbed/memnet"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
)

const (
	console    = "http://muster.test"
	robotURL   = "http://127.0.0.1:9000/hushpath?access_token=hushtoken"
	routingKey = "hush5678901234567890123456789012"
)

// serve returns a client on a network in memory, where the handler answers robotURL. It needs a synctest bubble.
func serve(t *testing.T, handler http.Handler) *Client {
	host := new(memnet.Network).Host(netip.MustParseAddr("127.0.0.1"))
	listener, err := host.Listen(t.Context(), "tcp", "127.0.0.1:9000")
	if err != nil {
		t.Fatal(err)
	}
	server := &http.Server{Handler: handler}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return NewClient(host.DialContext)
}

func in(state incident.State, app, resource string) incident.Incident {
	i := incident.Incident{
		ID: app + resource, Key: incident.Key{Alert: "blocked", App: app, Subject: incident.Subject{Resource: resource}},
		Watch: incident.Resources, Severity: incident.Warning, State: state, Started: time.Now().Add(-time.Hour).Truncate(time.Second),
		Facts: incident.Facts{Traffic: &incident.Traffic{Block: 12}},
	}
	if !i.Open() {
		i.Ended = time.Now().Add(-time.Second)
	}
	return i
}

func news(incidents ...incident.Incident) Batch {
	return Batch{Console: console, Groups: []Group{{App: incidents[0].App, News: incidents}}}
}

func send(t *testing.T, c *Client, r Receiver, batch Batch) int {
	t.Helper()
	groups, failure := c.Send(t.Context(), r, batch)
	if failure != nil {
		t.Fatal(failure)
	}
	return groups
}

// onEachChat runs the test with a function that sends at the receiver's pace, and returns what the robot took.
func onEachChat(t *testing.T, test func(t *testing.T, tell func(Batch) (text string, groups int))) {
	for robot, r := range map[*robots.Robot]Receiver{
		robots.DingTalk("SEChush"): {DingTalk: &DingTalk{robotURL, "SEChush"}},
		robots.WeCom():             {WeCom: &WeCom{robotURL}, Language: "zh"},
		robots.Feishu("SEChush"):   {Feishu: &Feishu{robotURL, "SEChush"}, Language: "zh"},
		robots.Slack():             {Slack: &Slack{robotURL}},
		robots.Teams():             {Teams: &Teams{robotURL}},
	} {
		t.Run(r.Service(), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := serve(t, robot)
				test(t, func(batch Batch) (string, int) {
					t.Helper()
					groups := send(t, c, r, batch)
					time.Sleep(r.Pace().Gap)
					taken := robot.Taken()
					last := taken[len(taken)-1]
					if last.Mentions || !strings.Contains(last.Text, "[Muster]") || !strings.Contains(last.Text, console+"/#/") {
						t.Errorf("it mentions someone, or lacks the keyword or the link:\n%s", last.Text)
					}
					return last.Text, groups
				})
			})
		})
	}
}

func TestChatsTakeAnyNameAsText(t *testing.T) {
	onEachChat(t, func(t *testing.T, tell func(Batch) (string, int)) {
		text, _ := tell(news(in(incident.Firing, "shop", "/a+b&c#d <@all> <!channel> <at>x</at>\r\n")))
		if !strings.Contains(text, "resource=%2Fa%2Bb%26c%23d+") || !strings.Contains(text, "/a+b&c#d ＜") {
			t.Errorf("the name is damaged:\n%s", text)
		}
		for _, letter := range []string{"&", "字"} {
			long := strings.Repeat(letter, 250)
			i := in(incident.NoData, long, long)
			i.Alert, i.Facts.Cause, i.Facts.Fix, i.Facts.Machines, i.Facts.Affected = long, long, long, []string{long, long, long}, 3
			tell(news(slices.Repeat([]incident.Incident{i}, 20)...))
		}
	})
}

func TestChatsTakeMessagesAtTheirPace(t *testing.T) {
	onEachChat(t, func(_ *testing.T, tell func(Batch) (string, int)) {
		for range 22 {
			tell(Batch{Console: console, Test: true})
		}
	})
}

func TestFiveHundredAppsNeedAHandfulOfMessages(t *testing.T) {
	onEachChat(t, func(t *testing.T, tell func(Batch) (string, int)) {
		batch, appName := Batch{Console: console}, regexp.MustCompile(`service-\d+`)
		for n := range 500 {
			batch.Groups = append(batch.Groups, news(in(incident.Firing, fmt.Sprint("service-", n), "/")).Groups...)
		}
		for sent := 1; len(batch.Groups) > 0; sent++ {
			text, groups := tell(batch)
			named := slices.Compact(appName.FindAllString(text, -1))
			if sent > 7 || !slices.EqualFunc(named, batch.Groups[:groups], func(app string, g Group) bool { return app == g.App }) {
				t.Fatalf("message %d accounts for %d apps:\n%s", sent, groups, text)
			}
			batch.Groups = batch.Groups[groups:]
		}
	})
}

func TestRefusedContentGoesWithoutNames(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		robot, r, batch := robots.DingTalk(""), Receiver{DingTalk: &DingTalk{URL: robotURL}}, news(in(incident.Firing, "shop", "bad.example"))
		robot.Ban("bad.example")
		c := serve(t, robot)
		if _, failure := c.Send(t.Context(), r, batch); failure == nil || !failure.Content {
			t.Fatalf("got %#v", failure)
		}
		batch.WithoutNames = true
		send(t, c, r, batch)
	})
}

func TestFailures(t *testing.T) {
	ding, slack := Receiver{DingTalk: &DingTalk{robotURL, "SEChush"}}, Receiver{Slack: &Slack{robotURL}}
	const echo = `{"errcode":310000,"errmsg":"bad token hushtoken HUSHTOK at hushpath of 127.0.0.1 ` + robotURL + ` SEChush"}`
	for _, c := range []struct {
		r                Receiver
		status           int
		retryAfter, body string
		want             Failure
	}{
		{ding, 200, "", echo, Failure{Message: `310000: "bad … … … at … of …`, Permanent: true}},
		{ding, 200, "", `{"errcode":410100}`, Failure{Message: "410100", Wait: 10 * time.Minute}},
		{ding, 200, "", `{"errcode":-1,"errmsg":"busy"}`, Failure{Message: "busy"}},
		{ding, 200, "", `<html>hushtoken</html>`, Failure{Message: "not that of this service"}},
		{ding, 200, "", `{}`, Failure{Message: "not that of this service"}},
		{ding, 200, "", strings.Repeat(" ", replyBytes) + `{"errcode":0}`, Failure{Message: "not that of this service"}},
		{Receiver{Feishu: &Feishu{URL: robotURL}}, 400, "", `{"code":9499}`, Failure{Message: "9499", Content: true}},
		{slack, 200, "", "<html>", Failure{Message: "not that of this service"}},
		{slack, 403, "", "action_prohibited", Failure{Message: "403: action_prohibited", Permanent: true}},
		{slack, 404, "", "hushpath", Failure{Message: "404", Permanent: true}},
		{slack, 429, "30", "", Failure{Message: "429", Wait: 30 * time.Second}},
		{slack, 429, "99999999999", "", Failure{Message: "429", Wait: 10 * time.Minute}},
		{slack, 429, "Sat, 01 Jan 2000 00:01:00 GMT", "", Failure{Message: "429", Wait: time.Minute}},
		{hook(robotURL), 503, "", robotURL, Failure{Message: "503"}},
		{hook(robotURL), 307, "", "", Failure{Message: "no redirect", Permanent: true}},
		{hook(robotURL), 0, "", "", Failure{Message: "in time"}},
		{hook("http://127.0.0.1:9001/hush"), 0, "", "", Failure{Message: "refused the connection"}},
		{email(func(e *Email) { e.Server = "127.0.0.1:9000" }), 0, "", "", Failure{Message: "in time"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			var calls atomic.Int32
			client, began := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if calls.Add(1); c.status == 0 {
					<-r.Context().Done()
					return
				}
				w.Header().Set("Location", robotURL)
				w.Header().Set("Retry-After", c.retryAfter)
				w.WriteHeader(c.status)
				_, _ = io.WriteString(w, c.body)
			})), time.Now()
			groups, got := client.Send(t.Context(), c.r, news(in(incident.Firing, "shop", "/")))
			if got == nil || !strings.Contains(got.Message, c.want.Message) || regexp.MustCompile(`(?i)hush|127`).MatchString(got.Message) {
				t.Fatalf("got %#v, want %#v", got, c.want)
			}
			if c.want.Message = got.Message; *got != c.want || groups != 0 || calls.Load() > 1 || time.Since(began) > sendTimeout {
				t.Errorf("got %#v after %d calls and %s, want %#v", got, calls.Load(), time.Since(began), c.want)
			}
		})
	}
}

func TestWebhook(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var webhook robots.Webhook
		c := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Authorization") == "Bearer hush" {
				webhook.ServeHTTP(w, r)
			}
		}))
		r, ended, open := hook(robotURL), in(incident.NoData, "shop", "<@a>\n"), in(incident.Firing, "shop", "")
		r.Webhook.Token, open.Others = "hush", true
		batch := news(ended)
		batch.Groups = append(batch.Groups, Group{App: "other"})
		batch.Groups[0].Firing = []incident.Incident{open}
		groups := send(t, c, r, batch)
		send(t, c, r, news(ended))
		taken := webhook.Taken()
		if groups != 1 || len(taken) != 2 || len(taken[0].Alerts) != 2 {
			t.Fatalf("%d groups in %+v", groups, taken)
		}
		p, first, second := taken[0], taken[0].Alerts[0], taken[0].Alerts[1]
		for _, c := range [][2]string{
			{p.Status + " " + taken[1].Status, "firing resolved"},
			{p.GroupKey, taken[1].GroupKey},
			{fmt.Sprint(p.GroupLabels, p.CommonLabels, p.CommonAnnotations), "map[app:shop] map[alertname:blocked app:shop severity:warning] map[block:12]"},
			{first.Status + " " + first.Annotations["state"] + " " + first.Labels["resource"], "resolved no_data <@a>\n"},
			{first.Fingerprint + first.GeneratorURL, ended.Fingerprint() + console + "/" + ended.Link()},
			{fmt.Sprint(second.Labels, second.EndsAt.IsZero(), first.EndsAt.Equal(ended.Ended)), "map[alertname:blocked app:shop others:true severity:warning] true true"},
		} {
			if c[0] != c[1] {
				t.Errorf("got %q, want %q", c[0], c[1])
			}
		}
	})
}

func TestPagerDutyHasOneAlertForAnApp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		robot, r := robots.PagerDuty(routingKey), Receiver{PagerDuty: &PagerDuty{routingKey, robotURL}}
		oneEnds := news(in(incident.Recovered, "shop", "/a"))
		oneEnds.Groups[0].Firing = []incident.Incident{in(incident.Firing, "shop", "/b")}
		c := serve(t, robot)
		for _, batch := range []Batch{
			news(in(incident.Firing, "shop", "/a")), news(in(incident.Firing, "pay", "/a")), oneEnds,
			news(in(incident.NoData, "shop", "/b")), {Test: true},
		} {
			if groups := send(t, c, r, batch); groups != len(batch.Groups) {
				t.Errorf("it accounted for %d groups", groups)
			}
		}
		var events []string
		taken := robot.Taken()
		for _, m := range taken {
			events = append(events, fmt.Sprint(m.Action, slices.IndexFunc(taken, func(o robots.Message) bool { return o.DedupKey == m.DedupKey })))
		}
		if got := strings.Join(events, " "); got != "trigger0 trigger1 resolve0 trigger3 resolve3" {
			t.Error(got)
		}
	})
}

func TestAVerdictIsToldAsNewsAndOpensNoPage(t *testing.T) {
	failed := func() Batch {
		i := in(incident.Happened, "shop", "")
		i.Alert, i.Watch, i.Facts = incident.CanaryFailed, incident.Change, incident.Facts{
			Cause: "too many blocks", Version: 7, Canary: []rulebook.Figures{{Resource: "/a", Canary: rulebook.Conduct{Calls: 900, Blocked: 612}}},
		}
		return news(i)
	}
	onEachChat(t, func(t *testing.T, tell func(Batch) (string, int)) {
		if text, _ := tell(failed()); !regexp.MustCompile(`(?s)(Canary failed|灰度验证未通过).*shop.*900.*612`).MatchString(text) {
			t.Error(text)
		}
	})
	synctest.Test(t, func(t *testing.T) {
		robot := robots.PagerDuty(routingKey)
		send(t, serve(t, robot), Receiver{PagerDuty: &PagerDuty{routingKey, robotURL}}, failed())
		if taken := robot.Taken(); len(taken) != 1 || taken[0].Action != "" || !strings.Contains(taken[0].Text, "612 blocked") {
			t.Errorf("PagerDuty has %+v", taken)
		}
	})
}

func TestOnlyAHeartbeatSendsAnEmptyBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls atomic.Int32
		c := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { calls.Add(1) }))
		send(t, c, hook(robotURL), Batch{})
		before := calls.Load()
		if send(t, c, Receiver{Heartbeat: &Heartbeat{URL: robotURL}}, Batch{}); before != 0 || calls.Load() != 1 {
			t.Errorf("%d calls, and then %d", before, calls.Load())
		}
	})
}

func TestTheEnvironmentsProxyIsUsed(t *testing.T) {
	var asked atomic.Value
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		asked.Store(r.Method + " " + r.Host)
		w.WriteHeader(http.StatusProxyAuthRequired)
	}))
	defer proxy.Close()
	t.Setenv("HTTPS_PROXY", proxy.URL)
	t.Setenv("NO_PROXY", "other.invalid")
	c := NewClient(nil)
	dial := c.dial
	c.dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if address != proxy.Listener.Addr().String() {
			return nil, errors.New("the test may reach only its proxy")
		}
		return dial(ctx, network, address)
	}
	failure := patiently(t, c, hook("https://hush.invalid/hush"), Batch{Test: true})
	if asked.Load() != "CONNECT hush.invalid:443" || failure == nil || failure.Message != "the proxy refused the connection with HTTP 407" {
		t.Errorf("the proxy was asked %q, and the failure is %v", asked.Load(), failure)
	}
}

func TestAnUnknownCertificateIsRefused(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	failure := patiently(t, NewClient(nil), hook(server.URL), Batch{Test: true})
	if failure == nil || failure.Message != "the server's certificate is from an unknown authority" {
		t.Errorf("got %v", failure)
	}
}

// patiently sends on the real clock, and tries again if a stalled machine has made it miss the deadline.
func patiently(t *testing.T, c *Client, r Receiver, batch Batch) (failure *Failure) {
	for range 5 {
		if _, failure = c.Send(t.Context(), r, batch); failure == nil || !strings.Contains(failure.Message, "in time") {
			break
		}
	}
	return failure
}
