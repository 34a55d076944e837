package discovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/transport"
)

const (
	// OutageHold is how long imported machines are kept while their dashboard cannot be read.
	OutageHold = time.Hour
	// readsPerTimeout gives one read of the dashboard every 10 s by default, which is Sentinel's heartbeat interval.
	readsPerTimeout = 6
	relaysAtOnce    = 16
)

// A DashboardState says whether a node can read the stock dashboard. It is empty if the node follows none, or
// has failed to read it for longer than OutageHold.
type DashboardState string

// The dashboard states.
const (
	DashboardReachable   DashboardState = "clear"
	DashboardUnreachable DashboardState = "lost"
)

func anyReports(answers []Answer, state DashboardState) bool {
	return slices.ContainsFunc(answers, func(a Answer) bool { return a.Dashboard == state })
}

// dashboardIsUnreachable reports whether nodes follow a dashboard, and none can read it.
func dashboardIsUnreachable(answers []Answer) bool {
	return anyReports(answers, DashboardUnreachable) && !anyReports(answers, DashboardReachable)
}

// A follower is this node's state of reading the dashboard.
type follower struct {
	mu      sync.Mutex
	read    time.Time // the last successful read, or the node's start
	failure error
}

var errNotRead = errors.New("the dashboard has not answered yet")

func (f *follower) note(err error) (before error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil {
		f.read = time.Now()
	}
	before, f.failure = f.failure, err
	return before
}

func (d *Discovery) dashboardState() (DashboardState, error) {
	d.follower.mu.Lock()
	defer d.follower.mu.Unlock()
	switch since := time.Since(d.follower.read); {
	case d.config.Dashboard == nil, since > OutageHold:
		return "", d.follower.failure
	case d.follower.failure != nil, since > d.config.Timeout/2:
		return DashboardUnreachable, d.follower.failure
	}
	return DashboardReachable, nil
}

// DashboardError says why no node can read the dashboard, if any has tried.
func (d *Discovery) DashboardError(ctx context.Context) string {
	answers, _ := d.config.Poll(ctx, Question{})
	var failure string
	for _, answer := range answers {
		if answer.Dashboard == DashboardReachable {
			return ""
		}
		failure = cmp.Or(failure, answer.DashboardError)
	}
	return failure
}

// follow reads the stock dashboard's machines until ctx ends, and treats their heartbeats as if this node had
// received them. So any number of nodes may follow, and none has to lead.
func (d *Discovery) follow(ctx context.Context) {
	var lastProblem string
	for tick := time.Tick(d.config.Timeout / readsPerTimeout); ctx.Err() == nil; {
		listing, err := d.config.Dashboard(ctx)
		live := d.liveMachines(listing.Machines)
		for _, m := range live {
			d.listed.add(m.Item(), beat{at: m.LastHeartbeat}, d.config)
		}
		switch before := d.follower.note(err); {
		case ctx.Err() != nil:
			return
		case err != nil && (before == nil || errors.Is(before, errNotRead)):
			d.config.Log.Warn("cannot read the dashboard; its machines are kept for an hour", zap.Error(err))
		case err == nil && before != nil:
			d.config.Log.Info("following the dashboard", zap.Int("listed", len(listing.Machines)), zap.Int("alive", len(live)))
		}
		if err == nil {
			problem := cmp.Or(d.relay(ctx, live), cmp.Or(listing.Invalid...))
			if text := fmt.Sprint(problem); text != lastProblem && ctx.Err() == nil {
				lastProblem = text
				if problem != nil {
					d.config.Log.Warn("not all of the dashboard's machines are taken", zap.Error(problem))
				}
			}
		}
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// liveMachines returns the machine that was heard last at each address. The dashboard itself still calls a
// machine healthy for a minute after another app has taken its address.
func (d *Discovery) liveMachines(listed []stockdashboard.Machine) map[netip.AddrPort]stockdashboard.Machine {
	live, now := map[netip.AddrPort]stockdashboard.Machine{}, time.Now()
	for _, m := range listed {
		if m.LastHeartbeat.After(now) {
			m.LastHeartbeat = now
		}
		// The margin keeps a machine that is about to expire from being created again.
		fresh := now.Sub(m.LastHeartbeat) < d.config.Timeout*3/4
		m.Imported = true
		if m.Alive && fresh && m.LastHeartbeat.After(live[m.Address()].LastHeartbeat) {
			live[m.Address()] = m
		}
	}
	return live
}

// relay brings the items of listed machines up to date. It goes on after an error, and returns the first.
func (d *Discovery) relay(ctx context.Context, live map[netip.AddrPort]stockdashboard.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout/3) // the next round does whatever is left
	defer cancel()
	session, err := d.config.Coordinator.Session(ctx)
	if err != nil {
		return err
	}
	names, err := session.List(ctx, transport.ItemsDir)
	if err != nil {
		return err
	}
	byAddress := make(map[netip.AddrPort]string, len(names))
	for _, name := range names {
		text, _ := cluster.Unescape(name)
		address, _ := netip.ParseAddrPort(text[strings.LastIndexByte(text, '@')+1:])
		if m, listed := live[address]; listed && byAddress[address] != m.Item() {
			byAddress[address] = name
		}
	}
	var question Question
	for _, m := range live {
		question.Items = append(question.Items, m.Item())
	}
	// The nodes are polled only if a machine that sent heartbeats to Muster now sends them to the dashboard.
	direct := sync.OnceValues(func() (map[string]Beat, error) {
		answers, err := d.config.Poll(ctx, question)
		return newestBeats(answers, directBeats), err
	})
	var group errgroup.Group
	group.SetLimit(relaysAtOnce)
	for address, m := range live {
		group.Go(func() error { return d.relayOne(ctx, session, m, cmp.Or(byAddress[address], m.Item()), direct) })
	}
	return group.Wait()
}

// relayOne updates the item of one listed machine. Holder is the name of the item that has the machine's
// address. The dashboard's entry never overrides a newer announcement that a service made to Muster directly.
func (d *Discovery) relayOne(ctx context.Context, session cluster.Session, m stockdashboard.Machine, holder string, direct func() (map[string]Beat, error)) error {
	entry, err := itemReader{session}.Get(ctx, itemKey(holder))
	var held transport.Machine
	switch {
	case errors.Is(err, cluster.ErrNotFound):
	case err != nil:
		return err
	case json.Unmarshal(entry.Data, &held) != nil: // a broken item is no machine
	case held.App != m.App:
		if !held.Imported && !m.LastHeartbeat.After(entry.Created.Add(maxBeatDelay)) {
			return nil
		}
	case entry.Ephemeral, matchesItem(entry.Data, m.Machine):
		return nil
	case !held.Imported:
		beats, err := direct()
		if last, heard := beats[m.Item()]; err != nil || heard && last.Age-time.Since(m.LastHeartbeat) < d.config.Timeout/2 {
			return nil
		}
	}
	return d.announce(ctx, m.Machine)
}
