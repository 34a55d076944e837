package fetcher

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

const (
	// failuresPerPull bounds what a search costs the service in one firing.
	failuresPerPull = 10
	busyPause       = 200 * time.Millisecond
)

// A machine is the state of pulling one target. Only its running pull uses it,
// apart from published.
type machine struct {
	fetcher     *Fetcher
	item        string
	shardConfig string
	target      discovery.Target
	clock       clock

	dictionary *registry.Dictionary
	series     metric.Series
	reader     *reader // nil until the start is known
	// away says that its port was closed, or its item gone, since the last read.
	away bool
	// While either of these is set nothing is pulled, so memory stays bounded
	// and the log waits.
	unstored   *packed
	unresolved []registry.Key

	logCheck logCheck
	sharing  sharing
	// lastGap tells a gap that grows from a new one.
	lastGap store.Gap

	// failing says that an error is reported, and no request has been answered since.
	failing   bool
	observed  observations
	published atomic.Pointer[Diagnosis]
}

func (m *machine) retarget(target discovery.Target) {
	if !m.clock.gauged && target.SkewMillis != m.target.SkewMillis {
		m.clock.skew = time.Duration(target.SkewMillis) * time.Millisecond
	}
	m.target = target
}

// pull reads until the machine is caught up, or must wait for the next firing.
func (m *machine) pull(ctx context.Context) error {
	if err := m.prepare(ctx); err != nil {
		return err
	}
	found, elder, err := m.checkElders(ctx)
	if err != nil || found == undecided {
		m.noteFailure(err)
		return err
	}
	if err := m.position(ctx, found); err != nil {
		return err
	}
	if found.shared() {
		return m.standBy(ctx, found, elder)
	}
	if err := m.extendMissing(ctx); err != nil {
		return err
	}
	if err := m.readOn(ctx); err != nil {
		return err
	}
	if err := m.checkLog(ctx); err != nil || m.logCheck.missingFrom == 0 {
		return err
	}
	return errNoLog
}

// edge returns the end of the windows that can be read.
func (m *machine) edge() metric.Window { return m.clock.edge(m.reader.cursor.Offset, time.Now()) }

// readOn reads from the cursor.
func (m *machine) readOn(ctx context.Context) error {
	if d := &m.reader.doubt; d.held != nil && !d.vouched {
		d.vouched = m.fetcher.config.Vouch(ctx, m.target, d.heldSince)
	}
	var failure error
	for reads, failures := 0, 0; failures < failuresPerPull; reads++ {
		rd, due := m.reader.next(m.edge())
		if m.clock.refused() || !due {
			if reads == 0 {
				failure = m.readClock(ctx)
			}
			break
		}
		again, err := m.read(ctx, rd)
		if failure = err; err != nil {
			failures++
		}
		if !again {
			break
		}
	}
	return m.conclude(ctx, failure)
}

// conclude says why the machine is not being read, or else follows its clock.
func (m *machine) conclude(ctx context.Context, failure error) error {
	switch r := m.reader; {
	case failure != nil:
		return failure
	case m.clock.refused():
		return skewError(m.clock.skew)
	case r.search != nil:
		return m.observed.searchFailure
	case r.doubt.held != nil:
		return errDoubted
	}
	current, now := m.reader.cursor, time.Now()
	if offset := m.clock.offset(current.Offset); offset != current.Offset && current.Through >= m.clock.edge(current.Offset, now) {
		return m.commit(ctx, m.reader.shift(offset, now))
	}
	return nil
}

// read makes one request and stores what comes of it.
func (m *machine) read(ctx context.Context, rd read) (again bool, err error) {
	if cost := m.reader.cost(rd); cost > 0 {
		if !m.failing {
			m.report(nil) // a long catch-up shows its progress
		}
		if err := m.fetcher.catchUp.WaitN(ctx, cost); err != nil {
			return false, err
		}
	}
	first, last := rd.seconds(m.reader.cursor.Offset)
	reply, err := m.request(ctx, first, last)
	if errors.Is(err, sentinel.ErrBusy) {
		sleep.For(ctx, busyPause)
		return true, err
	}
	if err != nil {
		result := m.reader.failed(rd, err, time.Now())
		if result.again {
			m.observed.searchFailure = err
		}
		if result.step != nil {
			err = m.commit(ctx, result.step)
			return err == nil, err
		}
		return result.again, err
	}

	if m.clock.refused() { // the read was planned by a clock that this reply shows to be wrong
		reply.Release()
		return false, nil
	}
	if m.opens(reply.Lines) {
		visible := reply.Lines[0].Second
		reply.Release()
		err := m.checkFirstLines(ctx, visible)
		return err == nil, err
	}
	result := m.reader.replied(rd, reply, reply.Received)
	if result.step != nil {
		err = m.pack(ctx, result.step, reply)
	}
	reply.Release()
	if err == nil {
		err = m.flush(ctx)
	}
	return result.again && err == nil, err
}

func (m *machine) request(ctx context.Context, first, last int64) (*sentinel.Reply, error) {
	reply, err := m.fetcher.config.Client.Metrics(ctx, m.target.Endpoint(), first, last)
	m.probe().count(ctx, err)
	if err != nil {
		m.noteFailure(err)
		return nil, err
	}
	m.failing = false
	m.compareClocks(reply)
	m.observed.noteReply(reply)
	return reply, nil
}

// noteFailure forgets, if the port is closed, what may not hold for the next process there.
func (m *machine) noteFailure(err error) {
	if !errors.Is(err, sentinel.ErrUnreachable) {
		return
	}
	m.away, m.sharing.elders, m.logCheck.opened = true, nil, false
	if m.reader != nil {
		m.reader.doubt.interrupted = true
	}
}

// readClock asks for a range that no log has, which returns only the gauges.
func (m *machine) readClock(ctx context.Context) error {
	reply, err := m.request(ctx, 1, 2)
	if err == nil {
		reply.Release()
	}
	if errors.Is(err, sentinel.ErrBrokenLog) { // its very first line is; the heartbeat's reading stands
		return nil
	}
	return err
}

// prepare finishes what an earlier pull left.
func (m *machine) prepare(ctx context.Context) error {
	dictionary, err := m.fetcher.config.Registry.Dictionary(ctx)
	if err != nil {
		return fmt.Errorf("%w: %w", errDictionary, err)
	}
	if dictionary != m.dictionary {
		m.dictionary, m.series, m.reader, m.unstored, m.unresolved = dictionary, metric.Series{}, nil, nil, nil
	}
	if err := m.flush(ctx); err != nil {
		return err
	}
	if m.unresolved != nil {
		if _, err := m.resolve(ctx, m.unresolved...); err != nil {
			return err
		}
	}
	return nil
}

// position finds out where to read.
func (m *machine) position(ctx context.Context, found relation) error {
	if m.reader == nil {
		if err := m.start(ctx); err != nil {
			return err
		}
	}
	if m.sharing.leftTo.IsValid() && !found.shared() {
		if err := m.takeOver(ctx, found); err != nil {
			return err
		}
	}
	if err := m.rewind(ctx); err != nil {
		return err
	}
	return m.rejoin(ctx)
}
