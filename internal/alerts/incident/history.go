package incident

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/store"
)

// history has the incidents that have ended, grouped by app and numbered by their end.
const history store.Collection = "alert_history"

// KeptFor is how long after its end an incident stays in the history.
const KeptFor = 90 * 24 * time.Hour

// Save adds ended incidents to the history. One that is there already stays as it is.
func Save(ctx context.Context, documents store.Documents, ended []Incident) error {
	for chunk := range slices.Chunk(ended, 1000) {
		batch := make([]store.Document, len(chunk))
		for at, i := range chunk {
			body, _ := json.Marshal(i) // it cannot fail
			batch[at] = store.Document{ID: i.ID, Group: store.Key(i.App), Number: i.Ended.Unix(), Body: body}
		}
		if _, err := documents.Swap(ctx, history, batch); err != nil {
			return fmt.Errorf("store the history of alerts: %w", err)
		}
	}
	return nil
}

// InHistory returns those of the ids that the history has.
func InHistory(ctx context.Context, documents store.Documents, ids []string) (map[string]bool, error) {
	has := map[string]bool{}
	for chunk := range slices.Chunk(ids, 1000) {
		found, err := documents.Get(ctx, history, chunk)
		if err != nil {
			return nil, fmt.Errorf("read the history of alerts: %w", err)
		}
		for _, document := range found {
			has[document.ID] = document.Revision != ""
		}
	}
	return has, nil
}

// A Filter selects the incidents that were open at some time from From to To.
type Filter struct {
	// App is empty for all.
	App      string
	From, To time.Time
	// Keep, if set, is a further test.
	Keep func(Incident) bool
}

// Matches reports whether the filter selects the incident.
func (f Filter) Matches(i Incident) bool {
	return (f.App == "" || i.App == f.App) && !i.Started.After(f.To) && (i.Open() || !i.Ended.Before(f.From)) && (f.Keep == nil || f.Keep(i))
}

// History returns up to limit ended incidents, those that ended last first, and reports whether there are more.
func History(ctx context.Context, documents store.Documents, f Filter, limit int) (found []Incident, more bool, err error) {
	page := store.DocumentFilter{MinNumber: f.From.Unix(), Limit: 2 * limit}
	if f.App != "" {
		page.Group = store.Key(f.App)
	}
	for seen := map[string]bool{}; ; {
		listed, err := documents.List(ctx, history, page)
		if err != nil {
			return nil, false, fmt.Errorf("read the history of alerts: %w", err)
		}
		for _, document := range listed {
			var i Incident
			if json.Unmarshal(document.Body, &i) == nil && !seen[i.ID] && f.Matches(i) {
				found, seen[i.ID] = append(found, i), true
			}
		}
		if len(found) > limit || len(listed) < page.Limit {
			return found[:min(len(found), limit)], len(found) > limit, nil
		}
		// Many incidents can end in one second, so the next page starts with the last second again, and is longer.
		page.Below, page.Limit = listed[len(listed)-1].Number+1, 2*page.Limit
	}
}

// DropOld deletes some of the incidents that are no longer kept.
func DropOld(ctx context.Context, documents store.Documents, now time.Time) error {
	old, err := documents.List(ctx, history, store.DocumentFilter{Below: now.Add(-KeptFor).Unix(), Limit: 10_000})
	ids := make([]string, len(old))
	for i, document := range old {
		ids[i] = document.ID
	}
	if err != nil || len(ids) == 0 {
		return err
	}
	return documents.Delete(ctx, history, ids)
}
