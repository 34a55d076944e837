// Package demo is the simulated fleet of "muster demo", with its past and its troubles.
package demo

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

type resource struct {
	name string
	// rate is one machine's calls a second, and rt their milliseconds.
	rate, rt float64
}

type app struct {
	name              string
	appType, machines int
	resources         []resource
	rules             map[string]string
}

// The shop's trouble: a sale sends bursts of orders, and all of them to one machine.
const (
	troubledApp, troubledResource, troubledHost = "shop", "POST:/orders", "shop-3"
	// restartedHost left a gap some time ago, and sickHost hangs up on every pull.
	restartedHost, sickHost = "shop-2", "payments-2"
	// growingResource has gained that share of its calls on each day of its growingWeeks, and nears its limit.
	growingResource, dailyGrowth, growingWeeks = "shop-route", 0.015, 5
)

var apps = []app{
	{"gateway", 1, 1, []resource{{"shop-route", 340, 24}, {"search-route", 150, 38}, {"payments-route", 30, 95}}, map[string]string{
		"gateway-flow": `[{"resource":"shop-route","count":600}]`,
		"gateway-api":  `[{"apiName":"checkout","predicateItems":[{"pattern":"/orders/**","matchStrategy":1}]}]`,
	}},
	{"shop", 0, 4, []resource{
		{"POST:/orders", 20, 45}, {"GET:/products/{id}", 55, 8}, {"GET:/cart", 12, 5}, {"查询订单", 4, 30}, {"com.example.Stock:reserve(long)", 18, 12},
	}, map[string]string{
		"flow":       `[{"resource":"POST:/orders","count":60},{"resource":"GET:/products/{id}","count":500}]`,
		"degrade":    `[{"resource":"com.example.Stock:reserve(long)","grade":1,"count":0.5,"timeWindow":10}]`,
		"param-flow": `[]`,
	}},
	{"search", 0, 3, []resource{{"GET:/search", 35, 34}, {"GET:/suggest", 16, 6}}, nil},
	{"payments", 0, 2, []resource{{"POST:/charges", 12, 90}, {"com.example.Ledger:book(long)", 12, 15}}, map[string]string{
		"flow":      `[{"resource":"POST:/charge","count":40},{"resource":"com.example.Ledger:book(long)","count":5000}]`,
		"authority": `[{"resource":"POST:/charges","limitApp":"shop"}]`,
	}},
}

// Backfill is how much of its log a machine offers. What is older is in the store.
const Backfill = 10 * time.Minute

// A Demo is the running fleet.
type Demo struct {
	simulator.Fleet
	started time.Time
	// traffic is by hostname.
	traffic map[string]simulator.Traffic
}

// Start opens the machines' command ports. Close them with Close.
func Start() (*Demo, error) {
	d := &Demo{started: time.Now(), traffic: map[string]simulator.Traffic{}}
	for _, app := range apps {
		for i := range app.machines {
			s := newService(app, fmt.Sprintf("%s-%d", app.name, i+1), uint64(len(d.Fleet)), d.started)
			m, err := simulator.Start(simulator.Spec{
				App: app.name, AppType: app.appType, Hostname: s.hostname, Rules: s.rules, Commands: s.command,
				Log: simulator.NewLog(s.traffic, d.started.Add(-Backfill-time.Minute)),
			})
			if err != nil {
				d.Close()
				return nil, err
			}
			if s.hostname == sickHost {
				m.SetFault(simulator.HangUp)
			}
			d.Fleet, d.traffic[s.hostname] = append(d.Fleet, m), s.traffic
		}
	}
	return d, nil
}

// alerts has no receiver, so the demo sends nothing anywhere.
const alerts = `{"reason":"Tell us before the customers do","alerts":[
	{"name":"orders-blocked","when":"app = shop and block > 0","over":"2m"},
	{"name":"machines-not-collected","watch":"collection","severity":"warning"}]}`

// Run sends heartbeats to the node at host:port, has it adopt the shop's rules, and gives it some alerts. It ends with ctx.
func (d *Demo) Run(ctx context.Context, node string) {
	var requests sync.WaitGroup
	insist := func(method, path, body string) {
		requests.Go(func() {
			for !send(ctx, method, "http://"+node+"/api/v1/"+path, body) {
				if !sleep.For(ctx, 250*time.Millisecond) {
					return
				}
			}
		})
	}
	// Adopting fails until the shop's machines have workers.
	insist(http.MethodPost, "rules/adopt?app="+troubledApp, `{"reason":"Keep the shop's limits across restarts"}`)
	insist(http.MethodPut, "alerts", alerts)
	d.Beat(ctx, simulator.HeartbeatInterval, node)
	requests.Wait()
}

func send(ctx context.Context, method, url, body string) bool {
	request, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return false
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}
