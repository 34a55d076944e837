package backup

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// An Installation is where one Muster keeps everything.
type Installation struct {
	Coordinator cluster.Coordinator
	Store       store.Store
	Copy        Copy
}

// A Copy is the store's copy of the coordinator's keys, which nodes put back if the coordinator loses them.
type Copy interface {
	Exists(context.Context) (bool, error)
	// Compare fails if the coordinator lacks something that the copy has.
	Compare(context.Context, cluster.Session) error
	// Discard deletes the copy, so that the coordinator counts as it is.
	Discard(context.Context, cluster.Session) error
}

const (
	partBytes = 1 << 20
	// coordinatorTimeout bounds the wait for a coordinator that is out of reach.
	coordinatorTimeout = 30 * time.Second
)

// The lists of what is kept. Machines return with their next heartbeat, and users log in again.
// The store's copy of the keys is left out: nodes make it anew from the restored keys.
var (
	keyDirs     = []string{"/rules", "/access/users", "/access/tokens", "/audit", "/alerts", "/plans"}
	collections = []store.Collection{
		"rollup_state", "rollup_marks", "counters", "counter_extracts",
		"gaps", "listening", "presence", "presence_by_app", "audit", "audit_versions", "audit_bodies", "alert_history",
	}
	dictionaryCollections = []store.Collection{names.Collection, "register_lock"}
)

func (i Installation) session(ctx context.Context) (cluster.Session, error) {
	ctx, cancel := context.WithTimeout(ctx, coordinatorTimeout)
	defer cancel()
	session, err := i.Coordinator.Session(ctx)
	if err != nil {
		return nil, fmt.Errorf("the coordinator is out of reach: %w", err)
	}
	return session, nil
}

// Save writes a backup, also while nodes run. If it fails, so does reading what it wrote.
func (i Installation) Save(ctx context.Context, to io.Writer) error {
	if _, err := io.WriteString(to, magic+format+"\n"); err != nil {
		return err
	}
	stream, err := zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(partBytes))
	if err != nil {
		return err
	}
	s := saver{Installation: i, parts: gob.NewEncoder(stream)}
	if err = s.save(ctx); err != nil {
		s.part = part{Failure: err.Error()}
	}
	s.part.Last = err == nil
	return errors.Join(err, s.flush(), stream.Close())
}

type saver struct {
	Installation
	parts *gob.Encoder
	part  part
	bytes int
}

// save reads each thing after everything that may refer to it, so that the backup is consistent while nodes run.
// An audit entry moves from the coordinator to the store, gaps and marks describe blocks, the progress promises
// roll-ups, and everything uses the dictionary's ids.
func (s *saver) save(ctx context.Context) (err error) {
	if s.part.Epoch, err = names.StoredEpoch(ctx, s.Store); err != nil {
		return err
	} else if s.part.Epoch == 0 {
		return errors.New("there is no installation here: check --data-dir, --elasticsearch and --appname")
	}
	for _, step := range []func(context.Context) error{
		s.keys, s.blocks,
		func(ctx context.Context) error { return s.documents(ctx, collections) },
		s.rollups,
		func(ctx context.Context) error { return s.documents(ctx, dictionaryCollections) },
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *saver) flush() error {
	err := s.parts.Encode(s.part)
	s.part, s.bytes = part{Epoch: s.part.Epoch}, 0
	return err
}

// added counts one more item in the current part, and writes the part when it is full.
func (s *saver) added(data []byte) error {
	const itemBytes = 100
	s.bytes += itemBytes + len(data)
	if s.bytes < partBytes {
		return nil
	}
	return s.flush()
}

func (s *saver) keys(ctx context.Context) error {
	session, err := s.session(ctx)
	if err != nil {
		return err
	}
	if err := s.Copy.Compare(ctx, session); err != nil {
		return err
	}
	var roots []string
	for _, dir := range append([]string{"/jobs"}, keyDirs...) {
		children, err := session.List(ctx, dir)
		if err != nil {
			return err
		}
		for _, name := range children {
			if dir == "/jobs" {
				name += "/config"
			}
			roots = append(roots, dir+"/"+name)
		}
	}
	for _, root := range roots {
		keys, err := readTree(ctx, session, root)
		for i := 0; err == nil && i < len(keys); i++ {
			s.part.Keys = append(s.part.Keys, keys[i])
			err = s.added(keys[i].Data)
		}
		if err != nil {
			return fmt.Errorf("copy %s: %w", root, err)
		}
	}
	return nil
}

// readTree returns a key and all below it, parents first. It reads again if the key
// changes meanwhile, so that an app's head matches its versions.
func readTree(ctx context.Context, session cluster.Session, path string) ([]key, error) {
	for {
		before, err := session.Get(ctx, path)
		if errors.Is(err, cluster.ErrNotFound) || before.Ephemeral {
			return nil, nil
		}
		children, listErr := session.List(ctx, path)
		if err := errors.Join(err, listErr); err != nil {
			return nil, err
		}
		keys := []key{{path, before.Data}}
		if len(children) == 0 {
			return keys, nil
		}
		for _, name := range children {
			below, err := readTree(ctx, session, path+"/"+name)
			if err != nil {
				return nil, err
			}
			keys = append(keys, below...)
		}
		if after, err := session.Get(ctx, path); err == nil && after.Version == before.Version {
			return keys, nil
		}
	}
}

// blocks saves the newest blocks first, in ever longer spans. In that order, a machine that is catching up
// meanwhile leaves no hole before its saved cursor.
func (s *saver) blocks(ctx context.Context) error {
	if err := s.Store.Sync(ctx); err != nil {
		return err
	}
	filter := store.BlockFilter{Epoch: s.part.Epoch, To: math.MaxInt64}
	for now, back := metric.WindowAt(time.Now()), metric.Minute; filter.To > 0; back, filter.To = 2*back, filter.From {
		filter.From = max(0, now-back)
		err := s.Store.Scan(ctx, filter, func(b metric.Block) error {
			s.part.Blocks = append(s.part.Blocks, block{b.Series.App, b.Series.Machine, int64(b.Window), b.Marshal(nil)})
			return s.added(b.Rows)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// rollups saves the coverage rows first. Each promises that its period's other rows are at least as new.
func (s *saver) rollups(ctx context.Context) error {
	for _, rows := range [][]metric.Resource{{store.CoverageRow}, nil} {
		for _, tier := range []store.Tier{store.Hours, store.Minutes} {
			filter := store.RollupFilter{Tier: tier, Epoch: s.part.Epoch, Rows: rows, To: math.MaxInt64}
			err := s.Store.ScanRollups(ctx, filter, func(r store.Rollup) error {
				if rows == nil && r.Row == store.CoverageRow {
					return nil
				}
				s.part.Rollups = append(s.part.Rollups, rollupRow{uint8(tier), r.App, uint32(r.Row), int64(r.Start), r.Version, bytes.Clone(r.Data)})
				return s.added(r.Data)
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *saver) documents(ctx context.Context, from []store.Collection) error {
	for _, collection := range from {
		found, err := s.Store.List(ctx, collection, store.DocumentFilter{MinNumber: math.MinInt64})
		for i := 0; err == nil && i < len(found); i++ {
			d := found[i]
			s.part.Documents = append(s.part.Documents, document{string(collection), d.ID, d.Group, d.Number, d.Body})
			err = s.added(d.Body)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
