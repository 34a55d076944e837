package faults

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
	"github.com/muster-metrics/muster/transport"
)

// shopWithOurJar is the Java example's class path, with the transport added.
var shopWithOurJar = sync.OnceValues(func() (javaservice.Jar, error) {
	shop, err := javaservice.Build(context.Background())
	if err != nil {
		return "", err
	}
	ours, err := javaservice.BuildTransport(context.Background())
	return shop.With(ours), err
})

// A realService is a process with a released Sentinel, and the only machine of its app.
type realService struct {
	app    string
	logged func(oracle.Range) (oracle.Samples, error)
	stop   func(context.Context) error
}

// A site is a rig with real services. Its first node is the console.
type site struct {
	*rig.Rig
	t *testing.T
}

func (s site) await(check func() error) {
	s.t.Helper()
	must(s.t, s.Await(s.t.Context(), check))
}

// startJava takes properties that override the site's.
func (s site) startJava(app string, properties ...string) realService {
	s.t.Helper()
	classPath, err := shopWithOurJar()
	daemon.Require(s.t, err)
	service, err := classPath.Start(s.t.TempDir(), app, append([]string{
		"muster.zookeeper=" + s.ZooKeeper.Addrs()[0], "muster.appname=" + s.Appname, "muster.session.timeout.ms=40000",
	}, properties...)...)
	must(s.t, err)
	s.t.Cleanup(service.Kill)
	return realService{app, service.Served, service.Stop}
}

func (s site) startGo(app string) realService {
	s.t.Helper()
	dir := s.t.TempDir()
	program, logs := filepath.Join(dir, "go-service"), filepath.Join(dir, "logs")
	must(s.t, daemon.BuildGo(s.t.Context(), "examples/go-service", program))
	cmd := exec.Command(program, "-app", app, "-log-dir", logs, "-listen", "127.0.0.1:0", "-zookeeper", s.ZooKeeper.Addrs()[0], "-appname", s.Appname)
	cmd.Env = daemon.Environ()
	process, err := daemon.Start(filepath.Join(dir, "output.log"), cmd)
	must(s.t, err)
	s.t.Cleanup(process.Kill)
	return realService{app, func(r oracle.Range) (oracle.Samples, error) { return oracle.OfFinishedLog(r, logs) }, process.Stop}
}

// appsOf turns the names of items or shards into their apps.
func appsOf(names []string) []string {
	for i, name := range names {
		names[i], _, _ = strings.Cut(name, "@")
	}
	return slices.Sorted(slices.Values(names))
}

// awaitItems waits until the items are those that the apps' services hold themselves.
func (s site) awaitItems(apps ...string) {
	s.t.Helper()
	s.await(func() error {
		session, err := s.Session(s.t.Context())
		if err != nil {
			return err
		}
		items, err := cluster.Children(s.t.Context(), session, transport.ItemsDir, nil)
		var names []string
		for _, item := range items {
			if !item.Ephemeral {
				return fmt.Errorf("%s is persistent", item.Name)
			}
			names = append(names, item.Name)
		}
		if got := appsOf(names); err == nil && !slices.Equal(got, apps) {
			err = fmt.Errorf("the items are those of %q, want %q", got, apps)
		}
		return err
	})
}

// awaitStored waits until the console has, from the start of the service's log
// through the second, exactly what that holds.
func (s site) awaitStored(service realService, last int64) {
	s.t.Helper()
	seconds := oracle.Range{First: last - 1800, Last: last}
	s.await(func() error {
		logged, err := service.logged(seconds)
		if err != nil {
			return err
		}
		return s.Nodes[0].Holds(s.t.Context(), service.app, seconds, logged)
	})
}

// awaitWhole waits until all that the services have logged is stored, without a
// gap. It returns the last second compared.
func (s site) awaitWhole(services ...realService) int64 {
	s.t.Helper()
	last := time.Now().Unix() + 2 // a service that has just announced itself may have logged nothing yet
	for _, service := range services {
		s.awaitStored(service, last)
		if gaps, err := s.gaps(service); err != nil || len(gaps) > 0 {
			s.t.Fatalf("%s has the gaps %+v (%v)", service.app, gaps, err)
		}
	}
	return last
}

// gaps leaves out the one that a slow store causes as a service starts. If 15 s pass
// before its first line is stored, nothing shows that its log has not rolled meanwhile.
func (s site) gaps(service realService) ([]muster.Gap, error) {
	gaps, err := s.Nodes[0].Gaps(s.t.Context(), service.app)
	if len(gaps) == 0 || gaps[0].Cause != "log_rolled" {
		return gaps, err
	}
	earlier, err := service.logged(oracle.Range{Last: gaps[0].Range().Last - metric.WindowSeconds})
	stalled := regexp.MustCompile(`cannot pull.*"` + service.app + `".*cannot use the (dictionary|store)`)
	if len(earlier) == 0 && slices.ContainsFunc(s.Nodes, func(node *rig.Node) bool { return stalled.MatchString(node.Output()) }) {
		gaps = gaps[1:]
	}
	return gaps, err
}

// awaitOneStay waits until the store has a single stay of the app: open if the
// cause is empty, and otherwise closed with it.
func (s site) awaitOneStay(app, hostname string, cause store.DepartureCause) {
	s.t.Helper()
	documents, err := elastic.Open(elastic.Config{URLs: []string{s.SearchURL}, Prefix: s.Appname}, zap.NewNop())
	must(s.t, err)
	defer documents.Close()
	s.await(func() error {
		stays, err := store.HostStays(s.t.Context(), documents, app, hostname, time.Time{})
		if len(stays) != 1 || stays[0].Arrived.IsZero() || stays[0].Cause != cause || stays[0].Closed != (cause != "") {
			return errors.Join(fmt.Errorf("%s has the stays %+v", app, stays), err)
		}
		return nil
	})
}

// awaitLog waits until some node has logged a line with all the words.
func (s site) awaitLog(words ...string) {
	s.t.Helper()
	s.await(func() error {
		for _, node := range s.Nodes {
			for line := range strings.Lines(node.Output()) {
				if !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(line, word) }) {
					return nil
				}
			}
		}
		return fmt.Errorf("no node has logged %q", words)
	})
}
