// Package calltree reads what a machine is calling right now.
package calltree

import (
	"context"
	"net/url"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
)

// A Call is a node of the tree, as Sentinel gives it: a context, or a resource called in one.
type Call struct {
	ID       string `json:"id" doc:"Good only within this answer"`
	ParentID string `json:"parentId"`
	Resource string `json:"resource"`
	Figures
}

// Figures are a call's statistics for the last second and the last minute.
type Figures struct {
	Threads         int64 `json:"threadNum"`
	Pass            int64 `json:"passQps"`
	Block           int64 `json:"blockQps"`
	Total           int64 `json:"totalQps"`
	Exception       int64 `json:"exceptionQps"`
	RT              int64 `json:"averageRt"`
	MinutePass      int64 `json:"oneMinutePass"`
	MinuteBlock     int64 `json:"oneMinuteBlock"`
	MinuteException int64 `json:"oneMinuteException"`
	MinuteTotal     int64 `json:"oneMinuteTotal"`
}

// Tree returns the calls below the root, each after its parent.
func Tree(ctx context.Context, fleet *relay.Fleet, target discovery.Target) ([]Call, error) {
	calls, err := relay.Ask[[]Call](ctx, fleet.To(target), "jsonTree", nil)
	if len(calls) == 0 {
		return []Call{}, err
	}
	return calls[1:], err
}

// Flat returns each resource once, summed over its contexts.
func Flat(ctx context.Context, fleet *relay.Fleet, target discovery.Target) ([]Call, error) {
	return relay.Ask[[]Call](ctx, fleet.To(target), "clusterNode", url.Values{"type": {"zero"}})
}
