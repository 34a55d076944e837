//go:build extra

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestTheFirstPagesLinesWorkAsPasted(t *testing.T) {
	for _, variant := range []string{"java", "spring", "java behind a TLS proxy", "spring behind a TLS proxy"} {
		t.Run(variant, func(t *testing.T) {
			spring, proxied := strings.HasPrefix(variant, "spring"), strings.HasSuffix(variant, "proxy")
			flags := []string{"--admin-password", "correct horse"}
			if proxied { // the proxy is not the trusted one, so only the token can verify the machine
				flags = append(flags, "--trusted-proxies", "127.0.0.9", "--heartbeat-token", "a$b&c")
			}
			s, dir := serve(t, flags...), t.TempDir()
			page, own := "http://"+s.Addr, ""
			if proxied {
				proxy := httptest.NewTLSServer(httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.Addr}))
				t.Cleanup(proxy.Close)
				page, own = proxy.URL, "-Dcsp.sentinel.heartbeat.client.ip=127.0.0.2"
			}
			lines := s.copyLines(page)
			s.Token = strings.TrimSpace(s.run(0, "muster_", "tokens", "add", "test", "viewer", "--user", "admin", "--password", "correct horse"))

			project, name, pasted := "examples/java-service", "java-service.jar", lines[1]
			if spring {
				project, name = "examples/spring-cloud-alibaba", "shop.jar"
				s.must(os.WriteFile(filepath.Join(dir, "pasted.yml"), []byte(lines[3]), 0o600))
				pasted = "-Dspring.config.location=pasted.yml -Dserver.address=127.0.0.1 -Dserver.port=0 " + strings.Join(lines[4:], " ")
			}
			s.hasDependency(project, map[bool]string{false: lines[0], true: lines[2]}[spring])
			s.startPasted(dir, project, name, own+" "+pasted)
			s.eventually(func() error {
				list, err := muster.JSON[api.TargetList](s.ctx, s.Client, "/api/v1/targets?app=my-service")
				if err == nil && (len(list.Targets) != 1 || list.Targets[0].State != "ok" || !list.Targets[0].Verified) {
					return fmt.Errorf("the machines are %+v", list)
				}
				return err
			})
		})
	}
}

// copyLines returns the texts that the first page offers to copy.
func (s *site) copyLines(page string) (lines []string) {
	file := filepath.Join(s.t.TempDir(), "lines")
	s.browse("/", "copy", "MUSTER_URL="+page+"/", "MUSTER_LINES="+file)
	text, err := os.ReadFile(file)
	s.must(err)
	s.must(json.Unmarshal(text, &lines))
	return lines
}

// hasDependency fails unless the example is built with the group and the artifact of a Maven dependency.
func (s *site) hasDependency(project, dependency string) {
	pom, err := os.ReadFile(filepath.Join("../../..", project, "pom.xml"))
	s.must(err)
	s.contains(strings.ReplaceAll(string(pom), "${sentinel.transport}", "simple-http"), strings.Fields(dependency)[1:3]...)
}

// startPasted runs an example through a shell. Beyond the options, it only keeps the service's files and port apart from others'.
func (s *site) startPasted(dir, project, name, options string) {
	jar, err := javaservice.BuildProject(s.ctx, project, name)
	daemon.Require(s.t, err)
	ports, err := daemon.FreePorts(1)
	s.must(err)
	host, err := os.Hostname()
	s.must(err)
	s.must(os.WriteFile(filepath.Join(dir, "hosts"), []byte("127.0.0.1 localhost "+host+"\n"), 0o600))
	command := exec.Command("sh", "-c", fmt.Sprintf(
		`exec java -XX:TieredStopAtLevel=1 -Duser.home="$PWD" -Djava.io.tmpdir="$PWD" -Djdk.net.hosts.file=hosts -Dcsp.sentinel.api.port=%d %s -jar "$0"`, ports[0], options), string(jar))
	command.Dir, command.Env = dir, daemon.Environ()
	_, err = command.StdinPipe() // the example reads its input until that ends
	s.must(err)
	process, err := daemon.Start(filepath.Join(dir, "output"), command)
	s.must(err)
	s.t.Cleanup(process.Kill)
}
