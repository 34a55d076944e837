package store_test

import (
	"context"
	"errors"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var address = netip.MustParseAddrPort("127.0.0.1:8719")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect returns a check of a list and its error, which keeps the order.
func expect[T comparable](t *testing.T, want ...T) func([]T, error) {
	return func(got []T, err error) {
		t.Helper()
		if err != nil || !slices.Equal(got, want) {
			t.Errorf("got %v (%v), want %v", got, err, want)
		}
	}
}

func at(second int64) time.Time { return time.Unix(second, 0).UTC() }

func gap(app string, from, to metric.Window) store.Gap {
	return store.Gap{App: app, Address: address, From: from, To: to, Cause: store.GapNoLog}
}

func closedStay(arrived, departed int64) store.Stay {
	return store.Stay{App: "shop", Address: address, Hostname: "a", Arrived: at(arrived), Departed: at(departed), Closed: true}
}

// racing runs another writer just before its first write.
type racing struct {
	store.Documents
	rival func()
}

func (r *racing) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	if r.rival != nil {
		r.rival()
		r.rival = nil
	}
	return r.Documents.Swap(ctx, collection, documents)
}

func TestAGapOnlyGrows(t *testing.T) {
	ctx, s := t.Context(), memstore.New()
	must(t, store.AddGaps(ctx, s, []store.Gap{gap("shop", 10, 12), gap("shop", 10, 14), gap("shop", 10, 13)}))
	must(t, store.AddGaps(ctx, s, []store.Gap{gap("shop", 10, 11)}))
	expect(t, gap("shop", 10, 14))(store.Gaps(ctx, s, "shop", 0, 99))

	otherCause := gap("shop", 10, 11)
	otherCause.Cause = store.GapLogRolled
	must(t, store.AddGaps(ctx, s, []store.Gap{gap("shop", 10, 20), otherCause}))
	expect(t, otherCause, gap("shop", 10, 20))(store.Gaps(ctx, s, "shop", 0, 99))
}

func TestOfTwoWritersOfAGapTheLongerWins(t *testing.T) {
	for _, rivalEnd := range []metric.Window{15, 25} {
		ctx, s := t.Context(), memstore.New()
		rival := func() { must(t, store.AddGaps(ctx, s, []store.Gap{gap("shop", 10, rivalEnd)})) }
		must(t, store.AddGaps(ctx, &racing{s, rival}, []store.Gap{gap("shop", 10, 20)}))
		expect(t, gap("shop", 10, max(20, rivalEnd)))(store.Gaps(ctx, s, "shop", 0, 99))
	}
}

func TestGapsAreSelectedByAppAndOverlap(t *testing.T) {
	ctx, s := t.Context(), memstore.New()
	early, other, late := gap("shop", 10, 20), gap("cart", 15, 40), gap("shop", 30, 35)
	must(t, store.AddGaps(ctx, s, []store.Gap{late, other, early}))
	expect(t, early, other, late)(store.Gaps(ctx, s, "", 19, 31))
	expect(t, early, late)(store.Gaps(ctx, s, "shop", 19, 31))
	expect(t, other)(store.Gaps(ctx, s, "", 20, 30))
}

func TestAStayIsListedAtAnyTimeUntilItIsClosed(t *testing.T) {
	ctx, s, stay := t.Context(), memstore.New(), closedStay(100, 200)
	stay.Closed = false
	must(t, store.SaveStays(ctx, s, []store.Stay{stay}))
	listed, none := expect(t, stay), expect[store.Stay](t)
	listed(store.OpenStays(ctx, s))
	listed(store.OpenAppStays(ctx, s, "shop"))
	listed(store.HostStays(ctx, s, "shop", "a", at(999)))
	none(store.HostStays(ctx, s, "shop", "b", at(0)))
	none(store.AppStays(ctx, s, "cart", at(0)))

	stay.Closed = true
	must(t, store.SaveStays(ctx, s, []store.Stay{stay}))
	none(store.OpenStays(ctx, s))
	none(store.OpenAppStays(ctx, s, ""))
	expect(t, stay)(store.AppStays(ctx, s, "shop", at(200)))
	none(store.AppStays(ctx, s, "shop", at(201)))
}

func TestAStayThatAnotherNodeWritesMeanwhileIsAnError(t *testing.T) {
	ctx, s := t.Context(), memstore.New()
	rival := func() { must(t, store.SaveStays(ctx, s, []store.Stay{closedStay(100, 300)})) }
	if err := store.SaveStays(ctx, &racing{s, rival}, []store.Stay{closedStay(100, 200)}); err == nil {
		t.Error("the conflict was not reported")
	}
	expect(t, closedStay(100, 300))(store.AppStays(ctx, s, "shop", at(0)))
}

func TestAListeningSpanOnlyGrows(t *testing.T) {
	ctx, s := t.Context(), memstore.New()
	first, second := store.Listening{From: at(100), To: at(200)}, store.Listening{From: at(300), To: at(400)}
	for _, span := range []store.Listening{{From: at(100), To: at(150)}, first, {From: at(100), To: at(170)}, second} {
		must(t, store.SaveListening(ctx, s, span))
	}
	expect(t, second, first)(store.Listenings(ctx, s, at(200)))
	expect(t, second)(store.Listenings(ctx, s, at(201)))
}

func TestOnlyRecordsThatEndedBeforeTheCutAreDropped(t *testing.T) {
	ctx, s := t.Context(), memstore.New()
	const cut, cutSecond = 40, 40 * metric.WindowSeconds
	open, span := closedStay(1, 2), store.Listening{From: at(20), To: at(cutSecond)}
	open.Closed = false
	must(t, errors.Join(
		store.AddGaps(ctx, s, []store.Gap{gap("shop", 1, cut-1), gap("shop", 2, cut)}),
		store.SaveStays(ctx, s, []store.Stay{open, closedStay(10, cutSecond-1), closedStay(20, cutSecond)}),
		store.SaveListening(ctx, s, store.Listening{From: at(10), To: at(cutSecond - 1)}), store.SaveListening(ctx, s, span),
		store.DropRecordsBefore(ctx, s, 0), // what retention passes before anything has aged out
		store.DropRecordsBefore(ctx, s, cut),
	))
	expect(t, gap("shop", 2, cut))(store.Gaps(ctx, s, "", 0, 99))
	expect(t, open, closedStay(20, cutSecond))(store.AppStays(ctx, s, "", at(0)))
	expect(t, open, closedStay(20, cutSecond))(store.HostStays(ctx, s, "shop", "a", at(0)))
	expect(t, span)(store.Listenings(ctx, s, at(0)))
}
