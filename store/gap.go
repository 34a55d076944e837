package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"

	"github.com/muster-metrics/muster/metric"
)

const gapCollection Collection = "gaps"

// A GapCause says why a range is incomplete.
type GapCause string

// The causes of gaps.
const (
	GapBrokenLine    GapCause = "broken_log_line" // a line that the service or Muster cannot parse
	GapOverCap       GapCause = "over_reply_cap"  // one window is more than one reply can hold
	GapLogRolled     GapCause = "log_rolled"      // the log no longer shows where reading stopped
	GapSharedLog     GapCause = "shared_log"      // another process of the app used the same log
	GapClockStep     GapCause = "clock_stepped"   // the machine's clock moved against Muster's
	GapUnreadTail    GapCause = "unread_tail"     // the machine left before its log was read to the end
	GapTooLate       GapCause = "too_late"        // blocks came after the others of their time were dropped
	GapNoLog         GapCause = "no_metric_log"   // the service counted calls that it did not log
	GapSharedAddress GapCause = "shared_address"  // processes on several hosts announced one ip and port
	// GapFirstSecond is time that may hold the first second of a new log, which Sentinel serves to nobody.
	GapFirstSecond GapCause = "first_second"
)

// A Gap marks a machine's windows From <= w < To as incomplete, whatever blocks
// they have. It can only grow at its end. It holds names, so it outlives the dictionary.
// Without an Address it is about the app as a whole.
type Gap struct {
	App     string         `json:"app"`
	Address netip.AddrPort `json:"address"`
	From    metric.Window  `json:"from"`
	To      metric.Window  `json:"to"`
	Cause   GapCause       `json:"cause"`
}

// AddGaps stores gaps. One that differs from a stored gap only in its end extends that, or changes nothing.
func AddGaps(ctx context.Context, documents Documents, gaps []Gap) error {
	longest := map[string]Gap{}
	for _, gap := range gaps {
		id := Key(gap.App, gap.Address.String(), strconv.FormatInt(int64(gap.From), 10), string(gap.Cause))
		if other, seen := longest[id]; !seen || other.To < gap.To {
			longest[id] = gap
		}
	}
	// Each conflict means that another writer succeeded, so the loop ends.
	for len(longest) > 0 {
		if err := extendGaps(ctx, documents, longest); err != nil {
			return fmt.Errorf("store gaps: %w", err)
		}
	}
	return nil
}

// extendGaps makes one attempt to store the gaps. It deletes those that are now stored from the map.
func extendGaps(ctx context.Context, documents Documents, byID map[string]Gap) error {
	stored, err := documents.Get(ctx, gapCollection, slices.Sorted(maps.Keys(byID)))
	if err != nil {
		return err
	}
	var batch []Document
	for _, document := range stored {
		gap := byID[document.ID]
		if document.Revision != "" && document.Number >= int64(gap.To) {
			delete(byID, document.ID)
			continue
		}
		document.Group, document.Number = Key(gap.App), int64(gap.To)
		if document.Body, err = json.Marshal(gap); err != nil {
			return err
		}
		batch = append(batch, document)
	}
	if len(batch) == 0 {
		return nil
	}
	revisions, err := documents.Swap(ctx, gapCollection, batch)
	for i, revision := range revisions {
		if revision != "" {
			delete(byID, batch[i].ID)
		}
	}
	return err
}

// Gaps returns the gaps that touch the windows from <= w < to, oldest first. An
// empty app means all.
func Gaps(ctx context.Context, documents Documents, app string, from, to metric.Window) ([]Gap, error) {
	gaps, err := listBodies[Gap](ctx, documents, gapCollection, DocumentFilter{Group: appGroup(app), MinNumber: int64(from) + 1})
	if err != nil {
		return nil, fmt.Errorf("list gaps: %w", err)
	}
	gaps = slices.DeleteFunc(gaps, func(gap Gap) bool { return gap.From >= to })
	slices.SortFunc(gaps, func(a, b Gap) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.App, b.App), a.Address.Compare(b.Address), cmp.Compare(a.To, b.To), cmp.Compare(a.Cause, b.Cause))
	})
	return gaps, nil
}
