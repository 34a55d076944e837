package e2e

import (
	"io"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestConsoleAndDoctorWithAConfigCentre(t *testing.T) {
	const config, secret = "nacos:///SENTINEL_GROUP/shop-flow-rules", "open sesame"
	centre, rules := fakenacos.New(fakenacos.Config{Username: "muster", Password: secret}), simulator.NewRules(nil)
	centre.OnChange(func(string) { rules.Set("flow", centre.Get(config)) })
	centre.Put(config, `[{"resource":"buy","count":5}]`)
	centre.AddListener(config, netip.MustParseAddr("127.0.0.9"), "")

	routes := http.NewServeMux()
	routes.Handle(fakenacos.ContextPath+"/", centre)
	routes.HandleFunc("GET /config", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, centre.Get(config)) })
	routes.HandleFunc("PUT /config", func(_ http.ResponseWriter, r *http.Request) {
		content, _ := io.ReadAll(r.Body) // the spec fails if its edit is lost
		centre.Put(config, string(content))
	})
	routes.HandleFunc("POST /down", func(http.ResponseWriter, *http.Request) { centre.SetDown(true) })
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)

	flags := []string{"--nacos", server.URL + fakenacos.ContextPath, "--nacos-username", "muster", "--nacos-password", secret}
	s := serve(t, flags...)
	s.announce(s.prepare(simulator.Spec{App: "shop", Hostname: "shop-1", Rules: rules}, simulator.Named(1, "buy"), time.Minute))
	s.awaitTarget("shop", func(t muster.Target) bool { return t.State == "ok" })

	output, _ := s.doctor(append([]string{"--url", "http://" + s.Addr}, flags...)...)
	s.contains(output, "Nacos answers", "shop: its machines hold the flow rules of "+config, "muster rules source --proposed")
	if strings.Contains(output, secret) {
		t.Errorf("the password is in:\n%s", output)
	}
	s.browse("/", "centre", "MUSTER_NACOS_CONTROL="+server.URL)
}
