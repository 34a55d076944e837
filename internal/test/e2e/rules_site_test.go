package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

func (s *site) jarWithModules() javaservice.Jar {
	s.t.Helper()
	jar, err := javaservice.BuildWithModules(s.ctx)
	daemon.Require(s.t, err)
	return jar
}

// startJavaShop runs a service that has every module.
func (s *site) startJavaShop(properties ...string) *javaservice.Service {
	s.t.Helper()
	return s.startJar(s.jarWithModules(), properties...)
}

func (s *site) startJar(jar javaservice.Jar, properties ...string) *javaservice.Service {
	s.t.Helper()
	shop, err := jar.Start(s.t.TempDir(), "shop", properties...)
	daemon.Require(s.t, err)
	s.t.Cleanup(shop.Kill)
	return shop
}

// javaShop returns once the node pulls a new such service.
func (s *site) javaShop(properties ...string) *javaservice.Service {
	s.t.Helper()
	return s.announced(s.jarWithModules(), properties...)
}

func (s *site) announced(jar javaservice.Jar, properties ...string) *javaservice.Service {
	s.t.Helper()
	shop := s.startJar(jar, append(properties, "csp.sentinel.dashboard.server="+s.Addr)...)
	s.eventually(func() error {
		_, err := s.Get(s.ctx, fmt.Sprint("/api/v1/tree?app=shop&machine=127.0.0.1:", shop.Port))
		return err
	})
	return shop
}

// output returns all that a command prints, however it ends.
func (s *site) output(args ...string) string {
	output, _ := binary.Command(append(args, "--url", "http://"+s.Addr)...).CombinedOutput()
	return string(output)
}

// run wants a command to end with the status, and to have printed the text.
func (s *site) run(status int, text string, args ...string) string {
	s.t.Helper()
	command := binary.Command(args...)
	command.Env = append(command.Env, "MUSTER_URL=http://"+s.Addr)
	output, _ := command.CombinedOutput()
	if command.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
		s.t.Fatalf("muster %q ended with %d and printed:\n%s\nwant %d and %q", args, command.ProcessState.ExitCode(), output, status, text)
	}
	return string(output)
}

func (s *site) save(text string) string {
	file := filepath.Join(s.t.TempDir(), "rules.yaml")
	s.must(os.WriteFile(file, []byte(text), 0o600))
	return file
}

// adopt retries, since a loaded machine may not answer a survey in time.
func (s *site) adopt(app string) {
	s.t.Helper()
	s.eventually(func() error {
		_, err := s.Do(s.ctx, "POST", "/api/v1/rules/adopt?app="+url.QueryEscape(app), "{}")
		return err
	})
}

func (s *site) apply(text string) {
	s.t.Helper()
	s.run(0, "1 of 1 verified", "rules", "apply", "--wait", patience.String(), s.save(text))
}

// held asks a command port itself.
func (s *site) held(port int, command string) string {
	s.t.Helper()
	reply, err := muster.Client{Addr: daemon.Addr(port)}.Get(s.ctx, "/"+command)
	s.must(err)
	return string(reply)
}

// awaitBlocks waits for a coming second in which the resource passes just so many calls, and blocks others.
func (s *site) awaitBlocks(app, resource string, passes int64) {
	s.t.Helper()
	from := time.Now().Unix() + 2
	s.eventually(func() error {
		samples, err := s.Samples(s.ctx, app, oracle.Range{First: from, Last: from + 600})
		for key, sum := range samples {
			if key.Resource == resource && sum.Pass == passes && sum.Block > 0 {
				return nil
			}
		}
		return fmt.Errorf("%q is not held to %d calls in any of %d samples (%w)", resource, passes, len(samples), err)
	})
}

// stock sends a request to a stock route, and returns its data.
func (s *site) stock(method, path, body string) string {
	s.t.Helper()
	text, err := s.Do(s.ctx, method, path, body)
	s.must(err)
	var reply struct {
		Success bool
		Data    json.RawMessage
	}
	if json.Unmarshal(text, &reply) != nil || !reply.Success {
		s.t.Fatalf("%s %s %s: %s", method, path, body, text)
	}
	return string(reply.Data)
}

func (s *site) contains(text string, parts ...string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.t.Errorf("%.3000s\nlacks %s", text, part)
		}
	}
}
