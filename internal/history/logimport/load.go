package logimport

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/transport"
)

const (
	blocksPerPut = 4000
	// maxSkew is the largest clock difference that the fetcher corrects.
	maxSkew   = 24 * time.Hour
	orPartial = "; or pass --partial to import the other lines"
)

// A load is the work on one piece.
type load struct {
	*Importer
	request Request
	piece   *piece
	// windows are those that are still to be stored.
	windows []*window
	merger  merger
	twin    string

	dictionary *registry.Dictionary
	machine    transport.Machine
	stays      []store.Stay
	stored     storedLog
}

func (l *load) run(ctx context.Context) error {
	if err := l.identify(ctx); err != nil || len(l.windows) == 0 {
		return err
	}
	if err := l.config.Store.Sync(ctx); err != nil {
		return err
	}
	var err error
	if l.stored, err = l.readStored(ctx, l.machine.Address()); err != nil {
		return err
	}
	if err := l.place(ctx); err != nil || len(l.windows) == 0 {
		return err
	}
	series, err := l.register(ctx)
	if err != nil {
		return err
	}
	if err := l.dropTwinLines(ctx); err != nil {
		return err
	}
	return l.write(ctx, series)
}

func (l *load) identify(ctx context.Context) (err error) {
	if l.dictionary, err = l.config.Registry.Dictionary(ctx); err != nil {
		return err
	}
	app, err := chooseApp(ctx, l.dictionary, l.request)
	if err != nil {
		return err
	}
	var since time.Time
	if len(l.windows) > 0 {
		since = l.windows[0].logged.Time().Add(-maxSkew)
	}
	l.machine, l.stays, err = l.chooseMachine(ctx, app, l.request, since)
	return err
}

// series returns the series of one of the app's machines. lookUp is Dictionary.Find or Dictionary.Await.
func (l *load) series(ctx context.Context, address netip.AddrPort, lookUp func(context.Context, ...registry.Key) ([]registry.ID, error)) (metric.Series, error) {
	series, key := metric.Series{Epoch: l.dictionary.Epoch()}, registry.Key{Kind: registry.Service, Name: l.machine.App}
	for _, id := range []*uint32{&series.App, &series.Machine} {
		ids, err := lookUp(ctx, key)
		switch {
		case err != nil || ids[0] == registry.None:
			return series, err
		case ids[0] == registry.OverCap:
			return series, refuse("the inventory has no room for another %s", key.Kind)
		}
		*id, key = uint32(ids[0]), registry.Key{Kind: registry.Instance, Service: ids[0], Name: address.String()}
	}
	return series, nil
}

func (l *load) readStored(ctx context.Context, address netip.AddrPort) (storedLog, error) {
	series, err := l.series(ctx, address, l.dictionary.Find)
	if err != nil {
		return storedLog{}, err
	}
	return readStored(ctx, l.config.Store, series, l.windows)
}

// place moves the windows to Muster's time, and drops those that cannot be kept. It checks the retention setting
// as well as the stored horizon. A block older than the setting would make retention move that horizon, and so
// refuse the rest of a fleet's import.
func (l *load) place(ctx context.Context) error {
	state, err := rollup.ReadState(ctx, l.config.Store, store.BlockFilter{Epoch: l.dictionary.Epoch()})
	if err != nil {
		return err
	}
	now, oldest, first := time.Now(), state.Blocks, l.stored.place(l.windows[0].logged)
	if l.config.KeepBlocks != 0 {
		oldest = max(oldest, metric.WindowOf(max(0, now.Add(-l.config.KeepBlocks).Unix())))
	}
	l.windows = slices.DeleteFunc(l.windows, func(w *window) bool {
		switch w.placed = l.stored.place(w.logged); {
		case w.placed < oldest:
			l.merger.TooOld += int64(len(w.lines))
		case w.placed > metric.WindowAt(now):
			l.merger.TooNew += int64(len(w.lines))
		default:
			return false
		}
		return true
	})
	switch days := (metric.WindowAt(now)-first)/metric.Day + 2; {
	case l.request.Partial:
	case l.merger.TooOld > 0 && first < state.Blocks:
		return refuse("its lines begin at %s, and the blocks before %s are dropped for good, so that time cannot be added to: "+
			"import into a new --data-dir or --appname with --keep-blocks %dd"+orPartial, stamp(first.Start()), stamp(state.Blocks.Start()), days)
	case l.merger.TooOld > 0:
		return refuse("its lines begin at %s, and blocks are kept only from %s: start every node with --keep-blocks %dd"+orPartial,
			stamp(first.Start()), stamp(oldest.Start()), days)
	case l.merger.TooNew > 0:
		return refuse("its lines run until %s, which is in the future: check the clocks, and try again then"+orPartial, stamp(l.piece.lines[len(l.piece.lines)-1].Second))
	}
	return nil
}

// register gives the machine and the resources their ids, and each window its rows.
func (l *load) register(ctx context.Context) (metric.Series, error) {
	series, err := l.series(ctx, l.machine.Address(), l.dictionary.Await)
	if err != nil {
		return series, err
	}
	resources := map[string]metric.Resource{sentinel.InboundTotal: metric.InboundTotal, metric.OverflowName: metric.Overflow}
	var keys []registry.Key
	for _, w := range l.windows {
		for _, line := range w.lines {
			if _, known := resources[string(line.Resource)]; !known {
				name := string(line.Resource)
				resources[name], keys = metric.Overflow, append(keys, registry.Key{Kind: registry.Endpoint, Service: registry.ID(series.App), Name: name})
			}
		}
	}
	ids, err := l.dictionary.Await(ctx, keys...)
	if err != nil {
		return series, fmt.Errorf("give the resources ids: %w", err)
	}
	refused := map[string]registry.Key{}
	for i, id := range ids {
		if id == registry.OverCap {
			refused[keys[i].Name] = keys[i]
		} else {
			resources[keys[i].Name] = metric.Resource(id)
		}
	}
	var refusedLines []names.Line
	for _, w := range l.windows {
		for _, line := range w.lines {
			if key, found := refused[string(line.Resource)]; found {
				refusedLines = append(refusedLines, names.Line{Key: key, Window: w.placed, Values: line.Values})
			}
		}
	}
	promoted, err := l.promoter.Promote(ctx, l.dictionary, l.machine.App, refusedLines)
	if err != nil {
		return series, fmt.Errorf("give the busy resources ids: %w", err)
	}
	for key, id := range promoted {
		resources[key.Name] = metric.Resource(id)
	}
	for _, w := range l.windows {
		l.merger.sum(w, resources)
	}
	return series, nil
}

// dropTwinLines leaves out the lines that are already stored for a twin: another port of the host that served
// the same log.
func (l *load) dropTwinLines(ctx context.Context) error {
	for _, address := range siblings(l.machine, l.stays) {
		if len(l.windows) == 0 || len(l.piece.lines) == 0 {
			break
		}
		other, err := l.readStored(ctx, address)
		if err != nil {
			return err
		}
		if twin, err := other.isCopyOf(l.windows, l.piece.lines[0].Second, l.piece.lines[len(l.piece.lines)-1].Second); err != nil {
			return err
		} else if !twin {
			continue
		}
		var lines int64
		if lines, l.windows, err = other.subtract(l.windows); err != nil {
			return err
		}
		l.merger.Elsewhere, l.twin = l.merger.Elsewhere+lines, address.String()
	}
	return nil
}

// write stores gaps and stays before blocks, so that an import that fails halfway shows as incomplete.
func (l *load) write(ctx context.Context, series metric.Series) error {
	var (
		blocks          []metric.Block
		present, broken []metric.Window
	)
	for _, w := range l.windows {
		block, known := l.stored.byLogged[w.logged]
		if !known && l.stored.taken[w.placed] { // its clock stepped, and another window has this place
			for at, lines := range w.rows.linesBySecond() {
				if lines > 0 {
					l.merger.differs(w.logged.Start()+int64(at), lines)
				}
			}
			continue
		}
		if w.broken && !block.Collected() {
			broken = append(broken, w.placed)
		}
		if !known {
			block = l.stored.newBlock(series, w.placed)
		}
		changed, err := l.merger.merge(&block, w)
		if err != nil {
			return err
		}
		present = append(present, w.placed)
		if changed || !known {
			blocks = append(blocks, block)
		}
	}
	if l.merger.Differing > 0 && !l.request.Partial {
		return refuse("%d of its lines differ from others of %s with the same second and resource, first at %s: "+
			"if this is another process's log, give it its own --machine"+orPartial, l.merger.Differing, l.machine.Address(), stamp(l.merger.differsAt))
	}
	if err := store.AddGaps(ctx, l.config.Store, gapsFor(l.machine, broken)); err != nil {
		return err
	}
	if stays := staysFor(l.machine, present, l.stays); len(stays) > 0 {
		if err := store.SaveStays(ctx, l.config.Store, stays); err != nil {
			return err
		}
	}
	for chunk := range slices.Chunk(blocks, blocksPerPut) {
		if err := l.config.Store.Put(ctx, chunk); err != nil {
			return fmt.Errorf("store blocks: %w", err)
		}
	}
	return nil
}

func (l *load) result() Report {
	result := Report{
		App: l.machine.App, Machine: l.machine.Address().String(), Hostname: l.machine.Hostname,
		Counts: l.merger.Counts, Twin: l.twin, BadLines: append([]BadLine{}, l.piece.badLines...),
	}
	result.Bad = l.piece.bad
	if len(l.piece.lines) > 0 {
		result.First, result.Last = time.Unix(l.piece.lines[0].Second, 0).UTC(), time.Unix(l.piece.lines[len(l.piece.lines)-1].Second, 0).UTC()
	}
	return result
}
