package main

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
)

type codec struct {
	Logs []string `arg:"" optional:"" type:"existingfile" help:"Metric logs of real services, each of one machine."`
}

// A blockMaker makes one machine's blocks as the fetcher does.
type blockMaker struct {
	ids      map[string]metric.Resource
	builders map[metric.Window]*metric.Builder
	lines    map[metric.Window]uint32
}

func (m *blockMaker) add(line sentinel.Line) {
	name, w := string(line.Resource), metric.WindowOf(line.Second)
	if m.ids[name] == 0 {
		m.ids[name] = metric.Resource(2 + len(m.ids))
	}
	if m.builders[w] == nil {
		m.builders[w] = new(metric.Builder)
	}
	m.builders[w].Add(m.ids[name], line.Class, line.Second, line.Values)
	m.lines[w]++
}

func (c *codec) Run() error {
	err := errors.Join(measureCodec("Simulated, 50 busy resources", busy.hour()), measureCodec("Simulated, 30 of 50 busy", shape.hour()))
	for _, path := range c.Logs {
		log, readErr := os.ReadFile(path)
		var lines []sentinel.Line
		for raw := range bytes.Lines(log) {
			if line := sentinel.ParseLogLine(bytes.TrimSpace(raw)); !line.Broken {
				lines = append(lines, line)
			}
		}
		err = errors.Join(err, readErr, measureCodec(path, lines))
	}
	return err
}

func (s trafficShape) hour() (lines []sentinel.Line) {
	for second := range metric.Hour.Start() {
		for _, l := range s.Traffic(1)(second) {
			values := metric.Values{Pass: l.Pass, Block: l.Block, Success: l.Success, Exception: l.Exception, TotalRT: l.RT * l.Success, Lines: 1}
			lines = append(lines, sentinel.Line{Second: second, Resource: []byte(l.Resource), Class: uint8(l.Class), Values: values})
		}
	}
	return lines
}

func measureCodec(name string, lines []sentinel.Line) error {
	if len(lines) == 0 {
		return fmt.Errorf("%s has no metric line", name)
	}
	maker := blockMaker{map[string]metric.Resource{}, map[metric.Window]*metric.Builder{}, map[metric.Window]uint32{}}
	for _, line := range lines {
		maker.add(line)
	}
	spans, loose := map[metric.Window][]metric.Block{}, []byte{}
	for _, w := range slices.Sorted(maps.Keys(maker.builders)) {
		anchor := metric.Anchor{Lines: maker.lines[w-1], Digest: uint32(w) * uint32(w) * 0x9e3779b9}
		block := metric.Block{
			Window: w, Lines: maker.lines[w], Final: true, Rows: maker.builders[w].Pack(),
			Cursor: metric.Cursor{From: w - 1, Anchor: anchor, Earlier: w - 2, Through: w, Seen: w},
		}
		spans[w.Floor(metric.ChunkSpan)], loose = append(spans[w.Floor(metric.ChunkSpan)], block), block.Marshal(loose)
	}
	const rounds = 20
	var (
		packer             metric.Packer
		unpacker           metric.Unpacker
		packed             int
		packing, unpacking time.Duration
	)
	for range rounds {
		for start, blocks := range spans {
			began := time.Now()
			chunk, err := packer.Add(metric.Chunk{Start: start}, blocks)
			between := time.Now()
			_, unpackErr := unpacker.Unpack(chunk, start, start+metric.ChunkSpan, nil)
			if err := errors.Join(err, unpackErr); err != nil {
				return err
			}
			packed, packing, unpacking = packed+len(chunk.Data), packing+between.Sub(began), unpacking+time.Since(between)
		}
	}
	squeezed, samples := zstd.EncodeTo(nil, loose), float64(len(lines))
	report(name, "%d samples; bytes each: %.2f in blocks, %.2f with zstd, %.2f in chunks; %.0f ns to pack and check, %.0f ns to unpack", len(lines),
		float64(len(loose))/samples, float64(len(squeezed))/samples, float64(packed)/rounds/samples, float64(packing)/rounds/samples, float64(unpacking)/rounds/samples)
	return nil
}
