package doctor

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/metric"
)

// StockDashboard checks the machines that a stock dashboard lists, by reading the end of each one's log.
func StockDashboard(dashboard *stockdashboard.Client, routes sentinel.Routes, prober Prober) Check {
	return func(ctx context.Context, r *Report) {
		listing, err := dashboard.List(ctx)
		if err != nil {
			r.add(Error, Dashboard, CodeNoAnswer, err.Error(), "Check --dashboard, and for a login --dashboard-user and --dashboard-password-file.")
			return
		}
		if listing.ClockAhead.Abs() > metric.WindowLength {
			r.add(Warning, Dashboard, "skew", "its clock is "+fetcher.DescribeSkew(listing.ClockAhead)+", against this machine's",
				"Synchronise both clocks, for example with NTP. The dashboard asks each machine for seconds by its own.")
		}
		for _, invalid := range listing.Invalid {
			r.add(Warning, Dashboard, "invalid", invalid.Error(), sentinel.WithSpring("Nothing, if the service is still starting. Otherwise set its -Dcsp.sentinel.heartbeat.client.ip and -Dcsp.sentinel.api.port."))
		}
		var targets []discovery.Target
		for _, machine := range listing.Machines {
			switch {
			case prober.App != "" && machine.App != prober.App:
			case machine.Alive:
				targets = append(targets, discovery.Target{Machine: machine.Machine, Via: routes.Endpoint(machine.App, machine.Address(), netip.Addr{})})
			default:
				r.addForMachine(machine.Machine, Note, "silent", "the dashboard no longer hears from it", "Nothing, if it has stopped: Muster removes such machines by itself.")
			}
		}
		r.checked("The dashboard at %s lists %d live machines", dashboard, len(targets))
		if len(targets) == 0 {
			r.addNoMachines()
		}
		prober.examine(ctx, r, r.dropSameDestination(targets))
	}
}

// dropSameDestination keeps one machine for each command port, and reports the others.
func (r *Report) dropSameDestination(targets []discovery.Target) []discovery.Target {
	holders := map[sentinel.Endpoint]discovery.Target{}
	return slices.DeleteFunc(targets, func(target discovery.Target) bool {
		r.noteRewrite(target)
		holder, taken := holders[target.Endpoint().Destination()]
		if !taken {
			holders[target.Endpoint().Destination()] = target
			return false
		}
		r.addForMachine(target.Machine, Error, "same_destination", fmt.Sprintf("%s of app %q is dialled at %s too, so only one of them can be pulled", holder.Address(), holder.App, holder.Endpoint().Address),
			sentinel.WithSpring("Nothing, if one has just taken the other's place. Otherwise give each its own address: see --rewrite-address and -Dcsp.sentinel.heartbeat.client.ip."))
		return true
	})
}

// busyNames gathers each app's names, until there are enough to call it noisy.
type busyNames struct {
	mu    sync.Mutex
	byApp map[string]map[string]bool
}

func (b *busyNames) add(app string, line sentinel.Line) {
	const longest = 1000 // bounds the memory
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.byApp[app] == nil {
		b.byApp[app] = map[string]bool{}
	}
	name := line.Resource[:min(len(line.Resource), longest)]
	if names := b.byApp[app]; len(names) < NoisyResources && !line.Broken && string(name) != sentinel.InboundTotal {
		names[strings.ToValidUTF8(string(name), "?")] = true
	}
}

func (p Prober) examine(ctx context.Context, r *Report, targets []discovery.Target) {
	diagnoses, busy := make([]fetcher.Diagnosis, len(targets)), busyNames{byApp: map[string]map[string]bool{}}
	p.probeAll(ctx, r, targets, func(i int, own *Report) {
		target := targets[i]
		diagnoses[i] = fetcher.Examine(ctx, p.Client, target, func(line sentinel.Line) { busy.add(target.App, line) })
		if problem := diagnoses[i].Error; problem != nil {
			own.addForMachine(target.Machine, Error, problem.Code, problem.Message, problem.Fix)
		}
		if !diagnoses[i].LastReply.IsZero() {
			p.checkNameLimits(ctx, own, target)
		}
	})
	fetcher.WarnOfSharedLogs(diagnoses)
	for i, d := range diagnoses {
		for _, warning := range d.Warnings {
			r.addForMachine(targets[i].Machine, Warning, warning.Code, warning.Message, warning.Fix)
		}
	}
	for app, names := range busy.byApp {
		if len(names) == NoisyResources {
			r.addNoisyApp(app, fmt.Sprintf("%d or more resources had traffic in %d s", NoisyResources, fetcher.ExaminedTime/time.Second), maps.Keys(names))
		}
	}
}
