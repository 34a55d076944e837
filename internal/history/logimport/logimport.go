// Package logimport loads pieces of Sentinel's metric log files into the store.
// It merges them with what is there sample by sample, so a line is stored once
// however often, in whatever order and by whatever way it comes.
package logimport

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/peer/turn"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

const electionDir = "/import/election"

// Config is what an Importer needs.
type Config struct {
	Coordinator cluster.Coordinator
	Store       store.Store
	Registry    *registry.Registry
	// Node is this node's ip:port.
	Node string
	// KeepBlocks is how long blocks are kept, or 0 for ever.
	KeepBlocks time.Duration
}

// An Importer is safe for concurrent use. An installation merges one piece at a
// time: two merges of one block would each lack the other's lines.
type Importer struct {
	config   Config
	turns    *turn.Queue
	promoter *names.Promoter
}

// New returns an importer, which marks what it writes for the roll-ups.
func New(config Config) *Importer {
	config.Store = rollup.Marking(config.Store)
	return &Importer{config: config, promoter: names.NewPromoter(nil), turns: turn.NewQueue(config.Coordinator, electionDir, config.Node)}
}

// A Request is consecutive lines of one file, and whose they are.
type Request struct {
	Text []byte
	// App is by default taken from File, the file's name.
	App, File string
	// Machine is an ip:port, an ip, or empty for the app's machine on the host.
	Machine, Hostname string
	// FirstLine is the number of the text's first line, and After the Unix second of
	// the line before it. Both may be 0.
	FirstLine int
	After     int64
	// Partial leaves out the lines that would have the whole piece refused.
	Partial bool
}

// A Refusal is an error that the request itself causes. No sample of it is stored.
type Refusal struct{ error }

func refuse(format string, values ...any) error { return Refusal{fmt.Errorf(format, values...)} }

// Import stores what is new in a piece. After an error other than a Refusal any
// part may be stored, and a retry is harmless.
func (im *Importer) Import(ctx context.Context, request Request) (Report, error) {
	var report Report
	// A parsed piece takes much memory, so parsing waits for the turn too.
	err := im.turns.Do(ctx, func(ctx context.Context) error {
		p, err := parse(request)
		if err != nil {
			return err
		}
		l := &load{Importer: im, request: request, piece: p, windows: p.windows()}
		err = l.run(ctx)
		report = l.result()
		return err
	})
	return report, err
}
