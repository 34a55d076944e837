// Package mailpit runs a real SMTP server on loopback. It keeps what it gets, and passes nothing on.
package mailpit

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A Server takes mail at Addr.
type Server struct {
	Addr string
	api  string
}

// A Mail is a message as the server has decoded it.
type Mail struct {
	Subject, Text string
	Headers       map[string][]string
}

// New starts a server with further flags, which ends with the test. It skips the test as daemon.Require does.
func New(t testing.TB, flags ...string) *Server {
	t.Helper()
	daemon.Require(t, daemon.RefuseIfShort())
	program := filepath.Join(daemon.ToolsDir(), "mailpit", "bin", "mailpit")
	if _, err := os.Stat(program); err != nil {
		daemon.Require(t, fmt.Errorf("%s is %w", program, daemon.ErrNotInstalled))
	}
	ports, err := daemon.FreePorts(2)
	daemon.Require(t, err)
	dir, web := t.TempDir(), daemon.Addr(ports[1])
	s := &Server{daemon.Addr(ports[0]), "http://" + web + "/api/v1"}
	process, err := daemon.Start(filepath.Join(dir, "output.log"), exec.Command(program, append([]string{
		"--smtp", s.Addr, "--listen", web, "--database", filepath.Join(dir, "mail.db"), "--disable-version-check", "--smtp-disable-rdns",
	}, flags...)...))
	daemon.Require(t, err)
	t.Cleanup(process.Kill)
	daemon.Require(t, process.Await(t.Context(), func() error {
		conn, err := net.Dial("tcp", s.Addr)
		if err != nil {
			return err
		}
		conn.Close()
		return daemon.GetJSON(s.api+"/messages", &struct{}{})
	}))
	return s
}

// Latest returns the mail that came last.
func (s *Server) Latest() (mail Mail, err error) {
	if err = daemon.GetJSON(s.api+"/message/latest", &mail); err == nil {
		err = daemon.GetJSON(s.api+"/message/latest/headers", &mail.Headers)
	}
	return mail, err
}
