// Command soak runs a cluster through seeded random faults, and checks Muster's
// promises after each.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type soak struct {
	For         time.Duration `default:"1h" help:"Begin no new fault after this long."`
	Churn       bool          `help:"In place of faults, have machines come and go, and check that the nodes stay the same size."`
	Seed        uint64        `help:"Chooses the faults (default: from the clock)."`
	Machines    int           `default:"50" help:"Simulated machines."`
	StoreOutage time.Duration `default:"10m" help:"How long the store is cut off."`
	Dir         string        `default:"soak-results" type:"path" help:"Where a failed run leaves its journal and logs."`
}

func main() { tool.Main(&soak{}) }

func (s *soak) Run(ctx context.Context, binary muster.Binary) error {
	if s.Seed == 0 {
		s.Seed = uint64(time.Now().Unix())
	}
	if err := os.MkdirAll(s.Dir, 0o750); err != nil {
		return err
	}
	dir, err := os.MkdirTemp(s.Dir, fmt.Sprint("seed-", s.Seed, "-"))
	if err != nil {
		return err
	}
	file, err := os.Create(filepath.Join(dir, "journal"))
	if err != nil {
		return err
	}
	defer file.Close()
	journal := log.New(io.MultiWriter(os.Stdout, file), "", log.LstdFlags|log.LUTC)
	journal.Printf("replay with: go run ./internal/tools/soak --seed %d --for %s --machines %d --store-outage %s --churn=%t", s.Seed, s.For, s.Machines, s.StoreOutage, s.Churn)
	options := rig.Options{Binary: binary, Dir: dir, Logf: journal.Printf, CompactAtOnce: true, RejectBulks: true}
	if err := tool.WithRig(ctx, options, 3, func(r *rig.Rig) error { return s.run(ctx, r) }); err != nil {
		journal.Print(err)
		return fmt.Errorf("the soak failed; its journal and the nodes' logs are in %s", dir)
	}
	journal.Print("every second was stored exactly once")
	return os.RemoveAll(dir)
}

func (s *soak) run(ctx context.Context, r *rig.Rig) error {
	if err := errors.Join(r.Populate(s.Machines), r.Verify(ctx)); err != nil {
		return err
	}
	if s.Churn {
		if err := s.churn(ctx, r); err != nil {
			return err
		}
		return r.Exact(ctx, r.Nodes...)
	}
	end := time.Now().Add(s.For)
	for fault := range rig.RandomFaults(s.Seed, s.StoreOutage) {
		if time.Now().After(end) {
			break
		}
		if err := r.Survive(ctx, fault); err != nil {
			return err
		}
	}
	return r.VerifyAll(ctx)
}
