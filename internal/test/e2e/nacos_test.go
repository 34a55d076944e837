package e2e

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/nacosserver"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// relayFrom returns the address of a proxy through which a server sees its client at the IP.
func (s *site) relayFrom(ip, server string) string {
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(ip)}}
	relay := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: server}) },
		Transport:    &http.Transport{DialContext: dialer.DialContext, DisableKeepAlives: true},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	s.t.Cleanup(func() { relay.CloseClientConnections(); relay.Close() })
	return relay.Listener.Addr().String()
}

// wantAnswers makes one request of each service.
func (s *site) wantAnswers(services []*javaservice.SpringCloudService, path string, want ...int) {
	s.t.Helper()
	var got []int
	for _, service := range services {
		status, err := service.Status(s.ctx, path)
		s.must(err)
		got = append(got, status)
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Fatalf("%s answers %v, want %v", path, got, want)
	}
}

// keepCalling asks each service for the path up to 20 times a second, until stop is called.
func (s *site) keepCalling(services []*javaservice.SpringCloudService, path string) (stop func()) {
	ctx, cancel := context.WithCancel(s.ctx)
	var calling sync.WaitGroup
	for _, service := range services {
		calling.Go(func() {
			for sleep.For(ctx, 50*time.Millisecond) {
				_, _ = service.Status(ctx, path) // too few calls give no verdict, which fails the test
			}
		})
	}
	stop = func() { cancel(); calling.Wait() }
	s.t.Cleanup(stop)
	return stop
}

// startCanary makes a change on half of the machines. It tries again, since Nacos may miss a listener for a moment, and a canary is then refused.
func (s *site) startCanary(change ...string) {
	s.t.Helper()
	s.eventually(func() error {
		if saved := s.output(append(change, "--wait=0s", "--canary", "50")...); !strings.Contains(saved, "saved as version") {
			return fmt.Errorf("the canary gives %s", saved)
		}
		return nil
	})
}

func TestSpringCloudServicesGetTheirRulesThroughARealNacos(t *testing.T) {
	const location, ok, blocked = "nacos:///SENTINEL_GROUP/shop-flow-rules", http.StatusOK, http.StatusTooManyRequests
	s := prepareNode(t)
	nacos := nacosserver.New(t)
	s.Flags = []string{"--nacos", nacos.URL}
	s.must(s.Start(s.ctx))
	received := func() string {
		content, _ := nacos.Received(s.ctx, location, netip.MustParseAddr("127.0.0.1")) // the callers wait for what they want
		return content
	}
	const first = `[{"resource": "/orders", "count": 1000}]`
	s.must(nacos.Put(s.ctx, location, first))
	s.must(nacos.Put(s.ctx, strings.Replace(location, "flow", "degrade", 1), `[{"resource": "/orders", "grade": 2, "count": 9, "timeWindow": 1}]`))
	var shops []*javaservice.SpringCloudService
	for _, ip := range []string{"127.0.0.2", "127.0.0.3"} {
		shops = append(shops, s.startSpringCloud(javaservice.SpringCloud{IP: ip, Nacos: s.relayFrom(ip, nacos.Addr)}))
	}
	for _, shop := range shops {
		s.must(shop.Ready(s.ctx))
		s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" && int(t.Port) == shop.Port })
	}

	// The first second of a log may be served to nobody, so the calls that are counted come later.
	s.wantAnswers(shops, "/orders", ok, ok)
	time.Sleep(3 * time.Second)
	from := time.Now().Unix()
	for i := range 20 {
		s.wantAnswers(shops, fmt.Sprint("/orders/", i), ok, ok)
	}
	s.eventually(func() error {
		samples, err := s.Samples(s.ctx, "shop", oracle.Range{First: from, Last: from + 600})
		var passed int64
		for key, sum := range samples {
			if key.Resource == "/orders/{id}" {
				passed += sum.Pass
			}
		}
		if passed != 40 {
			return fmt.Errorf("%d calls are counted, want 40 (%w)", passed, err)
		}
		return nil
	})

	s.eventually(func() error {
		if listed := s.output("rules", "source", "--proposed", "--dry-run"); strings.Count(listed, "  same  ") != 2 {
			return fmt.Errorf("the proposals are %s", listed)
		}
		return nil
	})
	s.run(0, "bound to "+location, "rules", "source", "shop", "--kind", "flow", "--nacos-data-id", "shop-flow-rules", "--nacos-group", "SENTINEL_GROUP")
	s.run(0, "shop degrade: bound, as version 1", "rules", "source", "--proposed")
	verified := func() { s.t.Helper(); s.awaitStates("flow", "", publish.Verified, publish.Verified) }
	verified()
	s.contains(received(), first)

	closed := func(paths ...string) string {
		return "app: shop\nflow: [{resource: '" + strings.Join(paths, "', count: 0}, {resource: '") + "', count: 0}]"
	}
	s.run(0, "saved as version 2", "rules", "apply", "--wait=0s", s.save(closed("/orders")))
	verified()
	s.wantAnswers(shops, "/orders", blocked, blocked)

	s.startCanary("rules", "apply", s.save(closed("/orders", "/orders/{id}")))
	verified()
	s.wantAnswers(shops, "/orders/7", ok, blocked)
	s.run(0, "version 4", "rules", "promote", "shop", "--wait=0s")
	verified()
	s.wantAnswers(shops, "/orders/7", blocked, blocked)

	const edited = `[{"resource": "/orders", "count": 0}, {"resource": "/re/{v:a|b}", "count": 0}]`
	s.must(nacos.Put(s.ctx, location, edited))
	putAt := time.Now()
	s.eventually(func() error {
		history, err := muster.JSON[api.RuleHistory](s.ctx, s.Client, "/api/v1/rules/history?app=shop&kind=flow")
		if err != nil || len(history.Versions) != 5 || history.Versions[0].Action != "outside" {
			return fmt.Errorf("the history is %+v (%w)", history, err)
		}
		t.Log("the edit became a version after", history.Versions[0].Time.Sub(putAt))
		return nil
	})
	verified()
	s.contains(received(), edited)

	s.run(0, "scheduled", "rules", "set", "shop", "/orders", "1000", "--at", "+2s", "--expires-in", "4s")
	for _, want := range []string{`"count":1000`, `"count":0,"grade":1,"id":1,`} {
		s.eventually(func() error {
			if content := received(); !strings.Contains(content, want) {
				return fmt.Errorf("Nacos has %s, want %s", content, want)
			}
			return nil
		})
	}
	verified()

	stopCalls := s.keepCalling(shops, "/orders/7")
	judged := func(count, period, verdict string) {
		t.Helper()
		s.startCanary("rules", "set", "shop", "/orders/{id}", count, "--judge", period)
		s.eventually(func() error {
			if history := s.output("rules", "history", "shop", "--kind", "flow"); !strings.Contains(history, verdict) {
				return fmt.Errorf("the history is %s", history)
			}
			return nil
		})
		verified()
	}
	judged("0", "2m", "abort (failed)")
	s.wantAnswers(shops, "/orders/7", ok, ok)
	judged("900", "15s", "promote (passed)")
	s.contains(received(), `"count":900`)
	stopCalls()

	s.must(s.Stop(s.ctx))
	shops[0].Kill()
	shops[0] = s.startSpringCloud(shops[0].Settings)
	s.must(shops[0].Ready(s.ctx))
	s.eventually(func() error {
		if status, err := shops[0].Status(s.ctx, "/orders"); status != blocked {
			return fmt.Errorf("after a restart it answers %d (%w)", status, err)
		}
		return nil
	})
	s.wantAnswers(shops, "/orders/7", ok, ok)
}
