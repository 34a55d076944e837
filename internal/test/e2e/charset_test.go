package e2e

import (
	"context"
	"fmt"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

const forceResponse = "server.servlet.encoding.force-response=true"

var jarWithSpring = sync.OnceValues(func() (javaservice.Jar, error) {
	return javaservice.BuildWithSpring(context.Background())
})

// springShop announces a Spring Boot service that calls the resources, each under a flow rule.
func (s *site) springShop(resources string, properties ...string) *javaservice.Service {
	s.t.Helper()
	jar, err := jarWithSpring()
	daemon.Require(s.t, err)
	shop, err := jar.Start(s.t.TempDir(), "shop", append(properties, "shop.resources="+url.QueryEscape(resources))...)
	daemon.Require(s.t, err)
	s.t.Cleanup(shop.Kill)
	s.must(shop.Await(s.ctx, func() error { _, err := muster.Client{Addr: daemon.Addr(shop.Port)}.Get(s.ctx, "/version"); return err }))
	s.stock("GET", fmt.Sprint("/registry/machine?app=shop&ip=127.0.0.1&v=1.8.9&port=", shop.Port), "")
	return shop
}

func TestNamesThatAServletGarblesAreFlaggedAndNeitherAdoptedNorWrittenBack(t *testing.T) {
	s := serve(t, "--heartbeat-timeout", "1h")
	shop := s.springShop("下单,退款")
	s.awaitTarget("shop", warned("charset", forceResponse))
	before := s.held(shop.Port, "getRules?type=flow")
	s.contains(before, `"resource":"??"`)

	_, err := s.Do(s.ctx, "POST", "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)
	s.contains(fmt.Sprint(err), "409", forceResponse)
	reply, err := s.Do(s.ctx, "POST", "/v1/flow/rule", fmt.Sprintf(`{"app":"shop","ip":"127.0.0.1","port":%d,"resource":"a","count":1,"grade":1}`, shop.Port))
	s.must(err)
	s.contains(string(reply), `"success":false`, forceResponse)
	if after := s.held(shop.Port, "getRules?type=flow"); after != before {
		t.Errorf("the rules %s have become %s", before, after)
	}
}

func TestForcingTheServletsEncodingCuresItAndAnHonestQuestionMarkIsNotFlagged(t *testing.T) {
	s := serve(t, "--heartbeat-timeout", "1h")
	names := []string{"下单", "café", "select 1 where a = ?"}
	s.springShop(strings.Join(names, ","), forceResponse)
	s.eventually(func() error {
		samples, err := s.Samples(s.ctx, "shop", lastHour())
		seen := map[string]bool{}
		for key := range samples {
			seen[key.Resource] = true
		}
		if !seen[names[0]] || !seen[names[1]] || !seen[names[2]] {
			return fmt.Errorf("the names are %v (%w)", seen, err)
		}
		return nil
	})
	if target := s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" }); warned("charset", "")(target) {
		t.Errorf("got %+v", target)
	}
	s.adopt("shop")
	wanted, err := s.Get(s.ctx, "/api/v1/rules?app=shop&kind=flow")
	s.must(err)
	s.contains(string(wanted), names...)
}
