package zkserver

import (
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

const jarDir = "/usr/share/java/"

// A Server is one member of an ensemble.
type Server struct {
	// Addr is the plain client address. TLSAddr is set with Options.TLS.
	Addr, TLSAddr string

	dir     string
	process *daemon.Process
	killed  bool
}

// Kill ends the server as a crash would. Ensemble.Restart brings it back.
func (s *Server) Kill() {
	s.process.Kill()
	s.killed = true
}

// Pid returns the process id.
func (s *Server) Pid() int { return s.process.Pid() }

func (s *Server) start() (err error) {
	if s.process.Running() {
		return nil
	}
	classPath := []string{jarDir + "zookeeper.jar", jarDir + "slf4j-simple.jar"}
	for part := range strings.FieldsSeq("buffer codec common handler resolver transport transport-native-epoll transport-native-unix-common") {
		classPath = append(classPath, jarDir+"netty-"+part+".jar")
	}
	s.process, err = daemon.Start(filepath.Join(s.dir, "output.log"), daemon.Java(
		"-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-Dzookeeper.jmx.log4j.disable=true",
		"-cp", strings.Join(classPath, ":"), "org.apache.zookeeper.server.quorum.QuorumPeerMain", filepath.Join(s.dir, "zoo.cfg")))
	s.killed = err != nil
	return err
}

func (s *Server) dataDir() string { return filepath.Join(s.dir, "version-2") }

func (s *Server) wipe() error { return os.RemoveAll(s.dataDir()) }

// Received counts the packets that the server has had from clients since it
// started, this request for the number included.
func (s *Server) Received() (int64, error) { return s.number("Received") }

func (s *Server) number(field string) (int64, error) {
	text, err := s.status(field)
	if err != nil {
		return 0, err
	}
	return strconv.ParseInt(text, 0, 64)
}

// status returns one field of the server's answer to "srvr".
func (s *Server) status(field string) (string, error) {
	const patience = 2 * time.Second
	conn, err := net.DialTimeout("tcp", s.Addr, patience)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	if err := conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return "", err
	}
	if _, err := io.WriteString(conn, "srvr"); err != nil {
		return "", err
	}
	answer, err := io.ReadAll(conn)
	if err != nil {
		return "", err
	}
	for line := range strings.Lines(string(answer)) {
		if value, ok := strings.CutPrefix(line, field+":"); ok {
			return strings.TrimSpace(value), nil
		}
	}
	return "", fmt.Errorf("%s reports no %s: %q", s.Addr, field, answer)
}
