package console

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/store"
)

const (
	// vanishedNoteTime is how long the status of an app's rules mentions a machine that has vanished.
	vanishedNoteTime = time.Hour
	vanishedShown    = 10
	// vanishedTimeout is short, because rules must work while the store is down.
	vanishedTimeout = time.Second
)

// vanished returns the note on an app's machines that have lately left without a replacement, or nil if there is none.
func (c console) vanished(ctx context.Context, app string) (*api.Vanished, error) {
	ctx, cancel := context.WithTimeout(ctx, vanishedTimeout)
	defer cancel()
	stays, err := store.AppStays(ctx, c.Documents, app, time.Now().Add(-vanishedNoteTime))
	if stays = discovery.Vanished(stays); err != nil || len(stays) == 0 {
		return nil, err
	}
	note := &api.Vanished{Count: len(stays), Until: stays[0].Departed.Add(vanishedNoteTime).UTC().Truncate(time.Second)}
	note.Message = fmt.Sprintf("machines that have gone without a replacement, and are not counted: %d. That is normal after a scale-down. "+
		"But a machine that has restarted and is idle may still run, with rules that nobody has verified. %s", note.Count, sentinel.LazyStart)
	for _, stay := range stays[:min(len(stays), vanishedShown)] {
		note.Machines = append(note.Machines, api.VanishedMachine{Machine: stay.Address.String(), Hostname: stay.Hostname, Left: stay.Departed.UTC().Truncate(time.Second)})
	}
	return note, nil
}
