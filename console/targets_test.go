package console_test

import (
	"context"
	"net/netip"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/transport"
)

// startWorker has worker "w" own the machines in 127.0.0.0/24, and pull none.
func (s *site) startWorker() {
	worker, err := scheduler.New(
		scheduler.Config{Coordinator: s.tree, Worker: shard.Worker{ID: "w", Networks: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/24")}}},
		scheduler.Job{Name: fetcher.JobName, Cron: "0 0 0 * * *", Shards: s.discovery.Shards, Run: func(context.Context, scheduler.Task) error { return nil }},
	)
	if err != nil {
		s.t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { worker.Run(s.t.Context()) })
	s.t.Cleanup(running.Wait)
	time.Sleep(5 * time.Second)
}

const targetsRoute = "/api/v1/targets"

func TestATargetShowsItsOwnersDiagnosis(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.get(targetsRoute).is(`{"targets":[]}`)
		s.beat("shop", "127.0.0.1", 1)
		s.beat("cart", "127.0.0.1", 2)
		s.startWorker()
		d := fetcher.Diagnosis{
			Item: "shop@127.0.0.1:1", Collecting: true, Through: time.Now().Add(-3240 * time.Millisecond), Skew: -20 * time.Minute, LastReply: time.Now(),
		}
		s.diagnoses = map[string][]fetcher.Diagnosis{"w": {d}, "former owner": {{Item: d.Item, Error: &fetcher.Problem{Code: "stale"}}}}
		s.get(targetsRoute + "?app=shop").is(`{"targets":[{"app":"shop","ip":"127.0.0.1","port":1,"hostname":"h","version":"1.8.9","appType":0,
			"since":"2000-01-01T00:00:00Z","announcing":true,"lastHeartbeat":"2000-01-01T00:00:00Z","heartbeatSource":"127.0.0.1",
			"imported":false,"verified":true,"dialled":"127.0.0.1:1",
			"worker":"w","state":"ok","lagSeconds":3.2,"skewSeconds":-1200,"lastReply":"2000-01-01T00:00:05Z",
			"error":"","errorCode":"","fix":"","warnings":[]}]}`)
		s.get(targetsRoute).has(200, `{"targets":[{"app":"cart",`)
		s.get(targetsRoute+"?app=cart").has(200, `"worker":"w","state":"starting"`)

		time.Sleep(5 * time.Minute)
		s.get(targetsRoute+"?app=shop").has(200, `"announcing":false`)
		s.get(targetsRoute+"?app=shop").has(200, `"state":"catching_up"`)
	})
}

func TestAMachineThatAnnouncesAWrongAddressIsNotHealthy(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("shop", "127.0.0.7", 1)
		s.startWorker()
		s.diagnoses = map[string][]fetcher.Diagnosis{"w": {{
			Item: "shop@127.0.0.7:1", Error: &fetcher.Problem{Code: "unreachable", Message: "refused", Fix: "Look."},
		}}}
		targets := s.get(targetsRoute)
		targets.has(200, `"announcing":true`)
		targets.has(200, `"state":"failing"`)
		targets.has(200, `"verified":false`)
		targets.has(200, `"error":"refused","errorCode":"unreachable","fix":"Look. It announces 127.0.0.7, but its heartbeats come from 127.0.0.1."`)
	})
}

func TestATargetIsJudgedByItsDialledAddress(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		routes, err := sentinel.ParseRoutes([]string{"127.9.0.0/16=127.0.0.5:80", "127.0.0.1=127.8.0.1"}, []string{"far=/a"})
		s.Must(err)
		s.beat("near", "127.0.0.1", 1)
		s.beat("far", "127.9.0.1", 1)
		// The routes are the worker's alone, as on another node.
		s.discovery = discovery.New(discovery.Config{Coordinator: s.tree, Routes: routes})
		go s.discovery.RunMirror(s.t.Context())
		s.startWorker()
		s.get(targetsRoute+"?app=far").has(200, `"dialled":"127.0.0.5:80","pathPrefix":"/a","worker":"w"`)
		s.get(targetsRoute+"?app=near").has(200, `"error":"no worker may reach 127.8.0.1:`)
	})
}

func TestAMachineThatSharesItsDestinationSaysSo(t *testing.T) {
	routes, err := sentinel.ParseRoutes([]string{"127.9.0.0/16=127.0.0.5"}, nil)
	withRoutedSite(t, console.Config{}, routes, func(s *site) {
		s.Must(err)
		s.beat("cart", "127.9.0.1", 1)
		time.Sleep(time.Second)
		s.beat("shop", "127.9.0.2", 1)
		s.startWorker()
		s.get(targetsRoute+"?app=cart").has(200, `"error":"shop@127.9.0.2:1 is dialled at 127.0.0.5:1 too, and only that one is pulled","errorCode":"same_destination"`)
		s.get(targetsRoute+"?app=shop").has(200, `"worker":"w","state":"starting"`)
	})
}

func TestAViewerOfOneAppIsNotToldWhoseMachineHasItsDestination(t *testing.T) {
	routes, err := sentinel.ParseRoutes([]string{"127.9.0.0/16=127.0.0.5"}, nil)
	withRoutedSite(t, withLogin, routes, func(s *site) {
		s.Must(err)
		s.beat("cart", "127.9.0.1", 1)
		time.Sleep(time.Second)
		s.beat("shop", "127.9.0.2", 1)
		s.startWorker()
		s.get(targetsRoute, s.token("viewer")).has(200, `"error":"shop@127.9.0.2:1 is dialled`)
		r := s.get(targetsRoute, s.token("viewer:cart"))
		r.has(200, `"error":"a machine of another app is dialled`)
		if strings.Contains(r.Body.String(), "shop") || strings.Contains(r.Body.String(), "127.9.0.2") {
			s.t.Errorf("got %s", r.Body)
		}
	})
}

func TestATargetThatNobodyPullsSaysWhy(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("near", "127.0.0.1", 1)
		s.beat("far", "127.9.0.1", 1)
		s.get(targetsRoute+"?app=near").has(200, `"errorCode":"no_worker"`)
		s.startWorker()
		s.get(targetsRoute+"?app=far").has(200, `"error":"no worker may reach 127.9.0.1: it is outside --allow-targets","errorCode":"forbidden"`)
		s.unanswered = errDown
		s.get(targetsRoute+"?app=near").has(200, `"error":"worker w gave no diagnosis: it is down","errorCode":"worker_silent"`)
	})
}

func TestABrokenItemIsListedWithItsFault(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("cart", "127.0.0.1", 1)
		clustertest.Commit(s.t, clustertest.Session(s.t, s.tree), cluster.Create(transport.ItemsDir+"/shop@127.0.0.1:2", []byte(`{"app":"shop"}`)))
		time.Sleep(time.Second)
		const ignored = `"ignored":[{"item":"shop@127.0.0.1:2","error":"ip is not a plain IPv4 or IPv6 address"}]}`
		s.get(targetsRoute + "?app=shop").is(`{"targets":[],` + ignored)
		s.get(targetsRoute).has(200, `{"targets":[{"app":"cart",`)
		s.get(targetsRoute).has(200, ignored)
		s.get(targetsRoute+"?app=cart").has(200, `"warnings":[]}]}`)
	})
}

func TestNoMachineIsHealthyWhileTheFetchJobIsPaused(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.startWorker()
		s.diagnoses = map[string][]fetcher.Diagnosis{"w": {{Item: "shop@127.0.0.1:1", Collecting: true, Through: time.Now()}}}
		s.sendJSON("POST", "/api/v1/jobs/fetch/pause", "").has(200, "")
		s.get(targetsRoute).has(200, `"state":"failing"`)
		s.get(targetsRoute).has(200, `"errorCode":"paused"`)
		s.sendJSON("POST", "/api/v1/jobs/fetch/resume", "").has(200, "")
		s.get(targetsRoute).has(200, `"state":"ok"`)
	})
}

func TestAMachineWithoutAReadingHasNoLag(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.startWorker()
		s.get(targetsRoute).has(200, `"lagUnknown":true`)
		s.diagnoses = map[string][]fetcher.Diagnosis{"w": {{Item: "shop@127.0.0.1:1", Error: &fetcher.Problem{Code: "unreachable"}}}}
		s.get(targetsRoute).has(200, `"lagUnknown":true`)
	})
}

func TestACallTreeThatCannotBeReadBlamesNoBackEnd(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.beat("shop", "127.0.0.1", 1)
		s.get("/api/v1/tree?app=shop&machine=127.0.0.1:1").has(502, "")
		s.get("/api/v1/tree?app=shop&machine=127.0.0.1:2").has(404, "no such machine")
	})
}
