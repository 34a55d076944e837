package discovery

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

const (
	// lastPullTime is how long a worker gets to store its last pull after a machine's shard has ended.
	lastPullTime = 2 * metric.WindowLength
	storeTimeout = 30 * time.Second
	// lastSaveTimeout bounds how long a leader's last write can delay the next leader.
	lastSaveTimeout = time.Second
	// closesPerRound keeps a mass departure from delaying arrivals.
	closesPerRound = 200
	staysPerWrite  = 2000
	// A machine that still awaits its first read after slowCheckInterval is checked only once in that interval.
	slowCheckInterval = time.Minute
)

// A recorder writes what a stayTracker has seen to the store.
type recorder struct {
	config  Config
	tracker *stayTracker

	merged bool
	// firstStart says that no leader has stored anything before. firstSpan is then the start of this term's first span.
	firstStart bool
	firstSpan  time.Time
	// listenedThrough is the end of the last span that was stored.
	listenedThrough metric.Window
	// recentChecked and allChecked are when first reads were last looked for.
	recentChecked, allChecked time.Time
}

func (r *recorder) run(ctx context.Context) error {
	failing := false
	for tick := time.Tick(sweepInterval); ; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.tracker.changed:
		case <-tick:
		}
		err := r.round(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			r.config.Log.Warn("cannot record arrivals and departures; trying on", zap.Error(err))
		}
		failing = err != nil
	}
}

// finish stores the end of the term's listening, so that the next leader's span can join it. It writes no stay,
// since that leader may already have written it.
func (r *recorder) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveTimeout)
	defer cancel()
	if stays, gaps, spans := r.tracker.pending(); r.merged && len(stays)+len(gaps) == 0 {
		_ = r.saveListening(ctx, spans) // what is not stored shows as unknown
	}
}

func (r *recorder) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if !r.tracker.observed() {
		return nil
	}
	if !r.merged {
		if err := r.merge(ctx); err != nil {
			return err
		}
	}
	stays, gaps, spans := r.tracker.pending()
	if err := store.AddGaps(ctx, r.config.Documents, gaps); err != nil {
		return err
	}
	r.tracker.savedGaps(gaps)
	if err := r.saveStays(ctx, stays); err != nil {
		return err
	}
	// One write a window is enough, since coverage counts in windows.
	if len(spans) > 1 || len(spans) == 1 && metric.WindowAt(spans[0].To) != r.listenedThrough {
		if err := r.saveListening(ctx, spans); err != nil {
			return err
		}
	}
	if err := r.checkFirstReads(ctx, time.Now()); err != nil {
		return err
	}
	return r.closeDrained(ctx, time.Now())
}

func (r *recorder) merge(ctx context.Context) error {
	spans, err := store.Listenings(ctx, r.config.Documents, time.Time{})
	if err != nil {
		return err
	}
	stays, err := store.OpenStays(ctx, r.config.Documents)
	if err != nil {
		return err
	}
	r.tracker.merge(stays)
	r.merged, r.firstStart = true, len(spans) == 0 && len(stays) == 0
	return nil
}

// saveStays writes the oldest arrivals first, because a reader that sees a stay assumes that all earlier ones
// are stored.
func (r *recorder) saveStays(ctx context.Context, stays []store.Stay) error {
	slices.SortFunc(stays, func(a, b store.Stay) int { return a.Arrived.Compare(b.Arrived) })
	for chunk := range slices.Chunk(stays, staysPerWrite) {
		if err := store.SaveStays(ctx, r.config.Documents, chunk); err != nil {
			return err
		}
		r.tracker.saved(chunk)
	}
	return nil
}

func (r *recorder) saveListening(ctx context.Context, spans []store.Listening) error {
	for _, span := range spans {
		if err := store.SaveListening(ctx, r.config.Documents, r.asStored(span)); err != nil {
			return err
		}
		r.tracker.savedListening(span)
		r.listenedThrough = metric.WindowAt(span.To)
	}
	return nil
}

// asStored moves back the start of an installation's very first span. Queries take a margin off the start of
// each span, for heartbeats lost in the break before it, and the first span follows no break.
func (r *recorder) asStored(span store.Listening) store.Listening {
	if r.firstStart && r.firstSpan.IsZero() {
		r.firstSpan = span.From
	}
	if span.From.Equal(r.firstSpan) {
		span.From = span.From.Add(-BalancerLag - store.LeadIn - metric.WindowLength)
	}
	return span
}

// checkFirstReads notes the stays whose logs are now stored up to their arrival.
func (r *recorder) checkFirstReads(ctx context.Context, now time.Time) error {
	if now.Sub(r.recentChecked) < metric.WindowLength {
		return nil
	}
	all := now.Sub(r.allChecked) >= slowCheckInterval
	unread := r.tracker.stays(func(stay store.Stay) bool {
		return stay.AwaitsFirstRead && (all || now.Sub(stay.Arrived) < slowCheckInterval)
	})
	for chunk := range slices.Chunk(unread, staysPerWrite) {
		newest, err := r.config.NewestBlocks(ctx, chunk)
		if err != nil {
			return err
		}
		for i, stay := range chunk {
			if newest[i].Cursor.Through > metric.WindowAt(stay.Arrived) {
				r.tracker.noteFirstRead(keyOf(stay), time.Now().UTC())
			}
		}
	}
	r.recentChecked = now
	if all {
		r.allChecked = now
	}
	return nil
}

// closeDrained closes the stays of machines that no worker reads any more. It stores their unread tails first.
func (r *recorder) closeDrained(ctx context.Context, now time.Time) error {
	drained := r.tracker.stays(func(stay store.Stay) bool {
		drain := r.config.Timeout
		if stay.Cause == store.DepartureReplaced {
			drain = 0
		}
		return stay.Cause != "" && now.Sub(stay.Departed) >= drain+lastPullTime
	})
	if len(drained) == 0 {
		return nil
	}
	drained = drained[:min(len(drained), closesPerRound)]
	if err := RecordTails(ctx, r.config.Documents, r.config.NewestBlocks, drained...); err != nil {
		return err
	}
	for i := range drained {
		drained[i].Closed = true
	}
	return r.saveStays(ctx, drained)
}
