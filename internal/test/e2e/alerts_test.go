package e2e

import (
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/robots"
)

// The file is the manual's, with the port of the test's own webhook.
func TestARealServicesBlockedCallReachesAWebhookOnceAcrossARestart(t *testing.T) {
	s, hook := serve(t, "--console-url", "https://muster.example.com/ops/"), new(robots.Webhook)
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	manual, err := os.ReadFile("../../../docs/alerts.md")
	s.must(err)
	_, text, _ := strings.Cut(string(manual), "```yaml\n")
	text, _, _ = strings.Cut(text, "```")
	dir := t.TempDir()
	alerts, rules := filepath.Join(dir, "alerts.yaml"), filepath.Join(dir, "rules.yaml")
	s.must(os.WriteFile(alerts, []byte(strings.Replace(text, "http://127.0.0.1:9000", server.URL, 1)), 0o600))
	s.must(os.WriteFile(rules, []byte("app: shop\nflow: [{resource: even, count: 0}]\n"), 0o600))
	s.javaShop()
	s.run(0, "orders-blocked", "alerts", "apply", alerts)
	s.run(0, "", "rules", "adopt", "shop", "--kind", "flow")
	s.run(0, "verified", "rules", "apply", rules)

	told := func() (firings []robots.Alert) {
		for _, p := range hook.Taken() {
			for _, a := range p.Alerts {
				if a.Labels["resource"] == "even" {
					firings = append(firings, a)
				}
			}
		}
		return firings
	}
	s.eventually(func() error {
		if len(told()) == 0 {
			return fmt.Errorf("the webhook has %+v", hook.Taken())
		}
		return nil
	})
	first := told()[0]
	if first.Status != "firing" || first.Annotations["block"] == "" || !strings.HasPrefix(first.GeneratorURL, "https://muster.example.com/ops/#/resource?app=shop") {
		t.Errorf("the webhook was told %+v", first)
	}
	s.must(s.Stop(s.ctx))
	s.must(s.Start(s.ctx))
	s.eventually(func() error {
		if listed := s.output("alerts", "history"); !strings.Contains(listed, "even") {
			return fmt.Errorf("the history has %s", listed)
		}
		return nil
	})
	for _, a := range told() {
		if !a.StartsAt.Equal(first.StartsAt) {
			t.Errorf("the incident has started anew: %+v", told())
		}
	}
	if shown := s.output("alerts", "get") + s.output("audit", "--json") + s.Output(); strings.Contains(shown, server.URL) || !strings.Contains(shown, "(kept)") {
		t.Errorf("the receiver's URL is shown: %s", shown)
	}
}
