package e2e

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestASpringCloudServiceKeepsItsRulesOverItsOwnFileAndIsToldItsRealNames(t *testing.T) {
	s := serve(t)
	jar, err := javaservice.BuildWithSpringCloud(s.ctx)
	daemon.Require(t, err)
	ports, err := daemon.FreePorts(2)
	s.must(err)
	web, file := muster.Client{Addr: daemon.Addr(ports[0])}, s.save(`[{"resource":"/orders","count":1000}]`)
	start := func() *javaservice.Service {
		const source = "spring.cloud.sentinel.datasource.own.file."
		return s.startJar(jar, "server.address=127.0.0.1", fmt.Sprint("server.port=", ports[0]), fmt.Sprint("csp.sentinel.api.port=", ports[1]),
			"csp.sentinel.dashboard.server="+s.Addr, "spring.cloud.sentinel.eager=true", source+"file="+file, source+"rule-type=flow")
	}
	answers := func(path, want string) {
		s.t.Helper()
		s.eventually(func() error {
			if reply, err := web.Get(s.ctx, path); !strings.Contains(fmt.Sprint(string(reply), err), want) {
				return fmt.Errorf("%s answers %q (%w), want %q", path, reply, err, want)
			}
			return nil
		})
	}
	shop := start()
	s.must(shop.Call(""))
	for _, path := range []string{"/orders", "/orders/7", "/re/a"} {
		answers(path, "ok")
	}
	s.adopt("shop")

	wrong := s.save("app: shop\nflow: [{resource: 'POST:/orders', count: 0}, {resource: /orders/7, count: 0}, {resource: '/re/{v:a_b}', count: 0}]")
	suggestions := []string{`did you mean "/orders"?`, `did you mean "/orders/{id}"?`, `did you mean "/re/{v:a|b}"?`}
	s.eventually(func() error {
		if warned := s.run(0, "", "rules", "diff", wrong); !strings.Contains(warned, "no machine knows") {
			return errors.New(warned)
		}
		return nil
	})
	s.contains(s.run(0, "", "rules", "apply", "--wait", patience.String(), wrong), suggestions...)
	s.contains(s.run(0, "", "rules", "status", "shop"), suggestions...)
	name, err := s.Get(s.ctx, "/api/v1/rules/resource?app=shop&logged="+url.QueryEscape("/re/{v:a_b}"))
	s.must(err)
	s.contains(string(name), `"/re/{v:a|b}"`)
	answers("/re/a", "ok")
	s.apply("app: shop\nflow: [{resource: '/re/{v:a|b}', count: 0}]")
	answers("/re/a", "429")

	// The file has changed since the adoption, so only the time shows that this is the service's start and no drift.
	s.run(0, "leave", "rules", "settings", "shop", "--drift", "leave")
	shop.Kill()
	s.awaitStates("flow", "", publish.Unreachable)
	s.must(os.WriteFile(file, []byte(`[{"resource":"/orders","count":2000}]`), 0o600))
	shop = start()
	s.awaitStates("flow", "", publish.Verified)
	s.must(shop.Call(""))
	answers("/orders", "ok")
	answers("/re/a", "429")
	s.run(0, "UNPROTECTED", "rules", "status", "shop")
}
