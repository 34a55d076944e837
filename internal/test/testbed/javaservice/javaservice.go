// Package javaservice builds and runs the Java examples, real services
// protected by a released Sentinel, and builds Muster's Java transport for them.
package javaservice

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

// A Jar is the path of a built jar, or a class path of several.
type Jar string

// With returns the class path that has the other jar last.
func (j Jar) With(other Jar) Jar { return j + Jar(filepath.ListSeparator) + other }

func defines(properties []string) []string {
	args := make([]string, len(properties))
	for i, property := range properties {
		args[i] = "-D" + property
	}
	return args
}

// A Service is a running example.
type Service struct {
	*daemon.Process
	// LogDir holds its metric log.
	LogDir string
	// Port is its command port, unless that was taken.
	Port  int
	calls io.Writer
}

// Start runs the example as app, with its files in dir. Properties are the
// JVM's, and override those of the testbed.
func (j Jar) Start(dir, app string, properties ...string) (*Service, error) {
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	s := &Service{LogDir: filepath.Join(dir, "logs"), Port: ports[0]}
	for _, property := range properties {
		_, _ = fmt.Sscanf(property, "csp.sentinel.api.port=%d", &s.Port) // any other property leaves the port as it is
	}
	args := defines(append([]string{
		"project.name=" + app, "file.encoding=UTF-8", "csp.sentinel.log.dir=" + s.LogDir, "csp.sentinel.api.port=" + strconv.Itoa(s.Port),
		"csp.sentinel.heartbeat.client.ip=127.0.0.1", "csp.sentinel.heartbeat.interval.ms=2000",
	}, properties...))
	cmd := daemon.Java(append(args, "-Xms16m", "-Xmx768m", "-cp", string(j), "example.Shop")...)
	cmd.Env = daemon.Environ()
	if s.calls, err = cmd.StdinPipe(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(s.LogDir, 0o750); err != nil {
		return nil, err
	}
	s.Process, err = daemon.Start(filepath.Join(dir, "output.log"), cmd)
	return s, err
}

// Served returns what the service's log holds in the range, once it has logged
// a later second. It leaves out a first second that Sentinel did not index, and
// so serves to nobody.
func (s *Service) Served(r oracle.Range) (oracle.Samples, error) {
	indices, _ := filepath.Glob(filepath.Join(s.LogDir, "*-metrics.log*.idx"))
	indexed := int64(math.MaxInt64)
	for _, file := range indices {
		if index, _ := os.ReadFile(file); len(index) >= 8 {
			indexed = min(indexed, int64(binary.BigEndian.Uint64(index)))
		}
	}
	samples, err := oracle.OfFinishedLog(oracle.Range{First: max(r.First, indexed), Last: r.Last}, s.LogDir)
	if err != nil {
		return nil, fmt.Errorf("%w; the output is %.2000q", err, s.Output())
	}
	return samples, nil
}

// Record returns Sentinel's record log, where Muster's transport reports.
func (s *Service) Record() string {
	files, _ := filepath.Glob(filepath.Join(s.LogDir, "sentinel-record.log*"))
	var record []byte
	for _, file := range files {
		text, _ := os.ReadFile(file) // its lock file may have gone
		record = append(record, text...)
	}
	return string(record)
}

// Stop sends SIGTERM, and returns nil if the JVM then runs its hooks and exits.
func (s *Service) Stop(ctx context.Context) error {
	err := s.Process.Stop(ctx)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() == 128+int(syscall.SIGTERM) {
		return nil
	}
	return err
}

// Call makes the service call a resource once.
func (s *Service) Call(resource string) error {
	_, err := fmt.Fprintln(s.calls, strings.ReplaceAll(resource, "\n", `\n`))
	return err
}
