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
	// lastPullTime is what a worker gets to store its last pull of a shard that has ended.
	lastPullTime = 2 * metric.WindowLength
	storeTimeout = 30 * time.Second
	// lastSaveTimeout bounds how long a leader's last write can delay the next leader.
	lastSaveTimeout = time.Second
	// closesPerRound keeps a mass departure from delaying arrivals.
	closesPerRound = 200
	staysPerWrite  = 2000
	// A machine that is still unread after unreadPatience is looked at only that often.
	unreadPatience = time.Minute
)

// A recorder brings the store up to date with a history.
type recorder struct {
	config  Config
	history *history

	merged bool
	// firstStart says that nobody has listened before, and firstSpan is when this term began to.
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
		case <-r.history.changed:
		case <-tick:
		}
		err := r.round(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			r.config.Log.Warn("cannot record arrivals and departures; trying on", zap.Error(err))
		}
		failing = err != nil
	}
}

// finish stores the end of the term's listening, so that the next leader's can join it. It writes
// no stay, since that leader may already have.
func (r *recorder) finish(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastSaveTimeout)
	defer cancel()
	if stays, gaps, spans := r.history.pending(); r.merged && len(stays)+len(gaps) == 0 {
		_ = r.saveListening(ctx, spans) // what is not stored shows as unknown
	}
}

func (r *recorder) round(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	if !r.history.observed() {
		return nil
	}
	if !r.merged {
		if err := r.merge(ctx); err != nil {
			return err
		}
	}
	stays, gaps, spans := r.history.pending()
	if err := store.AddGaps(ctx, r.config.Documents, gaps); err != nil {
		return err
	}
	r.history.savedGaps(gaps)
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
	r.history.merge(stays)
	r.merged, r.firstStart = true, len(spans) == 0 && len(stays) == 0
	return nil
}

// saveStays writes the oldest arrivals first: who sees a stay relies on seeing the earlier ones.
func (r *recorder) saveStays(ctx context.Context, stays []store.Stay) error {
	slices.SortFunc(stays, func(a, b store.Stay) int { return a.Arrived.Compare(b.Arrived) })
	for chunk := range slices.Chunk(stays, staysPerWrite) {
		if err := store.SaveStays(ctx, r.config.Documents, chunk); err != nil {
			return err
		}
		r.history.saved(chunk)
	}
	return nil
}

func (r *recorder) saveListening(ctx context.Context, spans []store.Listening) error {
	for _, span := range spans {
		if err := store.SaveListening(ctx, r.config.Documents, r.asStored(span)); err != nil {
			return err
		}
		r.history.savedListening(span)
		r.listenedThrough = metric.WindowAt(span.To)
	}
	return nil
}

// asStored spares an installation's very first span the margin that coverage takes off its
// start. That is for machines whose heartbeats were lost in a break, and there has been none.
func (r *recorder) asStored(span store.Listening) store.Listening {
	if r.firstStart && r.firstSpan.IsZero() {
		r.firstSpan = span.From
	}
	if span.From.Equal(r.firstSpan) {
		span.From = span.From.Add(-BalancerLag - store.LeadIn - metric.WindowLength)
	}
	return span
}

func (r *recorder) checkFirstReads(ctx context.Context, now time.Time) error {
	if now.Sub(r.recentChecked) < metric.WindowLength {
		return nil
	}
	all := now.Sub(r.allChecked) >= unreadPatience
	unread := r.history.stays(func(stay store.Stay) bool {
		return stay.AwaitsFirstRead && (all || now.Sub(stay.Arrived) < unreadPatience)
	})
	for chunk := range slices.Chunk(unread, staysPerWrite) {
		newest, err := r.config.NewestBlocks(ctx, chunk)
		if err != nil {
			return err
		}
		for i, stay := range chunk {
			if newest[i].Cursor.Through > metric.WindowAt(stay.Arrived) {
				r.history.noteFirstRead(keyOf(stay), time.Now().UTC())
			}
		}
	}
	if r.recentChecked = now; all {
		r.allChecked = now
	}
	return nil
}

func (r *recorder) closeDrained(ctx context.Context, now time.Time) error {
	drained := r.history.stays(func(stay store.Stay) bool {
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
