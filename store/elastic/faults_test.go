package elastic

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

var faultCases = []testCase{
	{"Overload", overload},
	{"HalfOfEachBulkRejected", halfRejected},
	{"ItemFailure", itemFailure},
	{"BulksAreSplit", bulksAreSplit},
	{"PartialResults", partialResults},
	{"UnexpectedReplies", unexpectedReplies},
	{"LostReplyShowsAsConflict", lostReply},
}

func answering(status int, body string) func(exchange) {
	return func(e exchange) { e.answer(status, []byte(body)) }
}

func manyBlocks(count, rowBytes int) (blocks []metric.Block) {
	for i := range metric.Window(count) {
		blocks = append(blocks, metric.Block{Series: shop, Window: noon + 1 + i, Rows: make([]byte, rowBytes)})
	}
	return blocks
}

func overload(f fixture) {
	s, p := f.openProxied()
	reject := answering(http.StatusTooManyRequests, searchserver.Rejection)
	p.inject("", func(e exchange) {
		if e.number%3 != 0 {
			reject(e)
		} else {
			e.pass()
		}
	})
	f.check(errors.Join(append(append(f.writes(s), f.searches(s)...), f.getError(s))...))
	if count := f.countBlocks(s); count != 2 {
		f.Errorf("%d blocks are stored, want 2", count)
	}

	lasting := p.inject("/_bulk", reject)
	f.wantError(s.Put(f.Context(), oneBlock), "queue is full")
	if lasting.met.Load() != maxAttempts {
		f.Errorf("made %d attempts, want %d", lasting.met.Load(), maxAttempts)
	}

	s.client.firstPause = time.Hour
	ctx, cancel := context.WithCancel(f.Context())
	defer cancel()
	err := s.client.retry(ctx, func() error {
		defer cancel()
		_, err := s.client.sendBulk(ctx, []byte("\n"), 1)
		return err
	})
	if !errors.Is(err, context.Canceled) {
		f.Errorf("a cancelled pause returned %v", err)
	}
}

func halfRejected(f fixture) {
	s, p := f.openProxied()
	p.inject("/_bulk", func(e exchange) { searchserver.RejectHalf(e, e.request, e.body, e.upstream) })
	f.check(s.Put(f.Context(), manyBlocks(1000, 1))) // more than maxAttempts halvings clear
	if count := f.countBlocks(s); count != 1001 {
		f.Errorf("%d blocks are stored, want 1001", count)
	}

	// An accepted item that was sent again would come back as a conflict.
	var documents []store.Document
	var ids []string
	for i := range 8 {
		documents, ids = append(documents, note(strconv.Itoa(i))), append(ids, strconv.Itoa(i))
	}
	revisions, err := s.Swap(f.Context(), notes, documents)
	f.check(err)
	stored, err := s.Get(f.Context(), notes, ids)
	f.check(err)
	for i, d := range stored {
		if d.Revision == "" || d.Revision != revisions[i] {
			f.Errorf("document %s has revision %q, but Swap said %q", d.ID, d.Revision, revisions[i])
		}
	}
}

func itemFailure(f fixture) {
	s, p := f.openProxied()
	corrupting := p.inject("/_bulk", func(e exchange) {
		e.answer(http.StatusOK, e.ask(bytes.Replace(e.body, []byte(`"series"`), []byte(`"stray"`), 1)))
	})
	f.wantError(s.Put(f.Context(), manyBlocks(3, 1)), "stray")
	if corrupting.met.Load() != 1 {
		f.Errorf("a lasting failure was tried %d times", corrupting.met.Load())
	}
	f.wantError(s.Put(f.Context(), []metric.Block{{Series: shop, Window: -1}}), "outside the years")
	f.wantError(s.Delete(f.Context(), "no*", []string{"a"}), "lower-case letters")
}

func bulksAreSplit(f fixture) {
	const count, rowBytes = 40, 100_000
	s, p := f.openProxied()
	p.inject("/_bulk", func(e exchange) {
		if len(e.body) > maxBulkBytes+2*rowBytes {
			f.Errorf("a bulk has %d bytes", len(e.body))
		}
		e.pass()
	})
	f.check(s.Put(f.Context(), manyBlocks(count, rowBytes)))
	if got := f.countBlocks(s); got != count+1 {
		f.Errorf("%d blocks are stored, want %d", got, count+1)
	}
}

func partialResults(f fixture) {
	s, p := f.openProxied()
	const failed = `"_shards":{"total":2,"successful":1,"failed":1,"failures":[{"reason":{"type":"x","reason":"bad segment"}}]}`
	for state, want := range map[string]string{
		failed: "bad segment",
		`"_shards":{"total":2,"successful":1,"failed":0}`:                  "only 1 of 2 shards",
		`"_shards":{"total":1,"successful":1,"failed":0},"timed_out":true`: "timed out",
	} {
		p.inject("/_search", answering(http.StatusOK, `{`+state+`,"hits":{"hits":[]}}`))
		for _, err := range f.searches(s) {
			f.wantError(err, want)
		}
	}

	p.inject("/_search", answering(http.StatusNotFound, `{"error":{"type":"`+typeNoIndex+`","index":"one-of-many"}}`))
	f.wantError(s.Scan(f.Context(), allShop, func(metric.Block) error { return nil }), typeNoIndex)

	p.inject("/_refresh", answering(http.StatusOK, `{`+failed+`}`))
	for _, err := range f.searches(s)[:2] {
		f.wantError(err, "bad segment")
	}

	p.inject("/_mget", answering(http.StatusOK, `{"docs":[{"_id":"a","error":{"type":"x","reason":"bad segment"}}]}`))
	f.wantError(f.getError(s), "bad segment")
}

func unexpectedReplies(f fixture) {
	s, p := f.openProxied()
	f.check(s.Ping(f.Context()))
	for _, status := range []int{http.StatusOK, http.StatusFound, http.StatusNotFound, http.StatusBadGateway} {
		for _, body := range []string{`{}`, `<html>private</html>`, `{"docs":[{}],"items":[{}],"error":"private"}`} {
			p.inject("", answering(status, body))
			for i, err := range append(append(f.writes(s), f.searches(s)...), f.getError(s), s.Ping(f.Context())) {
				if err == nil || strings.Contains(err.Error(), "private") {
					f.Errorf("call %d, answered %d %s, returned %v", i, status, body, err)
				}
			}
		}
	}
}

func lostReply(f fixture) {
	s, p := f.openProxied()
	p.inject("/_bulk", func(e exchange) {
		if e.number == 1 {
			e.ask(e.body)
			panic(http.ErrAbortHandler)
		}
		e.pass()
	})
	revision := f.swap(s, note("b"))
	stored, err := s.Get(f.Context(), notes, []string{"b"})
	f.check(err)
	if revision != "" || stored[0].Revision == "" {
		f.Errorf("Swap said %q and Get %q, want a conflict with the stored write", revision, stored[0].Revision)
	}
}
