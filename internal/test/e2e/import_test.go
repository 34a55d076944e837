package e2e

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// importLogs runs "muster import", whose exit status only repeats what the summary says.
func (s *site) importLogs(args ...string) logimport.Counts {
	s.t.Helper()
	output, _ := binary.Command(append([]string{"import", "--json", "--url", "http://" + s.Addr}, args...)...).Output()
	var summary struct {
		Files []struct{ Error string }
		Total logimport.Counts
	}
	if err := json.Unmarshal(output, &summary); err != nil || summary.Files[0].Error != "" {
		s.t.Fatalf("muster import %q printed %s", args, output)
	}
	return summary.Total
}

// importsExactly takes the directory of a stopped service that the node has collected from.
// The node must then have all of its log, once: under its own app, and under a new one.
func (s *site) importsExactly(app, dir string, badLines int64) {
	s.t.Helper()
	r := lastHour()
	logged, err := oracle.OfLogs(r, dir)
	s.must(err)
	overLive, fresh, again := s.importLogs(dir), s.importLogs(dir, "--app", "copy"), s.importLogs(dir, "--app", "copy")
	if overLive.Known == 0 || fresh.Added != overLive.Known+overLive.Added || fresh.Bad != badLines || again != (logimport.Counts{Known: fresh.Added, Bad: badLines}) {
		s.t.Errorf("over collected time %+v, afresh %+v, and again %+v", overLive, fresh, again)
	}
	s.must(s.Holds(s.ctx, app, r, logged))
	s.must(s.Holds(s.ctx, "copy", r, logged))
}

func TestImportOfARealGoServicesLog(t *testing.T) {
	s := serve(t)
	program, dir := filepath.Join(workDir, "go-service"), t.TempDir()
	s.must(daemon.BuildGo(s.ctx, "examples/go-service", program))
	shop, err := daemon.Start(filepath.Join(t.TempDir(), "output"), exec.Command(program, "-app", "go.shop", "-log-dir", dir, "-listen", "127.0.0.1:0", "-dashboard", s.Addr))
	s.must(err)
	t.Cleanup(shop.Kill)
	s.eventually(func() error {
		if samples, err := s.Samples(s.ctx, "go.shop", lastHour()); len(samples) < 15 {
			return fmt.Errorf("%d samples are collected (%w)", len(samples), err)
		}
		return nil
	})
	s.must(shop.Stop(s.ctx))
	s.importsExactly("go.shop", dir, 0)
}
