package tool

import (
	"context"

	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// WithRig runs a cluster on its own search server and ZooKeeper ensemble, until use returns.
func WithRig(ctx context.Context, options rig.Options, ensembleSize int, use func(*rig.Rig) error) (err error) {
	search, err := searchserver.Start(ctx, searchserver.Default(), "-Xmx2g", "-XX:TieredStopAtLevel=4")
	if err != nil {
		return err
	}
	defer Close(&err, search.Stop)
	options.SearchURL, options.SearchPid = search.URL, search.Pid()
	if options.ZooKeeper, err = zkserver.Start(ctx, zkserver.Options{Size: ensembleSize}); err != nil {
		return err
	}
	defer Close(&err, options.ZooKeeper.Close)
	r, err := rig.Start(ctx, options)
	if err != nil {
		return err
	}
	defer Close(&err, r.Close)
	return use(r)
}
