package e2e

import (
	"encoding/json"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/machines/calltree"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

const uiDir = "../../../console/ui"

// oneBrowser keeps two browsers from running at once, which would starve the nodes on two cores.
var oneBrowser sync.Mutex

// browse runs Playwright's specs under console/ui/e2e against the node's page at the path.
// What failed leaves a screenshot in console/ui/test-results.
func (s *site) browse(path, specs string, env ...string) {
	s.t.Helper()
	const playwright = "node_modules/.bin/playwright"
	_, noBrowser := exec.LookPath("chromium-headless-shell")
	if _, err := os.Stat(filepath.Join(uiDir, playwright)); err != nil || noBrowser != nil {
		daemon.Require(s.t, fmt.Errorf("the browser or Playwright is %w", daemon.ErrNotInstalled))
	}
	command := exec.Command(playwright, "test", "e2e/"+specs, "--output", filepath.Join("test-results", specs))
	command.Dir, command.Env = uiDir, append(append(daemon.Environ(), "MUSTER_URL=http://"+s.Addr+path), env...)
	oneBrowser.Lock()
	defer oneBrowser.Unlock()
	process, err := daemon.Start(filepath.Join(s.t.TempDir(), "playwright"), command)
	s.must(err)
	defer process.Kill()
	err = process.Wait(s.ctx)
	s.t.Log(process.Output())
	s.must(err)
}

func TestConsoleBehindALoginAndABasePath(t *testing.T) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	provider.QueueUser(&mockoidc.MockUser{Subject: "1", PreferredUsername: "editor", Groups: []string{"shop-team"}})
	s := serve(t, "--base-path", "/ops/muster", "--admin-password", "correct horse", "--oidc-role", "shop-team=editor:shop",
		"--heartbeat-token", "beats", "--oidc-issuer", provider.Issuer(), "--oidc-client-id="+provider.ClientID, "--oidc-client-secret="+provider.ClientSecret)
	s.browse("/ops/muster/", "empty")

	const markup = "<img src=x onerror=console.error(1)>&a=%2F#+"
	for hostname, flow := range map[string]string{"shop-1": fmt.Sprintf(`[{"resource":%q,"count":5}]`, markup), "shop-2": "[]"} {
		spec := simulator.Spec{App: "shop", Hostname: hostname, Rules: simulator.NewRules(map[string]string{"flow": flow})}
		s.announce(s.prepare(spec, simulator.Named(1, markup, "buy"), 2*time.Minute))
	}
	s.browse("/ops/muster/", "access")
}

func TestConsoleWithSixThousandResources(t *testing.T) {
	s := serve(t, "--max-resources", "5990")
	names, tree := make([]string, 6000), []calltree.Call{{ID: "root", Resource: "machine-root"}, {ID: "web", ParentID: "root", Resource: "web"}}
	for i := range names {
		names[i] = fmt.Sprint("GET:/order/", i)
		tree = append(tree, calltree.Call{ID: names[i], ParentID: "web", Resource: names[i]})
	}
	reply, err := json.Marshal(tree)
	s.must(err)
	spec := simulator.Spec{App: "crowded", Hostname: "crowded-1", Commands: func(name string, _ url.Values) []byte {
		return map[string][]byte{"jsonTree": reply}[name]
	}}
	// They are busy in one second only, which costs the other tests little.
	busy := time.Now().Unix() - 30
	traffic := simulator.Named(1, names...).When(func(second int64) bool { return second == busy })
	s.announce(s.prepare(spec, traffic, time.Minute))
	for i := range 104 { // more than a page of machines
		s.announce(s.prepare(simulator.Spec{App: "many", Hostname: fmt.Sprint("many-", i+1)}, simulator.Named(1), 0))
	}
	s.awaitTarget("crowded", func(t muster.Target) bool { return t.State == "ok" })
	s.browse("/", "crowded")
}

func TestConsoleWithTheStoreDown(t *testing.T) {
	ports, err := daemon.FreePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	// A new coordinator serves nobody until it has been compared with a store.
	s := serve(t)
	s.eventually(func() error { _, err := s.Get(s.ctx, "/api/v1/targets"); return err })
	s.must(s.Stop(s.ctx))
	s.Flags = append(s.Flags, "--elasticsearch", "http://"+daemon.Addr(ports[0]))
	s.must(s.Launch())
	s.announce(s.prepare(simulator.Spec{App: "shop", Hostname: "shop-1"}, simulator.Named(1, "buy"), time.Minute))
	s.awaitTarget("shop", func(t muster.Target) bool { return t.Worker != "" })
	s.browse("/", "storeless")
}

func TestConsoleWithRealServices(t *testing.T) {
	s := serve(t)
	first := s.javaShop()
	s.javaShop()
	ports, err := daemon.FreePorts(1)
	s.must(err)
	s.browse("/", "java", fmt.Sprint("MUSTER_COMMAND_PORT=", first.Port), fmt.Sprint("MUSTER_TOKEN_PORT=", ports[0]))
}
