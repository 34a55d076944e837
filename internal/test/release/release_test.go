//go:build release

package release

import (
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

const (
	module   = "github.com/muster-metrics/muster"
	patience = 2 * time.Minute
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// shell runs a script in the directory, and returns its output.
func shell(t *testing.T, dir, script string, args ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), "bash", append([]string{"-euc", script, "bash"}, args...)...)
	command.Dir, command.Env = dir, daemon.Environ()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", script, err, output)
	}
	return strings.TrimSpace(string(output))
}

func background(t *testing.T, command *exec.Cmd) *daemon.Process {
	t.Helper()
	command.Dir = t.TempDir()
	process, err := daemon.Start(filepath.Join(command.Dir, "output"), command)
	must(t, err)
	t.Cleanup(process.Kill)
	return process
}

func serve(t *testing.T, binary muster.Binary, flags ...string) *muster.Node {
	t.Helper()
	node, err := binary.Node(t.TempDir(), flags...)
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	must(t, node.Start(t.Context()))
	return node
}

// collects compares the node with ten seconds of a Java service's own log.
func collects(t *testing.T, node *muster.Node, jar javaservice.Jar, property string) {
	t.Helper()
	service, err := jar.Start(t.TempDir(), "shop", property)
	must(t, err)
	defer service.Kill()
	seconds := oracle.Range{First: time.Now().Unix() + 5, Last: time.Now().Unix() + 14}
	must(t, daemon.Poll(t.Context(), patience, func() error {
		want, err := service.Served(seconds)
		if err != nil || len(want) == 0 {
			return errors.Join(errors.New("the service has logged nothing"), err)
		}
		return node.Holds(t.Context(), "shop", seconds, want)
	}))
}

func runsTheDemo(t *testing.T, binary muster.Binary) {
	t.Helper()
	ports, err := daemon.FreePorts(1)
	must(t, err)
	client := muster.Client{Addr: daemon.Addr(ports[0])}
	demo := background(t, binary.Command("demo", "--listen", client.Addr))
	must(t, demo.Await(t.Context(), func() error {
		for path, want := range map[string]string{"/": "<script", "/api/v1/resources?q=block>0": "POST:/orders"} {
			if body, err := client.Get(t.Context(), path); !strings.Contains(string(body), want) {
				return errors.Join(fmt.Errorf("%s lacks %s", path, want), err)
			}
		}
		return nil
	}))
	must(t, demo.Stop(t.Context()))
}

func TestARelease(t *testing.T) {
	dir := t.TempDir()
	commit := shell(t, ".", `git clone --quiet "file://$(git rev-parse --show-toplevel)" "$1/clone" && git rev-parse HEAD`, dir)
	t.Log(shell(t, dir, `clone/scripts/release dist && cd dist && sha256sum --check --quiet SHA256SUMS`))
	shell(t, dir, `ls dist/muster-*-{linux-arm64,darwin-amd64,darwin-arm64}.tar.gz && unzip -l dist/muster-*-windows-amd64.zip '*/muster.exe'`)
	example, err := javaservice.Build(t.Context())
	must(t, err)

	for form, script := range map[string]string{
		"archive": `tar -xzf dist/muster-*-linux-$(go env GOARCH).tar.gz && echo muster-*/muster`,
		"clone":   `go build -C clone -buildvcs=auto -o ../built ./cmd/muster && echo built`,
		"package": `dpkg-deb --extract dist/muster_*_$(go env GOARCH).deb root && echo root/usr/bin/muster`,
	} {
		t.Run(form, func(t *testing.T) {
			binary := muster.Binary(filepath.Join(dir, shell(t, dir, script)))
			if version := shell(t, dir, `"$1" version`, string(binary)); !strings.Contains(version, commit) || strings.Contains(version, "dirty") {
				t.Errorf("its version is %q", version)
			}
			runsTheDemo(t, binary)
			node := serve(t, binary)
			collects(t, node, example, "csp.sentinel.dashboard.server="+node.Addr)
		})
	}
	t.Run("systemd unit", func(t *testing.T) {
		const script = `sed "s|=/usr/bin/|=$PWD/root/usr/bin/|" root/lib/systemd/system/muster.service >muster.service && systemd-analyze verify ./muster.service`
		if complaints := shell(t, dir, script); complaints != "" {
			t.Error(complaints)
		}
	})

	zookeeper := strings.Join(zkserver.New(t, zkserver.Options{}).Addrs(), ",")
	node := serve(t, muster.Binary(filepath.Join(dir, "built")), "--zookeeper", zookeeper)
	t.Run("Go module", func(t *testing.T) {
		// Git takes the clone for the module's home, so Go fetches and packs it as it would a published one.
		shell(t, dir, `mkdir module && cp -r clone/examples/{go-service,scheduler} module/ && cd module && go mod init example.com/outside
			export GOPRIVATE=$1 GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0="url.file://$OLDPWD/clone.insteadOf" GIT_CONFIG_VALUE_0=https://$1
			go get "$1@$2" && go build -mod=mod -o bin/ ./...`, module, commit)
		scheduler := background(t, exec.Command(filepath.Join(dir, "module/bin/scheduler"), filepath.Join(dir, "dist")))
		background(t, exec.Command(filepath.Join(dir, "module/bin/go-service"), "-listen", "127.0.0.1:0", "-zookeeper", zookeeper, "-log-dir", t.TempDir()))
		must(t, daemon.Poll(t.Context(), patience, func() error {
			samples, err := node.Samples(t.Context(), "go-shop", oracle.Range{First: time.Now().Unix() - 60, Last: time.Now().Unix()})
			if len(samples) == 0 || !strings.Contains(scheduler.Output(), "dist") {
				return errors.Join(fmt.Errorf("%d samples, and the scheduler said %q", len(samples), scheduler.Output()), err)
			}
			return nil
		}))
	})
	t.Run("Maven project", func(t *testing.T) {
		shell(t, dir, `mvn -B -q -f clone/transport/java install && cp -r clone/examples/java-service project
			sed -i "s|<dependencies>|&$1|" project/pom.xml && mvn -B -q -f project package`,
			"<dependency><groupId>io.github.muster-metrics</groupId><artifactId>muster-transport</artifactId><version>0.1.0</version></dependency>")
		collects(t, node, javaservice.Jar(filepath.Join(dir, "project/target/java-service.jar")), "muster.zookeeper="+zookeeper)
	})
}
