// Package nacosserver runs the makers' nacos-config 0.8.0 on loopback. It has the v1 routes of configs, and no
// login, no list of namespaces and no compare-and-set.
package nacosserver

import (
	"archive/zip"
	"context"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
)

// MaxCharacters is the length of the longest config that this server stores.
const MaxCharacters = 32000

// A Server is a running Nacos.
type Server struct {
	*daemon.Process
	// Addr is its host:port, and URL is its address with the context path.
	Addr, URL string
}

// New starts a server that ends with the test. It skips the test as daemon.Require does.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start(t.Context(), t.TempDir())
	daemon.Require(t, err)
	t.Cleanup(s.Kill)
	return s
}

// Start runs a server with its files in home, and waits until it answers.
func Start(ctx context.Context, home string) (*Server, error) {
	jars, err := javaservice.BuildProject(ctx, "internal/test/testbed/nacosserver/jars", "dependency")
	if err != nil {
		return nil, err
	}
	if err := copySchema(filepath.Join(string(jars), "nacos-config-0.8.0.jar"), filepath.Join(home, "conf")); err != nil {
		return nil, fmt.Errorf("prepare the database of Nacos: %w", err)
	}
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: daemon.Addr(ports[0]), URL: "http://" + daemon.Addr(ports[0]) + "/nacos"}
	cmd := daemon.Java(
		"-Xms128m", "-Xmx512m", "--add-opens=java.base/java.lang=ALL-UNNAMED", "-Dfile.encoding=UTF-8", "-Dderby.system.durability=test",
		"-Dnacos.standalone=true", "-Dnacos.home="+home, "-Duser.home="+home,
		// Without these two, the server calls addresses that are not loopback.
		"-Dnacos.server.ip=127.0.0.1", "-Daddress.server.domain=127.0.0.1",
		"-cp", filepath.Join(string(jars), "*"), "com.alibaba.nacos.config.server.Config",
		"--server.address=127.0.0.1", "--server.port="+strconv.Itoa(ports[0]), "--server.servlet.context-path=/nacos", "--useAddressServer=false",
		"--spring.jmx.enabled=false", "--management.metrics.export.elastic.enabled=false", "--management.metrics.export.influx.enabled=false",
	)
	cmd.Dir, cmd.Env = home, daemon.Environ()
	if s.Process, err = daemon.Start(filepath.Join(home, "output.log"), cmd); err != nil {
		return nil, err
	}
	if err := s.Await(ctx, func() error { return s.healthy(ctx) }); err != nil {
		s.Kill()
		return nil, err
	}
	return s, nil
}

// copySchema puts the jar's SQL where the server looks for it.
func copySchema(jar, dir string) error {
	files, err := zip.OpenReader(jar)
	if err != nil {
		return err
	}
	defer files.Close()
	schema, err := fs.ReadFile(files, "META-INF/schema.sql")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, "schema.sql"), schema, 0o600)
}

func (s *Server) healthy(ctx context.Context) error {
	health, err := s.call(ctx, loopback, http.MethodGet, "/health", nil)
	if err == nil && !strings.HasPrefix(health, "UP") {
		return fmt.Errorf("its health is %.200q", health)
	}
	return err
}
