package storetest

import (
	"fmt"
	"strconv"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/store"
)

const racers = 6

// race runs one goroutine for each racer, and waits for them.
func (f fixture) race(run func(racer int) error) {
	f.Helper()
	var group errgroup.Group
	for racer := range racers {
		group.Go(func() error { return run(racer) })
	}
	f.check(group.Wait())
}

func concurrentCreates(f fixture) {
	const ids = 30
	var revisions [racers][]store.Revision
	f.race(func(racer int) (err error) {
		var documents []store.Document
		for id := range ids {
			documents = append(documents, document(strconv.Itoa(id), "g", int64(racer)))
		}
		revisions[racer], err = f.store.Swap(f.Context(), notes, documents)
		return err
	})
	for id := range ids {
		var winners []store.Document
		for racer := range racers {
			d := document(strconv.Itoa(id), "g", int64(racer))
			d.Revision = revisions[racer][id]
			if d.Revision != "" {
				winners = append(winners, d)
			}
		}
		if len(winners) != 1 {
			f.Fatalf("document %d was created %d times", id, len(winners))
		}
		f.wantGet(winners...)
	}
}

func concurrentIncrements(f fixture) {
	const each = 8
	f.race(func(int) error {
		// Every conflict is another racer's success, which bounds the attempts.
		done := 0
		for range racers * each {
			read, err := f.store.Get(f.Context(), notes, []string{"counter"})
			if err != nil {
				return err
			}
			next := document("counter", "g", read[0].Number+1)
			next.Revision = read[0].Revision
			revisions, err := f.store.Swap(f.Context(), notes, []store.Document{next})
			if err != nil {
				return err
			}
			if revisions[0] != "" {
				done++
			}
			if done == each {
				return nil
			}
		}
		return fmt.Errorf("more conflicts than rival writes: only %d of %d increments succeeded", done, each)
	})
	got, err := f.store.Get(f.Context(), notes, []string{"counter"})
	f.check(err)
	if got[0].Number != racers*each {
		f.Errorf("counter = %d, want %d", got[0].Number, racers*each)
	}
}

func listSeesOwnWrites(f fixture) {
	f.race(func(racer int) error {
		group := strconv.Itoa(racer)
		for i := range 8 {
			d := document(fmt.Sprint(racer, "/", i), group, int64(i))
			if _, err := f.store.Swap(f.Context(), notes, []store.Document{d}); err != nil {
				return err
			}
			listed, err := f.store.List(f.Context(), notes, store.DocumentFilter{Group: group})
			if err != nil {
				return err
			}
			if len(listed) != i+1 {
				return fmt.Errorf("listed %d documents after %d writes", len(listed), i+1)
			}
		}
		return nil
	})
}
