// Package backup copies an installation to a file and back, through the interfaces of
// store and cluster. So a backup of one kind of back end restores into any other.
package backup

import (
	"bufio"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// A file is this line, and then parts in gob, in one zstd stream with a checksum.
// Gob matches fields by name, so the names below are the format.
const (
	magic  = "muster backup "
	format = "2" // it adds demand in roll-ups to format 1
)

type part struct {
	Epoch     uint32
	Keys      []key
	Documents []document
	Blocks    []block
	Rollups   []rollupRow
	// Last says that the backup is whole, and Failure why it is not.
	Last    bool
	Failure string
}

type key struct {
	Path string
	Data []byte
}

type document struct {
	Collection, ID, Group string
	Number                int64
	Body                  []byte
}

type block struct {
	App, Machine uint32
	Window       int64
	Marshalled   []byte
}

func (b block) unpack(epoch uint32) (metric.Block, error) {
	return metric.UnmarshalBlock(metric.Series{Epoch: epoch, App: b.App, Machine: b.Machine}, metric.Window(b.Window), b.Marshalled)
}

type rollupRow struct {
	Tier           uint8
	App, Row       uint32
	Start, Version int64
	Data           []byte
}

func (r rollupRow) unpack(epoch uint32) store.Rollup {
	key := store.RollupKey{Tier: store.Tier(r.Tier), Epoch: epoch, App: r.App, Row: metric.Resource(r.Row), Start: metric.Window(r.Start)}
	return store.Rollup{RollupKey: key, Version: r.Version, Data: r.Data}
}

// Counts say how much a backup holds, or how far a copy has come.
type Counts struct{ Keys, Documents, Blocks, Rollups int }

func (c *Counts) add(p *part) {
	*c = Counts{c.Keys + len(p.Keys), c.Documents + len(p.Documents), c.Blocks + len(p.Blocks), c.Rollups + len(p.Rollups)}
}

func (c Counts) String() string {
	return fmt.Sprintf("%d blocks, %d roll-ups, %d records, %d keys", c.Blocks, c.Rollups, c.Documents, c.Keys)
}

// ErrDamaged reports a backup that is cut short or altered.
var ErrDamaged = errors.New("the backup is cut short or damaged")

// Check reads a whole backup, and returns what it holds. Progress gets the counts so far.
func Check(from io.Reader, progress func(Counts)) (counts Counts, err error) {
	err = readParts(from, func(p *part) error {
		counts.add(p)
		progress(counts)
		return nil
	})
	return counts, err
}

// readParts visits each part of a backup. The checksum is at the end, so the parts can be trusted only once it
// has returned nil.
func readParts(from io.Reader, visit func(*part) error) error {
	buffered := bufio.NewReader(from)
	line, err := buffered.ReadSlice('\n')
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, bufio.ErrBufferFull) {
		return err
	}
	if version, ours := strings.CutPrefix(string(line), magic); !ours {
		return errors.New(`it is not a file that "muster backup" made`)
	} else if version != format+"\n" && version != "1\n" {
		return fmt.Errorf("the backup has format %.20q and this release reads format %s: upgrade Muster", strings.TrimSuffix(version, "\n"), format)
	}
	stream, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer stream.Close()
	for parts, whole := gob.NewDecoder(stream), false; ; {
		var p part
		switch err := parts.Decode(&p); {
		case whole && errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("%w: %w", ErrDamaged, err)
		case p.Failure != "":
			return fmt.Errorf("the backup failed: %s", p.Failure)
		}
		if err := visit(&p); err != nil {
			return err
		}
		whole = p.Last
	}
}
