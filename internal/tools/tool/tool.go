// Package tool holds the code that the developers' commands share: it parses their flags, builds muster, and starts a
// cluster.
package tool

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

// A Dir is scratch space that is deleted at the end.
type Dir string

// Main parses the flags into command, builds muster, and calls the Run method.
// That may take a muster.Binary, a Dir, and a context that Ctrl-C ends.
func Main(command any) {
	parsed := kong.Parse(command)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	parsed.BindTo(ctx, (*context.Context)(nil))
	err := muster.With(ctx, func(binary muster.Binary, dir string) error { return parsed.Run(binary, Dir(dir)) })
	stop()
	parsed.FatalIfErrorf(err)
}

// Close is for defer: it adds the error of release to *err.
func Close(err *error, release func() error) { *err = errors.Join(*err, release()) }
