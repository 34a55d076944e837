package discovery

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"sync"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/transport"
)

// ErrRefused reports a heartbeat that will not be accepted as it is.
var ErrRefused = errors.New("heartbeat refused")

// ErrDeferred reports a heartbeat that is accepted, and recorded once the coordinator answers.
var ErrDeferred = errors.New("the heartbeat waits for the coordinator")

// coordinatorTimeout is how long a heartbeat waits for the coordinator. Spring Cloud Alibaba sends a heartbeat
// inside /actuator/health, for which Kubernetes allows one second by default.
const coordinatorTimeout = 400 * time.Millisecond

// errUnverifiedBeat refuses an unverified heartbeat for a verified machine. Anyone could otherwise change the
// machine's item, or keep it alive after another process has its address.
var errUnverifiedBeat = fmt.Errorf("%w: the machine is verified, and this heartbeat is neither from its address nor has the token", ErrRefused)

// Beat takes a heartbeat that came from source. It writes to the coordinator
// only if the machine has no item, or has changed, and reads it only if the mirror cannot tell. The error is ErrDeferred or wraps ErrRefused.
func (d *Discovery) Beat(ctx context.Context, heartbeat sentinel.Heartbeat, source netip.Addr) error {
	now := time.Now()
	machine := transport.Machine{
		App: heartbeat.App, AppType: heartbeat.AppType, IP: heartbeat.Address.Addr(), Port: heartbeat.Address.Port(),
		Hostname: heartbeat.Hostname, Version: heartbeat.Version,
	}
	if !heartbeat.Clock.IsZero() {
		machine.SkewMillis = cmp.Or(heartbeat.Clock.Sub(now).Milliseconds(), 1) // 0 would mean unknown
	}
	if d.config.Routes.NeedSource(machine.App, machine.Address()) {
		machine.Source = source
	}
	dialled := d.config.Routes.Endpoint(machine.App, machine.Address(), source).Address.Addr()
	machine.Unverified = !heartbeat.Vouched && source != dialled
	latest := beat{at: now, source: source, clock: heartbeat.Clock}
	// The mirror may not show yet that a machine has become verified, so it cannot clear an unverified heartbeat.
	if !machine.Unverified && !d.backlog.stalled.Load() {
		if name, found := d.mirror.unchanged(machine); found {
			d.direct.add(name, latest, d.config)
			return nil
		}
	}
	return d.record(ctx, machine, latest)
}

// record takes a heartbeat to the coordinator, or else to the backlog.
func (d *Discovery) record(ctx context.Context, machine transport.Machine, latest beat) error {
	if err := machine.Validate(); err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	err := ErrDeferred
	if !d.backlog.stalled.Load() {
		ctx, cancel := context.WithTimeout(ctx, coordinatorTimeout)
		defer cancel()
		err = d.announce(ctx, machine)
	}
	if errors.Is(err, ErrRefused) {
		return err
	}
	// An unverified heartbeat counts only after announce has checked that the machine is not a verified one.
	if err == nil || !machine.Unverified {
		d.direct.add(machine.Item(), latest, d.config)
	}
	if err == nil {
		return nil
	}
	d.backlog.stalled.Store(true)
	if !d.backlog.add(machine, latest, 2*d.config.MaxMachines) {
		d.receiver.interrupt()
	}
	return ErrDeferred
}

// announce creates or updates the machine's item, unless that is already up to date or the service keeps it itself.
func (d *Discovery) announce(ctx context.Context, machine transport.Machine) error {
	session, err := d.config.Coordinator.Session(ctx)
	if err != nil {
		return err
	}
	name := machine.Item()
	key := itemKey(name)
	entry, err := session.Get(ctx, key)
	missing := errors.Is(err, cluster.ErrNotFound)
	switch {
	case missing:
		if err = d.itemCount.admit(ctx, session, machine, d.config); errors.Is(err, ErrRefused) {
			d.receiver.interrupt()
		}
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: Muster may not read its item in the coordinator", ErrRefused)
	case err == nil && machine.Unverified && !entry.Ephemeral && isVerified(entry.Data):
		return errUnverifiedBeat
	case err == nil && (entry.Ephemeral || matchesItem(entry.Data, machine)):
		return nil
	}
	if err != nil {
		return err
	}
	if stored := (transport.Machine{}); !missing {
		_ = json.Unmarshal(entry.Data, &stored) // a broken item has no delay
		machine.DelayMillis = stored.DelayMillis
	}
	data, err := json.Marshal(machine)
	if err != nil {
		return err
	}
	op := cluster.Update(key, data, entry.Version)
	if missing {
		op = cluster.Create(key, data)
	}
	if err = session.Commit(ctx, op); errors.Is(err, cluster.ErrExists) || errors.Is(err, cluster.ErrVersion) {
		err = nil // another node took a beat of the same machine
	}
	if err == nil {
		d.mirror.wrote(name, func(it item) bool {
			return it != nil && (it.Version > entry.Version || it.Created.After(entry.Created))
		})
	}
	return err
}

func isVerified(item []byte) bool {
	var stored transport.Machine
	return json.Unmarshal(item, &stored) == nil && stored.Verified()
}

// skewClamp bounds the skews that are compared. A service may send a value that is no clock at all. Its skew
// would then change with every heartbeat, and cause a write each time.
const skewClamp = 365 * 24 * time.Hour

func matchesItem(data []byte, machine transport.Machine) bool {
	var stored transport.Machine
	return json.Unmarshal(data, &stored) == nil && describes(stored, machine)
}

// describes reports whether a stored machine is up to date. It ignores a small change of the skew, which is measured
// again with each heartbeat.
func describes(stored, machine transport.Machine) bool {
	skew := func(m transport.Machine) time.Duration {
		return time.Duration(min(max(m.SkewMillis, -skewClamp.Milliseconds()), skewClamp.Milliseconds())) * time.Millisecond
	}
	drift := skew(stored) - skew(machine)
	stored.SkewMillis, stored.DelayMillis = machine.SkewMillis, machine.DelayMillis
	return stored == machine && drift.Abs() <= metric.WindowLength
}

// itemCountTTL bounds how often a burst of new machines makes this node list the items.
const itemCountTTL = time.Second

// An itemCount is a recent count of the items, used to refuse new machines past the limits.
type itemCount struct {
	mu       sync.Mutex
	taken    time.Time
	machines int
	apps     map[string]bool
}

func (c *itemCount) admit(ctx context.Context, session cluster.Session, machine transport.Machine, config Config) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.taken) > itemCountTTL {
		names, err := session.List(ctx, transport.ItemsDir)
		if err != nil {
			return err
		}
		c.taken, c.machines, c.apps = time.Now(), len(names), map[string]bool{}
		for _, name := range names {
			c.apps[appOfItem(name)] = true
		}
	}
	if err := checkCaps(config, c.machines, c.apps, machine.App); err != nil {
		return fmt.Errorf("%w: %w", ErrRefused, err)
	}
	c.machines, c.apps[machine.App] = c.machines+1, true
	return nil
}

// checkCaps says why there is no room for one more machine of the app.
func checkCaps(config Config, machines int, apps map[string]bool, app string) error {
	switch {
	case machines >= config.MaxMachines:
		return fmt.Errorf("the limit of %d machines is reached; --max-machines raises it", config.MaxMachines)
	case len(apps) >= config.MaxApps && !apps[app]:
		return fmt.Errorf("the limit of %d apps is reached; --max-apps raises it", config.MaxApps)
	}
	return nil
}
