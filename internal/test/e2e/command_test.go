package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestASecondProcessOnOneDataDirIsRefused(t *testing.T) {
	dir := t.TempDir()
	s := serve(t, "--data-dir", dir)
	shop := s.ordinary("shop")
	output, err := binary.Command("serve", "--listen", "127.0.0.1:0", "--allow-targets", "127.0.0.0/8", "--data-dir", dir).CombinedOutput()
	if err == nil || !strings.Contains(string(output), "another muster is using it") || !strings.Contains(string(output), dir) {
		t.Errorf("the second process ended with %v and said %q", err, output)
	}
	s.exact(shop)
}

func TestSIGTERMStopsCleanlyAndLosesNothing(t *testing.T) {
	s := serve(t)
	shop := s.ordinary("shop")
	s.exact(shop)
	s.must(s.Stop(s.ctx))
	if complaint := regexp.MustCompile(`\t(warn|error)\t.*`).FindString(s.Output()); complaint != "" {
		t.Errorf("the log has %q", complaint)
	}
	s.must(s.Start(s.ctx))
	s.exact(shop)
}

// startDemo runs the demo with its files in scratch, and waits for its greeting.
func startDemo(t *testing.T, scratch string) (*site, *daemon.Process) {
	t.Helper()
	s := &site{Node: &muster.Node{}, t: t, ctx: t.Context()}
	demo := binary.Command("demo", "--listen", "127.0.0.1:0")
	demo.Env = append(demo.Env, "TMPDIR="+scratch)
	process, err := daemon.Start(filepath.Join(t.TempDir(), "output"), demo)
	s.must(err)
	t.Cleanup(process.Kill)

	s.must(process.Await(s.ctx, func() error {
		if output := process.Output(); !strings.Contains(output, "simulated") || !strings.Contains(output, "Ctrl-C") {
			return fmt.Errorf("the greeting is %q", output)
		}
		return nil
	}))
	s.Addr = regexp.MustCompile(`Open http://([^/]+)/`).FindStringSubmatch(process.Output())[1]
	return s, process
}

func TestDemo(t *testing.T) {
	t.Parallel()
	scratch := t.TempDir()
	s, process := startDemo(t, scratch)
	s.eventually(func() error {
		targets, _ := s.Targets(s.ctx, "shop")
		for _, target := range targets {
			if target.Error != "" {
				t.Fatalf("a healthy machine starts with %q", target.Error)
			}
		}
		samples, err := s.Samples(s.ctx, "shop", lastHour())
		seconds, blocked := map[int64]bool{}, int64(0)
		for key, sum := range samples {
			seconds[key.Second], blocked = true, blocked+sum.Block
		}
		if err == nil && (len(seconds) < 590 || blocked == 0) {
			return fmt.Errorf("the shop has %d seconds and %d blocks", len(seconds), blocked)
		}
		return err
	})
	s.awaitTarget("payments", failing("hung_up", ""))
	s.browse("/", "demo/", "MUSTER_GREETING="+process.Output())

	s.must(process.Signal(os.Interrupt))
	s.must(process.Wait(s.ctx))
	if left, err := os.ReadDir(scratch); err != nil || len(left) > 0 {
		t.Errorf("the demo left %v (%v)", left, err)
	}
}
