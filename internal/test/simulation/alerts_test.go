package simulation

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
	"github.com/muster-metrics/muster/internal/test/testbed/workload"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	webhookAddress = "127.4.0.1:80"
	// firstBlocked is seven minutes after the start of the fake clock.
	firstBlocked = 946684800 + 420
)

func (w *world) serveWebhook(hook http.Handler) {
	listener, err := w.network.Host(netip.MustParseAddrPort(webhookAddress).Addr()).Listen(w.t.Context(), "tcp", webhookAddress)
	w.must(err)
	server := &http.Server{Handler: hook}
	w.running.Go(func() { _ = server.Serve(listener) })
	w.t.Cleanup(func() { _ = server.Close() })
}

func (w *world) startMachine(app string, ip netip.Addr, traffic simulator.Traffic) *simulator.Machine {
	machine, err := simulator.Start(simulator.Spec{
		App: app, Hostname: ip.String(), Listen: ip.String() + ":8719", Network: w.serviceHost(ip), Log: simulator.NewLog(traffic, time.Now()),
	})
	w.must(err)
	return machine
}

// startIncidents runs the machines of workload.Incidents, and saves their alert.
func (w *world) startIncidents() *workload.Incidents {
	incidents := new(workload.Incidents)
	w.serveWebhook(&incidents.Webhook)
	var machines simulator.Fleet
	for i, app := range incidents.Apps() {
		machines = append(machines, w.startMachine(app, netip.AddrFrom4([4]byte{127, 5, 0, byte(i + 1)}), incidents.Traffic))
	}
	w.t.Cleanup(machines.Close)
	w.running.Go(func() { machines.Beat(w.t.Context(), simulator.HeartbeatInterval, balancerAddress) })
	w.must(incidents.Save(w.t.Context(), w.nodes[0].client, "http://"+webhookAddress))
	return incidents
}

func TestARollingDeploySendsNothingUnderTheDefaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, hook := newWorld(t, 0), new(robots.Webhook)
		w.serveWebhook(hook)
		traffic := func(second int64) []simulator.Line {
			line := simulator.Line{Resource: "GET:/a", Pass: 100, Success: 100, Exception: 1, RT: 5}
			if second >= firstBlocked {
				line.Block = 1
			}
			return []simulator.Line{line}
		}
		pods := 0
		startPod := func() (stop func()) {
			pods++
			pod := w.startMachine("shop", netip.AddrFrom4([4]byte{127, 5, 0, byte(pods)}), traffic)
			ctx, cancel := context.WithCancel(t.Context())
			w.running.Go(func() {
				defer pod.Close()
				if sleep.For(ctx, 5*time.Second) {
					simulator.Fleet{pod}.Beat(ctx, simulator.HeartbeatInterval, balancerAddress)
				}
			})
			return cancel
		}
		old := []func(){startPod(), startPod(), startPod()}
		time.Sleep(25 * time.Second)
		client := w.nodes[0].client
		_, err := client.Do(t.Context(), http.MethodPut, "/api/v1/alerts", `{"receivers":[{"name":"on-call","webhook":{"url":"http://`+webhookAddress+`"}}]}`)
		w.must(err)
		_, err = client.Do(t.Context(), http.MethodPost, "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)
		w.must(err)
		_, err = client.Do(t.Context(), http.MethodPut, "/api/v1/rules"+shopsFlow, `{"ifVersion":1,"rules":[{"resource":"GET:/a","count":100}],"reason":"a limit"}`)
		w.must(err)
		for _, stop := range old {
			startPod()
			time.Sleep(33 * time.Second)
			stop()
		}
		if time.Sleep(time.Until(time.Unix(firstBlocked, 0))); len(hook.Taken()) > 0 {
			t.Fatalf("the deploy sent %+v", hook.Taken())
		}
		time.Sleep(10 * time.Second)
		taken := hook.Taken()
		if len(taken) != 1 || taken[0].CommonLabels["alertname"] != "default-blocks" {
			t.Fatalf("ten seconds after the first blocked call there is %+v", taken)
		}
		text := fmt.Sprint(taken[0].Alerts[0].Annotations)
		if missing := slices.DeleteFunc([]string{"GET:/a", "all 3", "100", "a limit", "127.5.0.6"}, func(s string) bool { return strings.Contains(text, s) }); len(missing) > 0 {
			t.Errorf("the message lacks %q: %s", missing, text)
		}
	})
}
