// Package alertmanager runs a real Alertmanager on loopback. It notifies no one.
package alertmanager

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A Server is one instance, without a cluster.
type Server struct{ URL string }

// An Alert is one that has not ended.
type Alert struct {
	Labels, Annotations map[string]string
	StartsAt, EndsAt    time.Time
	GeneratorURL        string
}

// New starts a server that ends with the test. It skips the test as daemon.Require does.
func New(t testing.TB) *Server {
	t.Helper()
	ports, err := daemon.FreePorts(1)
	daemon.Require(t, err)
	dir, address := t.TempDir(), daemon.Addr(ports[0])
	config := filepath.Join(dir, "config.yml")
	daemon.Require(t, os.WriteFile(config, []byte("route: {receiver: nobody}\nreceivers: [{name: nobody}]\n"), 0o600))
	process, err := daemon.Start(filepath.Join(dir, "output.log"), exec.Command("prometheus-alertmanager",
		"--config.file="+config, "--storage.path="+dir, "--web.listen-address="+address, "--cluster.listen-address="))
	daemon.Require(t, err)
	t.Cleanup(process.Kill)
	s := &Server{"http://" + address}
	daemon.Require(t, process.Await(t.Context(), func() error {
		_, err := s.Alerts()
		return err
	}))
	return s
}

// Alerts returns the alerts that are firing.
func (s *Server) Alerts() (alerts []Alert, err error) {
	err = daemon.GetJSON(s.URL+"/api/v2/alerts", &alerts)
	return alerts, err
}
