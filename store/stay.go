package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"time"
)

// Each stay is in both collections, since a document has one group.
const (
	staysByHost Collection = "presence"
	staysByApp  Collection = "presence_by_app"
)

// An ArrivalCause says how a machine first announced itself.
type ArrivalCause string

// The causes of arrivals.
const (
	ArrivalHeartbeat ArrivalCause = "heartbeat"
	ArrivalOwnItem   ArrivalCause = "own_item"
	ArrivalDashboard ArrivalCause = "dashboard" // a stock dashboard listed it
	ArrivalLogFile   ArrivalCause = "log_file"  // an imported log begins here
)

// A DepartureCause says why a machine's item went.
type DepartureCause string

// The causes of departures.
const (
	DepartureSilent    DepartureCause = "silent"    // its heartbeats stopped
	DepartureReplaced  DepartureCause = "replaced"  // another app took its address
	DepartureWithdrawn DepartureCause = "withdrawn" // it, its session or an operator removed the item
	DepartureLogEnded  DepartureCause = "log_ended" // an imported log ends here
)

// LeadIn is how long before its arrival a machine may have been logging. Sentinel sends
// its first heartbeat five seconds after it starts, and then one every ten.
const LeadIn = 10 * time.Second

// A Stay records one machine's arrival and departure.
type Stay struct {
	App       string         `json:"app"`
	Address   netip.AddrPort `json:"address"`
	Hostname  string         `json:"hostname"`
	Arrived   time.Time      `json:"arrived"`
	ArrivedBy ArrivalCause   `json:"arrivedBy,omitempty"`
	Departed  time.Time      `json:"departed,omitzero"`
	Cause     DepartureCause `json:"cause,omitempty"`
	// AwaitsFirstRead says that the log is not yet known to be stored up to the arrival. FirstRead is when that
	// became known. An imported stay has neither.
	AwaitsFirstRead bool      `json:"awaitsFirstRead,omitempty"`
	FirstRead       time.Time `json:"firstRead,omitzero"`
	// Closed makes the departure final: the log is drained, and any unread tail
	// is a gap. Until then a machine that returns continues its stay.
	Closed bool `json:"closed,omitempty"`
}

// Began returns the earliest time from which the machine's log must be either stored or shown as a gap.
func (s Stay) Began() time.Time {
	if s.ArrivedBy == ArrivalDashboard { // the dashboard is polled, which adds up to one more heartbeat interval
		return s.Arrived.Add(-2 * LeadIn)
	}
	return s.Arrived.Add(-LeadIn)
}

// SaveStays writes the stays over whatever is stored for them. Only the transport leader writes open stays. Any
// node may write one that is closed from the start.
func SaveStays(ctx context.Context, documents Documents, stays []Stay) error {
	// staysByHost is written last. A new leader reads that collection, and so writes a half-stored stay again.
	if err := saveStays(ctx, documents, staysByApp, stays, func(s Stay) string { return Key(s.App) }); err != nil {
		return err
	}
	return saveStays(ctx, documents, staysByHost, stays, func(s Stay) string { return Key(s.App, s.Hostname) })
}

func saveStays(ctx context.Context, documents Documents, collection Collection, stays []Stay, group func(Stay) string) error {
	ids := make([]string, len(stays))
	for i, stay := range stays {
		ids[i] = Key(stay.App, stay.Address.String(), strconv.FormatInt(stay.Arrived.UnixMilli(), 10))
	}
	batch, err := documents.Get(ctx, collection, ids)
	if err != nil {
		return fmt.Errorf("read arrivals and departures: %w", err)
	}
	for i, stay := range stays {
		batch[i].Group, batch[i].Number = group(stay), math.MaxInt64
		if stay.Closed {
			batch[i].Number = stay.Departed.Unix()
		}
		if batch[i].Body, err = json.Marshal(stay); err != nil {
			return err
		}
	}
	revisions, err := documents.Swap(ctx, collection, batch)
	if err == nil && slices.Contains(revisions, "") {
		err = errors.New("another node wrote them at the same time")
	}
	if err != nil {
		return fmt.Errorf("store arrivals and departures: %w", err)
	}
	return nil
}

// OpenStays returns every stay that is not closed.
func OpenStays(ctx context.Context, documents Documents) ([]Stay, error) {
	return listStays(ctx, documents, staysByHost, DocumentFilter{MinNumber: math.MaxInt64})
}

// HostStays returns an app's stays on one host that are open, or ended at or
// after the given time.
func HostStays(ctx context.Context, documents Documents, app, hostname string, since time.Time) ([]Stay, error) {
	return listStays(ctx, documents, staysByHost, DocumentFilter{Group: Key(app, hostname), MinNumber: since.Unix()})
}

// OpenAppStays returns an app's stays that are not closed. An empty app means all.
func OpenAppStays(ctx context.Context, documents Documents, app string) ([]Stay, error) {
	return listStays(ctx, documents, staysByApp, DocumentFilter{Group: appGroup(app), MinNumber: math.MaxInt64})
}

// AppStays is OpenAppStays, with those that ended at or after the given time.
func AppStays(ctx context.Context, documents Documents, app string, since time.Time) ([]Stay, error) {
	return listStays(ctx, documents, staysByApp, DocumentFilter{Group: appGroup(app), MinNumber: since.Unix()})
}

// A StayCache keeps stays decoded, for a caller that lists those of a whole fleet again and again. The zero value is
// ready to use. It is not safe for concurrent use.
type StayCache struct {
	// byBody is emptied when it has twice as many stays as a listing.
	byBody map[string]Stay
}

// AppStays is the function of that name. A nil cache keeps nothing.
func (c *StayCache) AppStays(ctx context.Context, documents Documents, app string, since time.Time) ([]Stay, error) {
	if c == nil || app != "" {
		return AppStays(ctx, documents, app, since)
	}
	found, err := documents.List(ctx, staysByApp, DocumentFilter{MinNumber: since.Unix()})
	if c.byBody == nil || len(c.byBody) > 2*len(found) {
		c.byBody = make(map[string]Stay, len(found))
	}
	stays := make([]Stay, len(found))
	for i := 0; err == nil && i < len(found); i++ {
		var known bool
		if stays[i], known = c.byBody[string(found[i].Body)]; !known {
			if err = json.Unmarshal(found[i].Body, &stays[i]); err == nil {
				c.byBody[string(found[i].Body)] = stays[i]
			}
		}
	}
	if err != nil {
		return nil, fmt.Errorf("list arrivals and departures: %w", err)
	}
	return stays, nil
}

func listStays(ctx context.Context, documents Documents, collection Collection, filter DocumentFilter) ([]Stay, error) {
	stays, err := listBodies[Stay](ctx, documents, collection, filter)
	if err != nil {
		return nil, fmt.Errorf("list arrivals and departures: %w", err)
	}
	return stays, nil
}
