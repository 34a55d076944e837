package audit

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/store"
)

// A Filter selects entries. Its zero fields select all.
type Filter struct {
	App string
	// Installation keeps only the entries that concern no app.
	Installation bool
	// VersionsOf keeps only the entries that made a version of this subject of the App.
	VersionsOf string
	// From is included, and To is not.
	From, To time.Time
	// Before, if set, keeps only the entries older than the one with this ID. It is the cursor for paging.
	Before string
	Keep   func(Entry) bool
	// Limit must be set.
	Limit      int
	WithBodies bool
}

func (f Filter) matches(e Entry) bool {
	return (f.App == "" && !f.Installation || e.App == f.App) && (f.VersionsOf == "" || e.Subject == f.VersionsOf && e.Version != 0) &&
		!e.Time.Before(f.From) && (f.Before == "" || e.ID < f.Before) && (f.Keep == nil || f.Keep(e))
}

// List returns the latest matching entries first. It fails if the store does.
func (l Log) List(ctx context.Context, f Filter) ([]Entry, error) {
	if !f.To.IsZero() && (f.Before == "" || idAt(f.To) < f.Before) {
		f.Before = idAt(f.To)
	}
	// An entry reaches the store before it leaves the outbox, so this order misses none.
	found, err := l.Waiting(ctx, f)
	if err == nil {
		var stored []Entry
		stored, err = l.stored(ctx, f)
		found = append(found, stored...)
	}
	slices.SortStableFunc(found, func(a, b Entry) int { return strings.Compare(b.ID, a.ID) })
	found = slices.CompactFunc(found, func(a, b Entry) bool { return a.ID == b.ID })
	found = found[:min(len(found), f.Limit)]
	if err == nil && f.WithBodies {
		err = l.addBodies(ctx, found)
	}
	if err != nil {
		return nil, fmt.Errorf("read the audit log: %w", err)
	}
	return found, nil
}

// Waiting returns the matching entries that have not been moved to the store yet. It works while the store is down.
func (l Log) Waiting(ctx context.Context, f Filter) ([]Entry, error) {
	session, err := l.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	keys, err := cluster.Children(ctx, session, outbox, nil)
	var found []Entry
	for _, e := range unpack(keys) {
		if !f.WithBodies {
			e.Bodies = Bodies{}
		}
		if f.matches(e) {
			found = append(found, e)
		}
	}
	return found, err
}

func (l Log) stored(ctx context.Context, f Filter) (found []Entry, err error) {
	// Pages overlap by one microsecond, in which there are never this many entries.
	const overlap = 100
	collection, page := entries, store.DocumentFilter{Limit: f.Limit + overlap}
	if f.VersionsOf != "" {
		collection, page.Group = versions, store.Key(f.App, f.VersionsOf)
	} else if f.App != "" || f.Installation {
		page.Group = store.Key(f.App)
	}
	if !f.From.IsZero() {
		page.MinNumber = f.From.UnixMicro()
	}
	if f.Before != "" {
		digits, _, _ := strings.Cut(f.Before, "-")
		micros, _ := strconv.ParseInt(digits, 10, 64)
		page.Below = max(0, micros) + 1
	}
	for len(found) < f.Limit {
		documents, err := l.Documents.List(ctx, collection, page)
		if err != nil {
			return nil, err
		}
		more := len(documents) == page.Limit
		if more {
			page.Below = min(documents[len(documents)-1].Number+1, documents[0].Number)
		}
		for _, document := range documents {
			var e Entry
			if err := json.Unmarshal(document.Body, &e); err != nil {
				return nil, err
			}
			if (!more || document.Number >= page.Below) && f.matches(e) {
				found = append(found, e)
			}
		}
		if !more {
			break
		}
	}
	return found, nil
}

func (l Log) addBodies(ctx context.Context, found []Entry) error {
	ids := make([]string, len(found))
	for i, e := range found {
		ids[i] = e.ID
	}
	documents, err := l.Documents.Get(ctx, bodies, ids)
	for i := 0; err == nil && i < len(documents); i++ {
		if documents[i].Revision != "" {
			err = json.Unmarshal(documents[i].Body, &found[i].Bodies)
		}
	}
	return err
}
