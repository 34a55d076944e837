// Package zkserver runs real ZooKeeper servers on loopback, from Debian's
// package. They grant session time-outs from 1 s to 40 s.
package zkserver

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// Options choose what to start. The zero value is one plain server.
type Options struct {
	// Size is the number of servers. Three survive the loss of one.
	Size int
	// TLS gives each server a second client port, with a certificate for
	// localhost and 127.0.0.1.
	TLS bool
}

// An Ensemble is one or more servers with the same data. Starting and killing
// them is not safe for concurrent use.
type Ensemble struct {
	Servers []*Server
	// ClientTLS trusts the servers' certificate. It is nil without Options.TLS.
	ClientTLS *tls.Config

	dir string
}

// Start returns once every server serves. The context bounds only the start.
func Start(ctx context.Context, opts Options) (*Ensemble, error) {
	if _, err := os.Stat(jarDir + "zookeeper.jar"); err != nil {
		return nil, fmt.Errorf("ZooKeeper is %w", daemon.ErrNotInstalled)
	}
	dir, err := os.MkdirTemp("", "muster-zookeeper-")
	if err != nil {
		return nil, err
	}
	e := &Ensemble{dir: dir}
	if err = e.configure(opts); err == nil {
		err = e.Restart(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start ZooKeeper: %w", err), e.Close())
	}
	return e, nil
}

// New starts an ensemble that closes when the test ends. If ZooKeeper is not
// installed the test skips, or fails when CI=true.
func New(t testing.TB, opts Options) *Ensemble {
	t.Helper()
	e, err := Start(t.Context(), opts)
	daemon.Require(t, err)
	t.Cleanup(func() { daemon.Require(t, e.Close()) })
	return e
}

// Addrs is for tests that need no control over the server. It returns the
// comma-separated addresses in MUSTER_TEST_ZOOKEEPER, or else a new server's.
func Addrs(t testing.TB) []string {
	t.Helper()
	if addrs := os.Getenv("MUSTER_TEST_ZOOKEEPER"); addrs != "" {
		return strings.Split(addrs, ",")
	}
	return New(t, Options{}).Addrs()
}

// Addrs returns each server's plain client address.
func (e *Ensemble) Addrs() []string {
	addrs := make([]string, len(e.Servers))
	for i, s := range e.Servers {
		addrs[i] = s.Addr
	}
	return addrs
}

// Kill kills every server.
func (e *Ensemble) Kill() {
	for _, s := range e.Servers {
		s.Kill()
	}
}

// Restart starts the servers that are down, on the same ports and data, and
// returns once all serve.
func (e *Ensemble) Restart(ctx context.Context) error {
	for _, s := range e.Servers {
		if err := s.start(); err != nil {
			return err
		}
	}
	_, err := e.Leader(ctx)
	return err
}

// Wipe kills every server and deletes its data. Restart brings them back empty.
func (e *Ensemble) Wipe() error {
	e.Kill()
	var err error
	for _, s := range e.Servers {
		err = errors.Join(err, s.wipe())
	}
	return err
}

// Snapshot copies the running servers' files. PutBack kills the servers, and gives them those files again.
func (e *Ensemble) Snapshot() (putBack func() error, err error) {
	saved, err := os.MkdirTemp(e.dir, "snapshot-")
	for _, s := range e.Servers {
		if err == nil {
			err = os.CopyFS(filepath.Join(saved, filepath.Base(s.dir)), os.DirFS(s.dataDir()))
		}
	}
	return func() error {
		err := e.Wipe()
		for _, s := range e.Servers {
			err = errors.Join(err, os.CopyFS(s.dataDir(), os.DirFS(filepath.Join(saved, filepath.Base(s.dir)))))
		}
		return err
	}, err
}

// Leader waits until the running servers serve, and returns the one that
// leads. A single server is its own leader.
func (e *Ensemble) Leader(ctx context.Context) (leader *Server, err error) {
	// For a moment after a leader's death, the others still call themselves its followers.
	pollErr := daemon.Poll(ctx, time.Minute, func() error {
		if leader, err = e.currentLeader(ctx); errors.Is(err, errNoLeader) {
			return err
		}
		return nil
	})
	return leader, cmp.Or(pollErr, err)
}

var errNoLeader = errors.New("no running ZooKeeper server leads")

func (e *Ensemble) currentLeader(ctx context.Context) (*Server, error) {
	var leader *Server
	for _, s := range e.Servers {
		if s.killed {
			continue
		}
		var mode string
		if err := s.process.Await(ctx, func() (err error) {
			mode, err = s.status("Mode")
			return err
		}); err != nil {
			return nil, err
		}
		if mode != "follower" {
			leader = s
		}
	}
	if leader == nil {
		return nil, errNoLeader
	}
	return leader, nil
}

// Zxid returns the id of the last transaction. Under one leader it rises by
// one with each write, failed or not, and each session that opens or ends.
func (e *Ensemble) Zxid(ctx context.Context) (int64, error) {
	leader, err := e.Leader(ctx)
	if err != nil {
		return 0, err
	}
	return leader.number("Zxid")
}

// Close kills the servers and deletes their files.
func (e *Ensemble) Close() error {
	e.Kill()
	return os.RemoveAll(e.dir)
}
