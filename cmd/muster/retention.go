package main

import (
	"fmt"
	"time"

	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/util/when"
)

type retentionFlags struct {
	KeepBlocks  string `default:"7d" help:"How long each machine's own seconds are kept."`
	KeepMinutes string `default:"35d" help:"How long each app's seconds and minutes are kept."`
	KeepHours   string `default:"400d" help:"How long each app's hours are kept."`

	CompactAfter time.Duration `default:"6m" help:"Age at which blocks are packed into chunks."`
}

func (f retentionFlags) retention(backfill time.Duration) (keep rollup.Retention, err error) {
	if f.CompactAfter < 0 {
		return keep, fmt.Errorf("--compact-after %s is negative", f.CompactAfter)
	}
	least, problem := time.Hour, "under 1h"
	if backfill > least {
		least, problem = backfill, "shorter than --backfill"
	}
	for _, tier := range []struct {
		flag, text string
		kept       *time.Duration
	}{{"--keep-blocks", f.KeepBlocks, &keep.Blocks}, {"--keep-minutes", f.KeepMinutes, &keep.Minutes}, {"--keep-hours", f.KeepHours, &keep.Hours}} {
		if *tier.kept, err = when.Length(tier.text); err != nil {
			return keep, fmt.Errorf("%s: %w", tier.flag, err)
		}
		if *tier.kept < least {
			return keep, fmt.Errorf("%s %s is %s", tier.flag, tier.text, problem)
		}
		least, problem = *tier.kept, "shorter than "+tier.flag
	}
	return keep, nil
}
