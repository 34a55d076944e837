package main

import (
	"context"
	"errors"
	"fmt"
	"net/http/httptest"
	"syscall"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
	"github.com/muster-metrics/muster/internal/tools/tool"
	"github.com/muster-metrics/muster/metric"
)

type alertCost struct {
	Machines int           `default:"5000"`
	Alerts   int           `default:"1000" help:"Spread over the apps, besides the default ones."`
	For      time.Duration `default:"1m" help:"How long to measure each time: without alerts, with them, and without again."`
	Profile  string        `type:"path" placeholder:"FILE" help:"Save a CPU profile with alerts, and measure nothing."`
}

// costlyAlerts are given to each app in turn. In the simulated fleet the first fires on five resources.
var costlyAlerts = [][2]string{
	{"block > 0", "10s"}, {"block_ratio > 20%", "1m"}, {"exception_ratio > 10% and exception > 50", "1m"}, {"rt > 2s", "30s"},
	{`resource ~ "*resource-0001*" and qps < 1`, "1m"}, {"peak_pass > 100000", "10s"}, {"exception > 10000", "2m"}, {"limit_ratio > 80%", "10s"},
	{"pass > 100000000", "10m"}, {"week_ratio < 50% and last_week_qps > 10", "5m"},
}

// A relativeCost also has the CPU time of the simulated fleet. Its work never changes, so it shows how fast a shared host was.
type relativeCost struct {
	cost
	fleet time.Duration
}

func measureBesideFleet(ctx context.Context, s *site, span time.Duration) (c relativeCost, err error) {
	var before, after syscall.Rusage
	if err := daemon.Pause(ctx, time.Until((metric.WindowAt(time.Now()) + 1).Time())); err != nil { // so that each measurement is as long
		return c, err
	}
	err = syscall.Getrusage(syscall.RUSAGE_SELF, &before)
	if err == nil {
		c.cost, err = measure(ctx, s.traffic, span, s.Pid())
	}
	err = errors.Join(err, syscall.Getrusage(syscall.RUSAGE_SELF, &after))
	c.fleet = time.Duration(after.Utime.Nano() + after.Stime.Nano() - before.Utime.Nano() - before.Stime.Nano())
	return c, errors.Join(err, s.awaitLive(ctx))
}

func (c *alertCost) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	hook := new(robots.Webhook)
	server := httptest.NewServer(hook)
	defer server.Close()
	change, apps := alertbook.Change{Receivers: webhookAt(server.URL, true)}, max(1, c.Machines/machinesPerApp)
	for i := range c.Alerts {
		kind := costlyAlerts[i/apps%len(costlyAlerts)]
		change.Alerts = append(change.Alerts, alertbook.Alert{
			Name: fmt.Sprint("alert-", i), When: "app = " + appOf(i%apps*machinesPerApp) + " and " + kind[0], Over: kind[1], Receivers: []string{"hook"},
		})
	}
	return withSite(ctx, binary, dir, shape.traffic(c.Machines), 0, func(s *site, beat func()) (err error) {
		beat()
		var without relativeCost
		if err = s.awaitLive(ctx); err == nil && c.Profile == "" {
			without, err = measureBesideFleet(ctx, s, c.For)
		}
		// The pause leaves out the first reading of each alert's range, and the first messages.
		if err = errors.Join(err, changeAlerts(ctx, s.Client, change), daemon.Pause(ctx, 20*time.Second)); err != nil {
			return err
		}
		if c.Profile != "" {
			return saveProfile(ctx, s.Client, c.For, c.Profile)
		}
		with, err := measureBesideFleet(ctx, s, c.For)
		if err != nil {
			return err
		}
		list, err := muster.JSON[api.IncidentList](ctx, s.Client, "/api/v1/alerts/incidents?open=true")
		if err != nil || list.Blind != nil || len(hook.Taken()) < apps {
			return fmt.Errorf("the alerts do not work: %d calls of the webhook, blindness %v (%w)", len(hook.Taken()), list.Blind, err)
		}
		// A young store's compactions grow from minute to minute, so the time with alerts lies between two without.
		if err = errors.Join(changeAlerts(ctx, s.Client, alertbook.Change{Prune: true}), daemon.Pause(ctx, 20*time.Second)); err != nil {
			return err
		}
		after, err := measureBesideFleet(ctx, s, c.For)
		if err != nil {
			return err
		}
		report("Without alerts, before", "%v", without)
		report(fmt.Sprintf("With %d alerts, and %d open incidents", c.Alerts, len(list.Incidents)), "%v", with)
		report("Without alerts, after", "%v", after)
		added := 2 * with.perMillion() / (without.perMillion() + after.perMillion())
		report("CPU added; the same, corrected for the host's speed", "%.0f%%; %.0f%%", 100*(added-1), 100*(added*(without.fleet+after.fleet).Seconds()/2/with.fleet.Seconds()-1))
		return nil
	})
}
