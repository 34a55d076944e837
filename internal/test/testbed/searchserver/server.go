// Package searchserver starts a real Elasticsearch or OpenSearch on loopback,
// for tests and benchmarks. scripts/install-test-tools installs both.
package searchserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// URLVariable names an existing server to use in place of every flavour.
const URLVariable = "MUSTER_TEST_SEARCH_URL"

// A Server is a single node.
type Server struct {
	URL string
	// External says that URLVariable chose the server, so its flavour is unknown.
	External bool

	dir     string
	process *daemon.Process
}

// Start returns an empty server that is ready for requests, or
// daemon.ErrNotInstalled. ctx bounds only the start. The server runs as nobody
// if this process is root.
//
// The JVM is tuned to start quickly. jvmOptions override that: a benchmark
// wants "-XX:TieredStopAtLevel=4" and "-Xmx2g".
func Start(ctx context.Context, flavour Flavour, jvmOptions ...string) (*Server, error) {
	if url := os.Getenv(URLVariable); url != "" {
		return &Server{URL: strings.TrimSuffix(url, "/"), External: true}, nil
	}
	s := &Server{}
	if err := s.start(ctx, flavour, jvmOptions); err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", flavour, err), s.Stop())
	}
	return s, nil
}

// StartFor starts a server that stops when the test ends.
func StartFor(tb testing.TB, flavour Flavour, jvmOptions ...string) *Server {
	tb.Helper()
	server, err := Start(tb.Context(), flavour, jvmOptions...)
	daemon.Require(tb, err)
	tb.Cleanup(func() { daemon.Require(tb, server.Stop()) })
	return server
}

// Pid returns the process id, or 0 for an external server.
func (s *Server) Pid() int {
	if s.External {
		return 0
	}
	return s.process.Pid()
}

// Stop kills the server and deletes its data. It may be repeated.
func (s *Server) Stop() error {
	s.process.Kill()
	return os.RemoveAll(s.dir)
}

func (s *Server) start(ctx context.Context, flavour Flavour, jvmOptions []string) (err error) {
	if s.dir, err = os.MkdirTemp("", "muster-search-"); err != nil {
		return err
	}
	cmd, err := flavour.command(s.dir, jvmOptions)
	if err != nil {
		return err
	}
	if err := daemon.DropRoot(cmd); err != nil {
		return err
	}
	if s.process, err = daemon.Start(filepath.Join(s.dir, "output"), cmd); err != nil {
		return err
	}
	return s.process.Await(ctx, func() error {
		address, err := os.ReadFile(filepath.Join(s.dir, "logs", "http.ports"))
		if err != nil {
			return err
		}
		s.URL = "http://" + strings.TrimSpace(string(address))
		return s.checkHealth(ctx)
	})
}

func (s *Server) checkHealth(ctx context.Context) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.URL+"/_cluster/health?wait_for_status=green&wait_for_events=languid", nil)
	if err != nil {
		return err
	}
	request.SetBasicAuth(Superuser, Password) // ignored where there is no login
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return errors.New(response.Status)
	}
	return nil
}
