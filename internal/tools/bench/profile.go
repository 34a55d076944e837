package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

// saveProfile writes a node's CPU profiles of the span to path.cpu0 and so on, and then its heap profile to path.heap.
func saveProfile(ctx context.Context, node muster.Client, span time.Duration, path string) error {
	const longest = 50 * time.Second // that the client waits for
	var errs []error
	for part := 0; span > 0; part, span = part+1, span-longest {
		profile, err := node.Get(ctx, fmt.Sprint("/debug/pprof/profile?seconds=", int(min(span, longest).Seconds())))
		errs = append(errs, err, os.WriteFile(fmt.Sprint(path, ".cpu", part), profile, 0o600))
	}
	heap, err := node.Get(ctx, "/debug/pprof/heap?gc=1")
	return errors.Join(append(errs, err, os.WriteFile(path+".heap", heap, 0o600))...)
}
