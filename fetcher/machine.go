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
	// failuresPerPull bounds the failed requests of one firing, so that searching a broken log puts little load on
	// the service.
	failuresPerPull = 10
	busyPause       = 200 * time.Millisecond
)

// A machine is the state of pulling one target. Only its running pull uses it,
// apart from published and offer.
type machine struct {
	fetcher     *Fetcher
	item        string
	shardConfig string
	target      discovery.Target
	clock       clock

	dictionary *registry.Dictionary
	series     metric.Series
	reader     *reader // nil until the start is known
	// wasUnreachable says that the port was closed, or the machine's item gone, since the last read.
	wasUnreachable bool
	// unstored waits for the store, and unresolved for the dictionary. While either is set nothing is pulled, so
	// memory stays bounded. The lines stay in the service's log meanwhile.
	unstored   *packed
	unresolved []registry.Key

	logCheck logCheck
	sharing  sharing
	// lastGap is the gap stored last. A gap that only grows is not logged or counted again.
	lastGap store.Gap

	// failing says that an error is reported, and no request has been answered since.
	failing   bool
	observed  observations
	published atomic.Pointer[Diagnosis]
	offer     atomic.Pointer[liveOffer]
}

func (m *machine) setTarget(target discovery.Target) {
	if !m.clock.fromReplies && target.SkewMillis != m.target.SkewMillis {
		m.clock.skew = time.Duration(target.SkewMillis) * time.Millisecond
	}
	m.target = target
}

// pull reads until the machine is caught up, or must wait for the next firing.
func (m *machine) pull(ctx context.Context) error {
	if err := m.prepare(ctx); err != nil {
		return err
	}
	found, older, err := m.checkSiblings(ctx)
	if err != nil || found == undecided {
		m.noteFailure(err)
		return err
	}
	if err := m.seek(ctx, found); err != nil {
		return err
	}
	if found.shared() {
		return m.standBy(ctx, found, older)
	}
	if err := m.extendMissing(ctx); err != nil {
		return err
	}
	if err := m.readFromCursor(ctx); err != nil {
		return err
	}
	if err := m.checkLog(ctx); err != nil || m.logCheck.missingFrom == 0 {
		return err
	}
	return errNoLog
}

// edge returns the end of the windows that can be read.
func (m *machine) edge() metric.Window { return m.clock.edge(m.reader.cursor.Offset, time.Now()) }

// readFromCursor makes the reads that the reader asks for, until none is due or too many have failed.
func (m *machine) readFromCursor(ctx context.Context) error {
	if d := &m.reader.continuity; d.pending != nil && !d.confirmed {
		d.confirmed = m.fetcher.config.Vouch(ctx, m.target, d.pendingSince)
	}
	var failure error
	for reads, failures := 0, 0; failures < failuresPerPull; reads++ {
		rd, due := m.reader.next(m.edge())
		if m.clock.unusable() || !due {
			if reads == 0 {
				failure = m.readClock(ctx)
			}
			break
		}
		again, err := m.read(ctx, rd)
		failure = err
		if err != nil {
			failures++
		}
		if !again {
			break
		}
	}
	return m.finishPull(ctx, failure)
}

// finishPull returns the reason why the machine is not being read, if there is one. Otherwise it applies any
// change of the machine's clock offset.
func (m *machine) finishPull(ctx context.Context, failure error) error {
	switch r := m.reader; {
	case failure != nil:
		return failure
	case m.clock.unusable():
		return skewError(m.clock.skew)
	case r.search != nil:
		return m.observed.searchFailure
	case r.continuity.pending != nil:
		return errUnconfirmed
	}
	current, now := m.reader.cursor, time.Now()
	if offset := m.clock.offset(current.Offset); offset != current.Offset && current.Through >= m.clock.edge(current.Offset, now) {
		return m.commit(ctx, m.reader.changeOffset(offset, now))
	}
	return nil
}

// read makes one request and stores what comes of it.
func (m *machine) read(ctx context.Context, rd read) (again bool, err error) {
	var permit pagePermit
	if cost := m.reader.cost(rd, int(m.fetcher.usualDensity.Load())); cost > 0 {
		if !m.failing {
			m.report(nil) // a long catch-up shows its progress
		}
		if permit, err = m.fetcher.catchUp.admit(ctx, cost); err != nil {
			return false, err
		}
		defer permit.release()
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

	permit.keep()
	if m.clock.unusable() { // this reply shows that the read was planned with a wrong skew
		reply.Release()
		return false, nil
	}
	if m.needsStartCheck(reply.Lines) {
		visible := reply.Lines[0].Second
		reply.Release()
		permit.release()
		err := m.checkFirstLines(ctx, visible)
		return err == nil, err
	}
	result := m.reader.replied(rd, reply, reply.Received)
	if result.step != nil {
		m.fetcher.noteDensity(len(reply.Lines) / int(max(1, rd.to-rd.from)))
		err = m.pack(ctx, result.step, reply)
	}
	reply.Release()
	permit.release()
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

// noteFailure resets what is known about the process if its port is closed, since another process may open it next.
func (m *machine) noteFailure(err error) {
	if !errors.Is(err, sentinel.ErrUnreachable) {
		return
	}
	m.wasUnreachable, m.sharing.siblings, m.logCheck.startChecked = true, nil, false
	if m.reader != nil {
		m.reader.continuity.interrupted = true
	}
}

// readClock learns the machine's time. It asks for a range that no log has, so the reply holds only the gauge
// lines, which are stamped with that time.
func (m *machine) readClock(ctx context.Context) error {
	reply, err := m.request(ctx, 1, 2)
	if err == nil {
		reply.Release()
	}
	if errors.Is(err, sentinel.ErrBrokenLog) { // the log's very first line is broken; keep the skew from the heartbeat
		return nil
	}
	return err
}

// prepare starts over if the dictionary was replaced, and retries the writes and look-ups that an earlier pull
// left undone.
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

// seek sets the cursor to where reading must go on.
func (m *machine) seek(ctx context.Context, found logRelation) error {
	if m.reader == nil {
		if err := m.start(ctx); err != nil {
			return err
		}
	}
	if m.sharing.readBy.IsValid() && !found.shared() {
		if err := m.takeOver(ctx, found); err != nil {
			return err
		}
	}
	if err := m.rewind(ctx); err != nil {
		return err
	}
	return m.resumeAfterAbsence(ctx)
}
