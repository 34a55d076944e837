package doctor

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// probesAtOnce bounds the load on the network, and the memory of replies. Each machine gets one request at a time.
const probesAtOnce = 16

const fixTime = "Raise --timeout, or choose one --app."

// A Prober says which machines are looked at, and how they are called.
type Prober struct {
	// Client is nil if no machine is to be dialled.
	Client *sentinel.Client
	// App is empty for all.
	App string
}

// probeAll probes the targets concurrently. A probe fills in a report of its own, which is dropped if time runs out
// meanwhile.
func (p Prober) probeAll(ctx context.Context, r *Report, targets []discovery.Target, probe func(i int, own *Report)) {
	if p.Client == nil || len(targets) == 0 {
		return
	}
	var group errgroup.Group
	parts := make([]*Report, len(targets))
	group.SetLimit(probesAtOnce)
	for i := 0; i < len(targets) && ctx.Err() == nil; i++ {
		group.Go(func() error {
			var own Report
			probe(i, &own)
			if ctx.Err() == nil {
				parts[i] = &own
			}
			return nil
		})
	}
	_ = group.Wait() // no probe returns an error
	parts = slices.DeleteFunc(parts, func(part *Report) bool { return part == nil })
	for _, part := range parts {
		r.Findings = append(r.Findings, part.Findings...)
	}
	r.checked("Probed %d machines from here", len(parts))
	if len(parts) < len(targets) {
		r.add(Warning, Fleet, "out_of_time", fmt.Sprintf("%d of %d machines were not probed in time", len(targets)-len(parts), len(targets)), fixTime)
	}
}

func (p Prober) checkNameLimits(ctx context.Context, r *Report, target discovery.Target) {
	census, err := p.Client.Census(ctx, target.Endpoint())
	if errors.Is(err, sentinel.ErrToken) {
		return // only a Go service asks for one, and it has no such limits
	}
	if err != nil {
		r.addForMachine(target.Machine, Note, "not_checked", "its resources and contexts were not counted: "+err.Error(),
			"Run the doctor where the fetchers run, with their --allow-targets. The service must have the command jsonTree.")
		return
	}
	r.checkCensus(target.Machine, census)
}

func (r *Report) noteRewrite(target discovery.Target) {
	if dialled := target.Endpoint().Address; dialled != target.Address() {
		r.addForMachine(target.Machine, Note, "rewritten", fmt.Sprint("it is dialled at ", dialled), "Nothing, if --rewrite-address is meant to do that.")
	}
}
