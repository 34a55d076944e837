package evaluator

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// progressCollection has a document for each bucket. It is in the store, so a steady cluster writes nothing to the
// coordinator, and a store that takes no writes shows as blindness.
const progressCollection store.Collection = "alert_progress"

// maxPending bounds the pending subjects that are stored for one app.
const maxPending = 200

// progress is what a bucket's next owner needs.
type progress struct {
	Evaluated time.Time              `json:"evaluated"`
	Apps      map[string]appProgress `json:"apps,omitempty"`
}

type appProgress struct {
	Stepped metric.Window    `json:"stepped"`
	Missed  span             `json:"missed,omitzero"`
	Pending []pendingSubject `json:"pending,omitempty"`
	// Open has the open incidents without their facts, in case the coordinator loses them.
	Open []incident.Incident `json:"open,omitempty"`
	// Lacking names the alerts that cannot be decided, and Starting those that have had no step yet.
	Lacking  []string `json:"lacking,omitempty"`
	Starting []string `json:"starting,omitempty"`
}

type pendingSubject struct {
	Alert string `json:"alert"`
	incident.Subject
	pending
	LastTrue time.Time `json:"lastTrue"`
}

// A bucket is one that the worker owns.
type bucket struct {
	term     int64
	revision store.Revision
}

func progressID(bucket int) string { return fmt.Sprintf("bucket:%d", bucket) }

// readProgress returns the documents of the buckets, and their contents. A damaged one counts as missing.
func readProgress(ctx context.Context, documents store.Documents, numbers []int) ([]store.Document, []progress, error) {
	ids := make([]string, len(numbers))
	for i, number := range numbers {
		ids[i] = progressID(number)
	}
	found, err := documents.Get(ctx, progressCollection, ids)
	if err != nil {
		return nil, nil, fmt.Errorf("read how far alerts are evaluated: %w", err)
	}
	all := make([]progress, len(found))
	for i, document := range found {
		_ = json.Unmarshal(document.Body, &all[i])
	}
	return found, all, nil
}

func (r *round) saveProgress(ctx context.Context) error {
	all := [buckets]progress{}
	for name, a := range r.apps {
		if p := &all[bucketOf(name)]; len(a.monitors) > 0 {
			if p.Apps == nil {
				p.Apps = map[string]appProgress{}
			}
			p.Apps[name] = a.progress()
		}
	}
	var (
		owned     []int
		documents []store.Document
	)
	for i, b := range r.buckets {
		if b != nil {
			all[i].Evaluated = r.now.UTC()
			body, _ := json.Marshal(all[i]) // it cannot fail
			owned, documents = append(owned, i), append(documents, store.Document{ID: progressID(i), Group: "buckets", Body: body, Revision: b.revision})
		}
	}
	revisions, err := r.config.Store.Swap(ctx, progressCollection, documents)
	if err != nil {
		return fmt.Errorf("store how far alerts are evaluated: %w", err)
	}
	for at, revision := range revisions {
		r.buckets[owned[at]].revision = revision
	}
	if !slices.Contains(revisions, "") {
		return nil
	}
	// The last owner wrote once more, or the answer to an earlier write was lost. The next round writes again.
	if documents, _, err = readProgress(ctx, r.config.Store, owned); err != nil {
		return err
	}
	for at, document := range documents {
		r.buckets[owned[at]].revision = document.Revision
	}
	r.schedule.settled = time.Time{}
	return nil
}

func (a *app) progress() appProgress {
	p := appProgress{Stepped: a.stepped, Missed: a.missed}
	for _, m := range a.monitors {
		if m.lacksData() {
			p.Lacking = append(p.Lacking, m.Name)
		} else if m.last.IsZero() {
			p.Starting = append(p.Starting, m.Name)
		}
		for subject, t := range m.tracks {
			if t.incident != nil {
				p.Open = append(p.Open, *t.incident)
				p.Open[len(p.Open)-1].Facts = incident.Facts{}
			} else if m.Wait > 0 && len(p.Pending) < maxPending {
				p.Pending = append(p.Pending, pendingSubject{m.Name, subject, t.pending, t.lastTrue})
			}
		}
	}
	return p
}

// BlindAfter is how long alerts may go without being evaluated before they count as blind. A failover takes less.
const BlindAfter = 45 * time.Second

// A Status says how far the alerts of all apps are evaluated.
type Status struct {
	// Evaluated is the last round of the bucket that is furthest behind, or zero if one has never had any.
	Evaluated time.Time
	// These have, by alert, the apps for which it cannot be decided, is not evaluated yet, or holds but not for long enough.
	Lacking, Starting, Pending map[string][]string
}

// ReadStatus works on any node.
func ReadStatus(ctx context.Context, documents store.Documents) (Status, error) {
	numbers := make([]int, buckets)
	for i := range numbers {
		numbers[i] = i
	}
	_, all, err := readProgress(ctx, documents, numbers)
	if err != nil {
		return Status{}, err
	}
	s := Status{Evaluated: all[0].Evaluated, Lacking: map[string][]string{}, Starting: map[string][]string{}, Pending: map[string][]string{}}
	for _, p := range all {
		if p.Evaluated.Before(s.Evaluated) {
			s.Evaluated = p.Evaluated
		}
		for app, own := range p.Apps {
			for _, alert := range own.Lacking {
				s.Lacking[alert] = append(s.Lacking[alert], app)
			}
			for _, alert := range own.Starting {
				s.Starting[alert] = append(s.Starting[alert], app)
			}
			for _, subject := range own.Pending {
				s.Pending[subject.Alert] = append(s.Pending[subject.Alert], app)
			}
		}
	}
	return s, nil
}
