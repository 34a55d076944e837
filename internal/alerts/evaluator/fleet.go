package evaluator

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// A Fleet answers the evaluator's questions about rules and machines.
type Fleet interface {
	// Apps returns the apps that were ever adopted, and Version one state of their rules.
	Apps(ctx context.Context) ([]rulebook.App, error)
	App(ctx context.Context, name string) (rulebook.App, error)
	Version(ctx context.Context, app string, kind rule.Kind, number int64) (rulebook.Version, error)
	Unverified(ctx context.Context, apps []rulebook.App) (map[string]publish.Unverified, error)
	// Rates reads the limits that the machine at an ip:port holds, or any machine if the app has none there. It
	// also returns that machine's name.
	Rates(ctx context.Context, app, machine string) (rates map[string]rule.Rate, name string, err error)
	// Problems returns why an app's machines cannot be pulled, by ip:port, as far as their workers know.
	Problems(ctx context.Context, app string) map[string]fetcher.Problem
}

// Cluster is the Fleet of a running installation.
type Cluster struct {
	rulebook.Book
	Fleet *publish.Fleet
	// Diagnoses asks all workers, and returns their answers by worker.
	Diagnoses func(ctx context.Context, app string) (map[string][]fetcher.Diagnosis, error)
}

// Unverified implements Fleet.
func (c Cluster) Unverified(ctx context.Context, apps []rulebook.App) (map[string]publish.Unverified, error) {
	return c.Fleet.Unverified(ctx, apps)
}

var errNoMachine = errors.New("the app has no machine")

// Rates implements Fleet. It asks the machine, since only that shows what is in force, also for rules that Muster only observes.
func (c Cluster) Rates(ctx context.Context, app, machine string) (map[string]rule.Rate, string, error) {
	targets, err := c.Fleet.Targets(ctx, app)
	if err != nil || len(targets) == 0 {
		return nil, "", cmp.Or(err, errNoMachine)
	}
	at := slices.IndexFunc(targets, func(t discovery.Target) bool { return t.Address().String() == machine })
	if at < 0 { // take turns, so that one sick machine does not hide the limits for good
		at = int(time.Now().Unix() / int64(limitsInterval/time.Second) % int64(len(targets)))
	}
	target, kind := targets[at], rule.Flow
	if slices.Contains([]int32{1, 11, 12}, int32(target.AppType)) { // the gateways
		kind = rule.Gateway
	}
	reply, err := c.Fleet.Call(ctx, target, publish.ReadCommand(kind))
	if err != nil {
		return nil, "", err
	}
	rules, err := rule.ReadReply(kind, reply)
	if err != nil {
		return nil, "", err
	}
	return rule.Rates(kind, rules), cmp.Or(target.Hostname, target.Address().String()), nil
}

// Problems implements Fleet.
func (c Cluster) Problems(ctx context.Context, app string) map[string]fetcher.Problem {
	byWorker, _ := c.Diagnoses(ctx, app) // a silent worker's machines keep the cause that the coverage gives
	problems := map[string]fetcher.Problem{}
	for _, diagnoses := range byWorker {
		for _, d := range diagnoses {
			if d.Error != nil {
				problems[d.Address.String()] = *d.Error
			} else if len(d.Warnings) > 0 {
				problems[d.Address.String()] = d.Warnings[len(d.Warnings)-1]
			}
		}
	}
	return problems
}

// lastChange returns an app's latest version of any kind, if that was made after the given time.
func lastChange(ctx context.Context, fleet Fleet, name string, since time.Time) (latest *incident.RuleChange) {
	app, err := fleet.App(ctx, name)
	if err != nil {
		return nil
	}
	for kind, head := range app.Kinds {
		// An adoption only records the rules that the machines had.
		if v, err := fleet.Version(ctx, name, kind, head.Version); err == nil && v.Time.After(since) && v.Action != rulebook.Adopt {
			latest, since = &incident.RuleChange{Kind: string(kind), Version: v.Number, Time: v.Time, Author: v.Author, Reason: v.Reason}, v.Time
		}
	}
	return latest
}
