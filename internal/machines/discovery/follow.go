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
	// readsPerTimeout makes one read for each heartbeat, by default.
	readsPerTimeout = 6
	relaysAtOnce    = 16
)

// A Sight is what a node can see of the stock dashboard. The zero Sight is that of
// a node that follows none, or has waited out the OutageHold.
type Sight string

// The sights.
const (
	SightClear Sight = "clear"
	SightLost  Sight = "lost"
)

func anySees(answers []Answer, sight Sight) bool {
	return slices.ContainsFunc(answers, func(a Answer) bool { return a.Sight == sight })
}

// dashboardIsLost reports whether nodes follow a dashboard, and none can read it.
func dashboardIsLost(answers []Answer) bool {
	return anySees(answers, SightLost) && !anySees(answers, SightClear)
}

// A follower is this node's state of reading the dashboard.
type follower struct {
	mu      sync.Mutex
	read    time.Time // the last time that it could, or the start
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

func (d *Discovery) sight() (Sight, error) {
	d.follower.mu.Lock()
	defer d.follower.mu.Unlock()
	switch since := time.Since(d.follower.read); {
	case d.config.Dashboard == nil, since > OutageHold:
		return "", d.follower.failure
	case d.follower.failure != nil, since > d.config.Timeout/2:
		return SightLost, d.follower.failure
	}
	return SightClear, nil
}

// DashboardError says why no node can read the dashboard, if any has tried.
func (d *Discovery) DashboardError(ctx context.Context) string {
	answers, _ := d.config.Poll(ctx, Question{})
	var failure string
	for _, answer := range answers {
		if answer.Sight == SightClear {
			return ""
		}
		failure = cmp.Or(failure, answer.DashboardError)
	}
	return failure
}

// follow takes the heartbeats that the dashboard has had for heartbeats to this
// node. So any number of nodes may follow, and none has to lead.
func (d *Discovery) follow(ctx context.Context) {
	var complaint string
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
			if text := fmt.Sprint(problem); text != complaint && ctx.Err() == nil {
				if complaint = text; problem != nil {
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

// liveMachines returns, by address, the last to be heard there: a dashboard calls
// a machine healthy for a minute after another app has taken its address.
func (d *Discovery) liveMachines(listed []stockdashboard.Machine) map[netip.AddrPort]stockdashboard.Machine {
	live, now := map[netip.AddrPort]stockdashboard.Machine{}, time.Now()
	for _, m := range listed {
		if m.LastHeartbeat.After(now) {
			m.LastHeartbeat = now
		}
		// The margin keeps a machine that is about to expire from being created again.
		fresh := now.Sub(m.LastHeartbeat) < d.config.Timeout*3/4
		if m.Imported = true; m.Alive && fresh && m.LastHeartbeat.After(live[m.Address()].LastHeartbeat) {
			live[m.Address()] = m
		}
	}
	return live
}

// relay brings the items of listed machines up to date. It goes on after an error, and returns the first.
func (d *Discovery) relay(ctx context.Context, live map[netip.AddrPort]stockdashboard.Machine) error {
	ctx, cancel := context.WithTimeout(ctx, d.config.Timeout/3) // the next read takes the rest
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
	// Only a machine that has gone back to the dashboard needs this.
	direct := sync.OnceValues(func() (map[string]Beat, error) {
		answers, err := d.config.Poll(ctx, question)
		return youngest(answers, directBeats), err
	})
	var group errgroup.Group
	group.SetLimit(relaysAtOnce)
	for address, m := range live {
		group.Go(func() error { return d.relayOne(ctx, session, m, cmp.Or(byAddress[address], m.Item()), direct) })
	}
	return group.Wait()
}

// relayOne is given the name of the item at the machine's address. What the
// dashboard remembers never overrides what a service has since told us itself.
func (d *Discovery) relayOne(ctx context.Context, session cluster.Session, m stockdashboard.Machine, holder string, direct func() (map[string]Beat, error)) error {
	entry, err := itemReader{session}.Get(ctx, itemKey(holder))
	var held transport.Machine
	switch {
	case errors.Is(err, cluster.ErrNotFound):
	case err != nil:
		return err
	case json.Unmarshal(entry.Data, &held) != nil: // a broken item is no machine
	case held.App != m.App:
		if !held.Imported && !m.LastHeartbeat.After(entry.Created.Add(beatTransit)) {
			return nil
		}
	case entry.Ephemeral, describes(entry.Data, m.Machine):
		return nil
	case !held.Imported:
		beats, err := direct()
		if last, heard := beats[m.Item()]; err != nil || heard && last.Age-time.Since(m.LastHeartbeat) < d.config.Timeout/2 {
			return nil
		}
	}
	return d.announce(ctx, m.Machine)
}
