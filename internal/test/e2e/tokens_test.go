package e2e

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
)

func TestALimitInClusterModeHoldsAcrossRealServices(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"1.6.3", "1.8.9"} {
		t.Run(version, func(t *testing.T) {
			s := serve(t)
			jar, err := javaservice.BuildWithModules(s.ctx, "sentinel.version="+version)
			daemon.Require(t, err)
			server, client := s.announced(jar), s.announced(jar)
			s.adopt("shop")
			s.run(0, "", "rules", "apply", "--wait=0s", s.save(`app: shop
flow: [{resource: even, count: 5, clusterMode: true, clusterConfig: {flowId: 1, thresholdType: 1, fallbackToLocalWhenFail: false}}]
param-flow: [{resource: random, paramIdx: 0, count: 3, clusterMode: true, clusterConfig: {flowId: 2, thresholdType: 0}}]`))
			s.awaitStates("flow", "assign a token server", publish.NotInForce, publish.NotInForce)

			// Sentinel calls a server running although another program has its port.
			taken, err := net.Listen("tcp", "127.0.0.1:0")
			s.must(err)
			defer taken.Close()
			assign := func(port int) string {
				reply, err := s.Do(s.ctx, "POST", "/api/v1/token-servers?app=shop",
					fmt.Sprintf(`{"groups":[{"machine":"127.0.0.1:%d","port":%d,"clients":["127.0.0.1:%d"]}]}`, server.Port, port, client.Port))
				s.must(err)
				return string(reply)
			}
			s.eventually(func() error {
				if reply := assign(taken.Addr().(*net.TCPAddr).Port); !strings.Contains(reply, "could not open its port") {
					return errors.New(reply)
				}
				return nil
			})
			s.awaitStates("flow", "could not open its port", publish.NotInForce, publish.NotInForce)

			ports, err := daemon.FreePorts(1)
			s.must(err)
			assign(ports[0])
			holds := func() {
				s.awaitStates("flow", "", publish.Verified, publish.Verified)
				s.awaitStates("param-flow", "", publish.Verified, publish.Verified)
				s.awaitSharedLimits(map[string]int64{"even": 5, "random": 2 * 3})
			}
			holds()
			server.Kill()
			s.awaitStates("flow", "", publish.NotInForce, publish.Unreachable)
			s.announced(jar, fmt.Sprint("csp.sentinel.api.port=", server.Port))
			holds()

			// Only a longer window lets a second's calls use up the limit of later seconds.
			s.run(0, "version 3", "rules", "apply", "--wait=0s", s.save(`app: shop
flow: [{resource: even, count: 20, clusterMode: true, clusterConfig: {flowId: 1, thresholdType: 1, windowIntervalMs: 10000, fallbackToLocalWhenFail: false}}]`))
			s.awaitSharedLimits(map[string]int64{"even": 0})
		})
	}
}

// awaitStates waits until the shop's machines have the states, in any order, and each detail has the words.
func (s *site) awaitStates(kind, words string, want ...publish.State) {
	s.t.Helper()
	s.eventually(func() error {
		status, err := muster.JSON[api.RuleStatus](s.ctx, s.Client, "/api/v1/rules/status?app=shop&kind="+kind)
		var got []publish.State
		for _, p := range status.Kinds {
			for _, m := range p.Machines {
				if strings.Contains(m.Detail, words) {
					got = append(got, m.State)
				}
			}
		}
		if slices.Sort(got); !slices.Equal(got, want) {
			return fmt.Errorf("the status is %+v (%w), want %q with %q", status, err, want, words)
		}
		return nil
	})
}

// awaitSharedLimits waits for coming seconds in which two machines together pass just so many calls of each resource.
func (s *site) awaitSharedLimits(passes map[string]int64) {
	s.t.Helper()
	const moreThanOneMachineMakes = 80
	from := time.Now().Unix() + 1
	s.eventually(func() error {
		samples, err := s.Samples(s.ctx, "shop", oracle.Range{First: from, Last: from + 600})
		for key, sum := range samples {
			if sum.Pass == passes[key.Resource] && sum.Pass+sum.Block >= moreThanOneMachineMakes {
				delete(passes, key.Resource)
			}
		}
		if len(passes) > 0 {
			return fmt.Errorf("%v are not held in any of %v (%w)", passes, samples, err)
		}
		return nil
	})
}
