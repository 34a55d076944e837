package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestGo2skyAndSentinelShareOneInventory(t *testing.T) {
	ports, err := daemon.FreePorts(1)
	daemon.Require(t, err)
	s := serve(t, "--grpc-listen", daemon.Addr(ports[0]))
	s.exact(s.ordinary("shop"))

	client := filepath.Join(workDir, "go2sky")
	if output, err := exec.Command("go", "build", "-C", "../testbed/go2sky", "-buildvcs=false", "-ldflags=-w", "-o", client).CombinedOutput(); err != nil {
		t.Fatalf("build the client: %v\n%s", err, output)
	}
	agent, err := daemon.Start(filepath.Join(t.TempDir(), "output"), exec.Command(client, daemon.Addr(ports[0])))
	s.must(err)
	t.Cleanup(agent.Kill)
	const answers = `{"address":{"key":"db:5432","value":2},"command":"ServiceMetadataReset SerialNumber",` +
		`"endpoint":{"serviceId":3,"endpointName":"查询/{id}","endpointId":4,"from":1},"service":3}`
	s.must(agent.Await(s.ctx, func() error {
		if !strings.Contains(agent.Output(), answers) {
			return fmt.Errorf("want %s", answers)
		}
		return nil
	}))
	s.eventually(func() error {
		page, err := muster.JSON[api.InventoryPage](s.ctx, s.Client, "/api/v1/inventory?kind=instance&service=traced&name=uuid-1")
		if len(page.Records) != 1 || !page.Records[0].Heartbeat.After(page.Records[0].Registered) {
			return fmt.Errorf("no ping shows in %+v (%w)", page, err)
		}
		return nil
	})

	prints := func(pattern string, args ...string) {
		t.Helper()
		output, _ := binary.Command(append([]string{"inventory", "--url", "http://" + s.Addr}, args...)...).CombinedOutput()
		if !regexp.MustCompile(pattern).Match(output) {
			t.Errorf("muster inventory %q printed:\n%s\nwant %s", args, output, pattern)
		}
	}
	prints(`^ID +SERVICE +NAME +NOTE +REGISTERED +HEARTBEAT\n 4 +- +db:5432 +stand_in for service 3 .*\n 3 +- +traced .*Z\n 2 +- +shop .*-\n$`)
	prints(`\n 3 +traced +uuid-1 +traced-pid:\d+@\S+ .*\n 2 +shop +127.0.0.1:\d+ `, "instances")
	prints(`^ID.*\n \d +shop +GET:/b .*\n$`, "endpoints", "get:/B")
	prints(`^ID.*\n 4 +traced +查询/\{id\} .*\n$`, "endpoints", "--service", "traced")
	prints(`^ID.*\n 4 .*\nThere may be more`, "endpoints", "--limit", "1")
	prints(`"name": "db:5432",\s+"id": 2`, "addresses", "--id", "2", "--json")
	prints(`there is no service "nope"`, "endpoints", "--service", "nope")
	prints(`service goes only with`, "--service", "shop")
	prints(`limit: expected number >= 1`, "--limit=-1")
}
