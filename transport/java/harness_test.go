// Package java_test runs the Java transport inside real Sentinel services, against real ZooKeeper.
package java_test

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
	"github.com/muster-metrics/muster/transport"
)

const (
	// app needs each kind of escape that Java's encoder does in another way than ours.
	app           = "pay ment@100%*~"
	serviceDigest = "service:se:cret"
	// waitTimeout is for a loaded machine. A test that passes never uses it up.
	waitTimeout = 2 * time.Minute
)

var (
	transportJar = sync.OnceValues(func() (javaservice.Jar, error) {
		return javaservice.BuildTransport(context.Background())
	})
	exampleJar = sync.OnceValues(func() (javaservice.Jar, error) {
		return javaservice.Build(context.Background())
	})
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "4") // the tests mostly wait for time-outs to pass
	m.Run()
}

func built(t *testing.T, build func() (javaservice.Jar, error)) javaservice.Jar {
	t.Helper()
	jar, err := build()
	daemon.Require(t, err)
	return jar
}

// A site is one installation in ZooKeeper, as its nodes see it.
type site struct {
	*testing.T
	// config is the nodes'. They connect at first use.
	config    zookeeper.Config
	muster    cluster.Coordinator
	classPath javaservice.Jar
}

func newSite(t *testing.T, ensemble *zkserver.Ensemble) *site {
	return &site{T: t, classPath: built(t, exampleJar).With(built(t, transportJar)), config: zookeeper.Config{
		Servers: ensemble.Addrs(), Root: strings.ToLower(rand.Text()),
		Digest: "muster:secret", ServiceDigest: serviceDigest, OpenDirs: []string{transport.ItemsDir},
	}}
}

func (s *site) must(err error) {
	s.Helper()
	daemon.Require(s, err)
}

func (s *site) eventually(check func() error) {
	s.Helper()
	s.must(daemon.Poll(s.Context(), waitTimeout, check))
}

func (s *site) session() cluster.Session {
	s.Helper()
	if s.muster == nil {
		var err error
		s.muster, err = zookeeper.Open(s.config, zap.NewNop())
		s.must(err)
		s.Cleanup(func() { clustertest.Close(s, s.muster) })
	}
	return clustertest.Session(s, s.muster)
}

// start runs a service whose session outlasts the test's steps, unless the properties say otherwise.
func (s *site) start(properties ...string) *javaservice.Service {
	s.Helper()
	service, err := s.classPath.Start(s.TempDir(), app, append([]string{
		"muster.zookeeper=" + strings.Join(s.config.Servers, ", "), "muster.appname=" + s.config.Root,
		"muster.zookeeper.digest=" + s.config.ServiceDigest, "muster.session.timeout.ms=40000",
	}, properties...)...)
	s.must(err)
	s.Cleanup(func() {
		service.Kill()
		if s.Failed() {
			s.Logf("output:\n%s\nrecord:\n%s", service.Output(), service.Record())
		}
	})
	return service
}

// awaitItem waits until the only item is a service's own, and was created after the given time.
func (s *site) awaitItem(after time.Time) (item cluster.Entry, machine transport.Machine) {
	s.Helper()
	s.eventually(func() error {
		items, err := cluster.Children(s.Context(), s.session(), transport.ItemsDir, nil)
		if len(items) != 1 || !items[0].Ephemeral || items[0].Mine || !items[0].Created.After(after) {
			return errors.Join(fmt.Errorf("the items are %+v", items), err)
		}
		item = items[0]
		return nil
	})
	s.must(json.Unmarshal(item.Data, &machine))
	s.must(machine.Validate())
	if machine.App != app || machine.Item() != item.Name {
		s.Fatalf("the item %s has the data %s", item.Name, item.Data)
	}
	return item, machine
}

func (s *site) awaitText(read func() string, want string) {
	s.Helper()
	s.eventually(func() error {
		if !strings.Contains(read(), want) {
			return fmt.Errorf("the service has not said %q", want)
		}
		return nil
	})
}

// awaitTraffic waits until the service has logged calls that it took from now on.
func (s *site) awaitTraffic(service *javaservice.Service) {
	s.Helper()
	now := time.Now().Unix()
	s.eventually(func() error {
		samples, err := service.Served(oracle.Range{First: now + 1, Last: time.Now().Unix() - 3})
		if len(samples) == 0 {
			return errors.Join(errors.New("the service has logged no call"), err)
		}
		return nil
	})
}
