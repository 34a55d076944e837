package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/robots"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type alerts struct {
	Delay alertDelay `cmd:"" help:"Time from a real Java service's first blocked call to the receiver."`
	Cost  alertCost  `cmd:"" help:"CPU that alerts add to a node."`
	Storm alertStorm `cmd:"" help:"Messages to one robot when many apps block at once."`
}

func changeAlerts(ctx context.Context, node muster.Client, change alertbook.Change) error {
	body, err := json.Marshal(change)
	if err == nil {
		_, err = node.Do(ctx, http.MethodPut, "/api/v1/alerts", string(body))
	}
	return err
}

func webhookAt(url string, defaults bool) []receiver.Receiver {
	return []receiver.Receiver{{Name: "hook", Defaults: &defaults, Webhook: &receiver.Webhook{URL: url}}}
}

type alertDelay struct {
	Calls    int `default:"40" help:"How many resources get their first blocked call, 1.13 s apart."`
	Machines int `help:"Simulated machines that the node also collects."`
}

func (c *alertDelay) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	hook := new(robots.Webhook)
	server := httptest.NewServer(hook)
	defer server.Close()
	jar, err := javaservice.Build(ctx)
	if err != nil {
		return err
	}
	return withSite(ctx, binary, dir, shape.traffic(c.Machines), 0, func(s *site, beat func()) error {
		beat()
		shop, err := jar.Start(filepath.Join(string(dir), "shop"), "shop", "csp.sentinel.dashboard.server="+s.Addr)
		if err != nil {
			return err
		}
		defer shop.Kill()
		if err := errors.Join(s.awaitLive(ctx), c.prepare(ctx, s, server.URL)); err != nil {
			return err
		}
		called := map[string]time.Time{}
		for i := range c.Calls {
			called[probeName(i)] = time.Now()
			// This interval meets every part of a window.
			if err := errors.Join(shop.Call(probeName(i)), daemon.Pause(ctx, 1130*time.Millisecond)); err != nil {
				return err
			}
		}
		return reportDelays(ctx, hook, called)
	})
}

func probeName(i int) string { return fmt.Sprint("probe-", i) }

// prepare gives each resource a limit of 0, and an alert.
func (c *alertDelay) prepare(ctx context.Context, s *site, url string) error {
	change, rules := alertbook.Change{Receivers: webhookAt(url, false)}, []string{}
	for i := range c.Calls {
		rules = append(rules, fmt.Sprintf(`{"resource":%q,"count":0}`, probeName(i)))
		change.Alerts = append(change.Alerts, alertbook.Alert{
			Name: probeName(i), When: "app = shop and block > 0 and resource = " + probeName(i), Over: "10s", Receivers: []string{"hook"},
		})
	}
	err := daemon.Poll(ctx, waitTimeout, func() error {
		_, err := s.Do(ctx, http.MethodPost, "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)
		return err
	})
	if err == nil {
		_, err = s.Do(ctx, http.MethodPut, "/api/v1/rules?app=shop&kind=flow", `{"ifVersion":1,"rules":[`+strings.Join(rules, ",")+`]}`)
	}
	if err = errors.Join(err, changeAlerts(ctx, s.Client, change)); err != nil {
		return err
	}
	return daemon.Poll(ctx, waitTimeout, func() error {
		status, err := muster.JSON[api.RuleStatus](ctx, s.Client, "/api/v1/rules/status?app=shop&kind=flow")
		if err == nil && (status.Kinds[0].Version != 2 || status.Kinds[0].Verified != 1) {
			err = errors.New("the rules are not in force")
		}
		return err
	})
}

func reportDelays(ctx context.Context, hook *robots.Webhook, called map[string]time.Time) error {
	var delays []time.Duration
	err := daemon.Poll(ctx, time.Minute, func() error {
		for _, p := range hook.Taken() {
			for _, a := range p.Alerts {
				if at, waiting := called[a.Labels["resource"]]; waiting {
					delays = append(delays, p.Time.Sub(at))
					delete(called, a.Labels["resource"])
				}
			}
		}
		if len(called) > 0 {
			return fmt.Errorf("%d blocked calls were not told", len(called))
		}
		return nil
	})
	if slices.Sort(delays); err == nil {
		report("From a first blocked call to the receiver: median, p95, worst", "%.1f s, %.1f s, %.1f s",
			delays[len(delays)/2].Seconds(), delays[len(delays)*95/100].Seconds(), delays[len(delays)-1].Seconds())
	}
	return err
}

type alertStorm struct {
	Apps int `default:"500"`
}

func (c *alertStorm) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	fakes := map[string]*robots.Robot{"DingTalk": robots.DingTalk("SEC1"), "WeCom": robots.WeCom()}
	dingtalk, wecom := httptest.NewServer(fakes["DingTalk"]), httptest.NewServer(fakes["WeCom"])
	defer dingtalk.Close()
	defer wecom.Close()
	var began atomic.Int64
	traffic := func(second int64) []simulator.Line {
		line := simulator.Line{Resource: "POST:/orders", Pass: 10, Success: 10}
		if began.Load() != 0 && second >= began.Load() {
			line.Block = 5
		}
		return []simulator.Line{line}
	}
	return withSite(ctx, binary, dir, nil, 0, func(s *site, _ func()) error {
		apps := make([]string, c.Apps)
		for i := range apps {
			apps[i] = fmt.Sprintf("order-service-%04d", i)
			if err := s.add(apps[i], traffic, time.Now().Add(-time.Minute)); err != nil {
				return err
			}
		}
		beating, stop := context.WithCancel(ctx)
		defer stop()
		go s.machines.Beat(beating, simulator.HeartbeatInterval, s.Addr)
		err := changeAlerts(ctx, s.Client, alertbook.Change{Receivers: []receiver.Receiver{
			{Name: "dingtalk", DingTalk: &receiver.DingTalk{URL: dingtalk.URL, Secret: "SEC1"}}, {Name: "wecom", Language: "zh", WeCom: &receiver.WeCom{URL: wecom.URL}},
		}})
		if err = errors.Join(err, s.awaitLive(ctx)); err != nil {
			return err
		}
		began.Store(time.Now().Unix() + 1)
		for name, robot := range fakes {
			if err := daemon.Poll(ctx, waitTimeout, func() error { return namesAll(robot, apps) }); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			taken := robot.Taken()
			report(name+": messages, refused, time until all apps are named", "%d, %d, %.0f s",
				len(taken), len(robot.Refused()), taken[len(taken)-1].Time.Sub(time.Unix(began.Load(), 0)).Seconds())
		}
		return nil
	})
}

func namesAll(robot *robots.Robot, apps []string) error {
	var all strings.Builder
	for _, m := range robot.Taken() {
		all.WriteString(m.Text)
	}
	if at := slices.IndexFunc(apps, func(app string) bool { return !strings.Contains(all.String(), app) }); at >= 0 {
		return fmt.Errorf("no message names %s, and %d were refused", apps[at], len(robot.Refused()))
	}
	return nil
}
