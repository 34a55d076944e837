package e2e

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

// startSpringCloud runs examples/spring-cloud-alibaba against the node. It does not wait for the service.
func (s *site) startSpringCloud(settings javaservice.SpringCloud) *javaservice.SpringCloudService {
	s.t.Helper()
	settings.Dashboard = s.Addr
	shop, err := settings.Start(s.ctx, s.t.TempDir())
	daemon.Require(s.t, err)
	s.t.Cleanup(shop.Kill)
	return shop
}

func TestASpringCloudServiceKeepsItsRulesOverItsOwnFileAndIsToldItsRealNames(t *testing.T) {
	s := serve(t)
	const source = "spring.cloud.sentinel.datasource.own.file."
	file := s.save(`[{"resource":"/orders","count":1000}]`)
	shop := s.startSpringCloud(javaservice.SpringCloud{Properties: []string{source + "file=" + file, source + "rule-type=flow"}})
	web := muster.Client{Addr: shop.Web}
	answers := func(path, want string) {
		s.t.Helper()
		s.eventually(func() error {
			if reply, err := web.Get(s.ctx, path); !strings.Contains(fmt.Sprint(string(reply), err), want) {
				return fmt.Errorf("%s answers %q (%w), want %q", path, reply, err, want)
			}
			return nil
		})
	}
	s.must(shop.Ready(s.ctx))
	for _, path := range []string{"/orders", "/orders/7", "/re/a"} {
		answers(path, "ok")
	}
	s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" })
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
	s.contains(s.awaitTarget("shop", failing("unreachable", "refused")).Fix, "spring.cloud.sentinel.eager=true")
	// A named pipe holds the start after Sentinel has opened its command port, and before Spring has loaded the file.
	s.must(os.Remove(file))
	s.must(syscall.Mkfifo(file, 0o600))
	shop = s.startSpringCloud(shop.Settings)
	s.awaitStates("flow", "", publish.Verified)
	s.eventually(func() error {
		pipe, err := os.OpenFile(file, os.O_WRONLY|syscall.O_NONBLOCK, 0) // fails until the service reads
		if err != nil {
			return err
		}
		_, err = pipe.WriteString(`[{"resource":"/orders","count":2000}]`)
		return errors.Join(err, pipe.Close())
	})
	s.must(shop.Ready(s.ctx))
	answers("/orders", "ok")
	answers("/re/a", "429")
	s.run(0, "UNPROTECTED", "rules", "status", "shop")
}
