package java_test

import (
	"archive/zip"
	"crypto/tls"
	"encoding/binary"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/transport"
)

func TestTheJarRunsOnJava8AndCannotClashWithTheHosts(t *testing.T) {
	t.Parallel()
	jar, err := zip.OpenReader(string(built(t, transportJar)))
	daemon.Require(t, err)
	defer jar.Close()
	const java8 = 52
	classes := 0
	for _, file := range jar.File {
		if !strings.HasSuffix(file.Name, ".class") {
			continue
		}
		reader, err := file.Open()
		daemon.Require(t, err)
		var head [8]byte
		_, err = io.ReadFull(reader, head[:])
		daemon.Require(t, err)
		if version := binary.BigEndian.Uint16(head[6:]); version > java8 || !strings.HasPrefix(file.Name, "io/github/mustermetrics/") {
			t.Errorf("%s has the class version %d", file.Name, version)
		}
		classes++
	}
	if classes < 100 {
		t.Errorf("%d classes cannot hold Curator", classes)
	}
}

// dashboard returns the property that sends HTTP heartbeats, and a wait for one.
func (s *site) dashboard() (property string, awaitBeat func() sentinel.Heartbeat) {
	var last atomic.Pointer[sentinel.Heartbeat]
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_ = r.ParseForm()
		if beat, err := sentinel.ParseHeartbeat(r.Form); err == nil {
			last.Store(&beat)
		}
	}))
	s.Cleanup(server.Close)
	return "csp.sentinel.dashboard.server=" + server.Listener.Addr().String(), func() sentinel.Heartbeat {
		s.Helper()
		s.eventually(func() error {
			if last.Load() == nil {
				return fmt.Errorf("no heartbeat has come to %s", server.URL)
			}
			return nil
		})
		return *last.Load()
	}
}

func TestTheItemNamesTheBoundPortAsTheHeartbeatDoes(t *testing.T) {
	t.Parallel()
	ensemble := zkserver.New(t, zkserver.Options{})
	for _, variant := range []string{"", "sentinel.version=1.6.3"} {
		t.Run(variant, func(t *testing.T) {
			s := newSite(t, ensemble)
			s.config.ServiceDigest = ""
			s.session()
			if variant != "" {
				example, err := javaservice.Build(t.Context(), variant)
				s.must(err)
				// An old Sentinel runs the first sender on the class path.
				s.classPath = built(t, transportJar).With(example)
			}
			heartbeats, awaitBeat := s.dashboard()
			firstChoice, taken := s.takenPort()
			s.start(heartbeats, firstChoice)

			_, machine := s.awaitItem(time.Time{})
			beat := awaitBeat()
			want := transport.Machine{App: beat.App, IP: loopback, Port: beat.Address.Port(), Hostname: beat.Hostname, Version: beat.Version}
			if machine != want || machine.Port <= taken {
				t.Fatalf("with port %d taken, the item is %+v and the heartbeat %+v", taken, machine, beat)
			}
			client := sentinel.NewClient(sentinel.Guard{Allowed: []netip.Prefix{netip.PrefixFrom(loopback, 32)}}, waitTimeout)
			reply, err := client.Metrics(t.Context(), sentinel.At(machine.Address()), 1, 2)
			s.must(err)
			reply.Release()
		})
	}
}

func TestSettings(t *testing.T) {
	t.Parallel()
	ensemble := zkserver.New(t, zkserver.Options{TLS: true})

	t.Run("TLS", func(t *testing.T) {
		s, server := newSite(t, ensemble), ensemble.Servers[0].TLSAddr
		conn, err := tls.Dial("tcp", server, ensemble.ClientTLS)
		s.must(err)
		defer conn.Close()
		trusted := filepath.Join(t.TempDir(), "ca.pem")
		s.must(os.WriteFile(trusted, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: conn.ConnectionState().PeerCertificates[0].Raw}), 0o600))
		service := s.start("muster.zookeeper="+server, "muster.zookeeper.tls=true", "zookeeper.ssl.trustStore.location="+trusted)
		s.awaitItem(time.Time{})
		s.wantOnlyDaemons(service.Process)
	})
	t.Run("WrongDigest", func(t *testing.T) {
		s := newSite(t, ensemble)
		session := s.session()
		service := s.start("muster.zookeeper.digest=service:guess")
		s.awaitText(service.Record, "muster.zookeeper.digest must equal Muster's --zookeeper-service-digest")
		clustertest.WantNames(t, session, transport.ItemsDir)
	})
	t.Run("Malformed", func(t *testing.T) {
		s := newSite(t, ensemble)
		service := s.start("muster.zookeeper.digest=hunter2")
		s.awaitText(service.Output, "muster.zookeeper.digest must be user:password")
		s.awaitTraffic(service)
		if strings.Contains(service.Output()+service.Record(), "hunter2") {
			t.Error("the password is logged")
		}
	})
	t.Run("NoServers", func(t *testing.T) {
		s := newSite(t, ensemble)
		heartbeats, awaitBeat := s.dashboard()
		service := s.start("muster.zookeeper=", heartbeats)
		s.awaitText(service.Record, "not announcing: muster.zookeeper is not set")
		awaitBeat()
	})
}

// takenPort returns the property that points a service at a port which is in use.
func (s *site) takenPort() (property string, port uint16) {
	ports, err := daemon.FreePorts(1)
	s.must(err)
	listener, err := net.Listen("tcp", daemon.Addr(ports[0]))
	s.must(err)
	s.Cleanup(func() { listener.Close() })
	return fmt.Sprint("csp.sentinel.api.port=", ports[0]), uint16(ports[0])
}

// ourThread matches the heads of a thread dump. The host's pools are called otherwise.
var ourThread = regexp.MustCompile(`(?m)^"[^"]*(?:muster|Curator|zkNetty)[^"]*".*`)

// wantOnlyDaemons fails if a thread of ours could keep the host from exiting.
func (s *site) wantOnlyDaemons(process *daemon.Process) {
	s.Helper()
	s.must(process.Signal(syscall.SIGQUIT))
	s.awaitText(process.Output, "JNI global ref")
	threads := ourThread.FindAllString(process.Output(), -1)
	if len(threads) < 3 {
		s.Errorf("our threads are only %q", threads)
	}
	for _, thread := range threads {
		if !strings.Contains(thread, " daemon ") {
			s.Errorf("this is no daemon: %s", thread)
		}
	}
}
