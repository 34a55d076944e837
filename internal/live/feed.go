package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// listEvery can be long, since the workers also tell of the machines that come and go.
	listEvery   = 10 * time.Second
	listTimeout = 2 * time.Second
)

var (
	errOlderNodes = errors.New("some node is of an earlier release")
	errNoneRead   = errors.New("no machine can be read now")
	errNoMachine  = errors.New("no machine announces itself now")
)

// A feed reads one subject for all its watchers.
type feed struct {
	hub     *Hub
	subject Subject
	stop    context.CancelFunc
	// watchers is guarded by hub.mu. Only run uses the fields below it.
	watchers map[*watcher]bool

	announced []discovery.Target
	listed    time.Time
	roll      roll
}

func (f *feed) run(ctx context.Context) {
	for {
		second, _ := fetcher.NewestLiveSecond(time.Now())
		f.publish(ctx, second)
		next, wait := fetcher.NewestLiveSecond(time.Now())
		if next == second {
			wait += time.Second
		}
		if !sleep.For(ctx, wait) || ctx.Err() != nil {
			return
		}
	}
}

// publish gives each watcher the seconds up to the newest.
func (f *feed) publish(ctx context.Context, newest int64) {
	f.hub.mu.Lock()
	watchers := slices.Collect(maps.Keys(f.watchers))
	f.hub.mu.Unlock()
	query := fetcher.LiveQuery{App: f.subject.App, Machine: f.subject.Machine, From: newest + 1 - fetcher.LiveSeconds, To: newest + 1}
	for _, w := range watchers {
		query.Resources = append(query.Resources, w.resources...)
	}
	slices.Sort(query.Resources)
	query.Resources = slices.Compact(query.Resources)

	found, err := f.read(ctx, query)
	for _, w := range watchers {
		if err != nil {
			w.messages.Set(unavailable(err.Error()))
		} else {
			w.messages.Set(found.message(w.resources))
		}
	}
}

func (f *feed) read(ctx context.Context, query fetcher.LiveQuery) (reading, error) {
	if !f.hub.config.AllAnswer() {
		return reading{}, errOlderNodes
	}
	switch err := f.list(ctx); {
	case err != nil:
		return reading{}, err
	case len(f.announced) == 0:
		return reading{}, errNoMachine
	case len(f.announced) > maxMachines:
		return reading{}, fmt.Errorf("the app has more than %d machines: choose one of them", maxMachines)
	}
	reports := f.hub.config.Ask(ctx, query)
	for _, report := range reports {
		if report.Refusal != "" {
			return reading{}, errors.New(report.Refusal)
		}
	}
	points := f.roll.call(query, f.announced, reports)
	if len(points) == 0 && !f.roll.waits() {
		return reading{}, errNoneRead
	}
	return newReading(query, reports, points), nil
}

// list renews the announced machines, if that is due. While the coordinator is out of reach it keeps those that it has.
func (f *feed) list(ctx context.Context) error {
	if time.Since(f.listed) < listEvery {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	targets, err := f.hub.config.Targets(ctx, f.subject.App)
	if err != nil && f.listed.IsZero() {
		return err
	}
	if f.listed = time.Now(); err == nil {
		f.announced = slices.DeleteFunc(targets, func(t discovery.Target) bool { return f.subject.Machine.IsValid() && t.Address() != f.subject.Machine })
	}
	return nil
}
