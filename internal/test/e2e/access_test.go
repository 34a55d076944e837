package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"strings"
	"testing"

	"github.com/oauth2-proxy/mockoidc"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

func TestTheFirstAdminUsersAndTokensOnTheCommandLine(t *testing.T) {
	const first, second, beatToken = "first pa55word", "second pa55word", "beatT0ken"
	files := &site{t: t}
	s := serve(t, "--admin-password-file", files.save(first+"\n"), "--heartbeat-token", beatToken, "--trusted-proxies", "127.0.0.9", "--log-level", "debug")
	as := func(user, password string, args ...string) []string {
		return append(args, "--user", user, "--password", password)
	}
	s.run(8, "see --token-file and --user", "targets")
	s.run(8, "the name or the password is wrong", as("admin", "sentinel", "targets")...)
	s.run(8, "the name or the password is wrong", as(first, first, "targets")...)
	s.run(0, "editor:shop viewer", as("admin", first, "users", "add", "ada", "editor:shop", "viewer", "--new-password-file", s.save(second))...)
	s.run(8, "needs the role admin on all apps", as("ada", second, "users")...)
	s.run(0, "", as("ada", second, "users", "password", "ada", "--new-password", first)...)
	token := strings.TrimSpace(s.run(0, "muster_", as("admin", first, "tokens", "add", "ci", "viewer")...))

	// A real service can add nothing to a heartbeat but its path.
	s.startJavaShop("csp.sentinel.dashboard.server="+s.Addr, "csp.sentinel.heartbeat.api.path=/registry/machine/"+beatToken,
		"csp.sentinel.heartbeat.client.ip=127.0.0.3")
	s.Token = token
	s.awaitTarget("shop", func(t muster.Target) bool { return t.Verified && t.HeartbeatSource == "127.0.0.1" })

	s.must(s.Stop(s.ctx))
	s.Flags = []string{"--admin-password", second, "--log-level", "debug"}
	s.must(s.Start(s.ctx))
	s.run(0, "fetch", "jobs", "--token-file", s.save(token))
	s.run(8, "needs the role admin", "jobs", "pause", "fetch", "--token", token)
	s.run(0, "", as("admin", first, "tokens", "revoke", "ci")...)
	s.run(8, "revoked", "jobs", "--token", token)

	s.must(s.Stop(s.ctx))
	s.Flags = append(s.Flags, "--reset-admin")
	s.must(s.Start(s.ctx))
	log := s.run(0, "users.reset", as("admin", second, "audit", "--json")...)
	for _, secret := range []string{first, second, beatToken, token} {
		if strings.Contains(s.Output()+log, secret) {
			t.Errorf("a log holds %q", secret)
		}
	}
}

func TestAnOIDCLoginWorksUnderABasePath(t *testing.T) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = provider.Shutdown() })
	s := serve(t, "--base-path", "/ops", "--oidc-issuer", provider.Issuer(), "--oidc-client-id="+provider.ClientID, "--oidc-client-secret="+provider.ClientSecret,
		"--oidc-role", "shop-team=editor:shop,sre=viewer")
	browser := &http.Client{}
	visit := func(status int, target string, texts ...string) *url.URL {
		t.Helper()
		response, err := browser.Get("http://" + s.Addr + target)
		s.must(err)
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if s.contains(string(body), texts...); response.StatusCode != status {
			t.Errorf("%s: got %d %s", target, response.StatusCode, body)
		}
		return response.Request.URL
	}
	logIn := func(status int, text string, groups ...string) *url.URL {
		t.Helper()
		browser.Jar, _ = cookiejar.New(nil)
		provider.QueueUser(&mockoidc.MockUser{Subject: "1", PreferredUsername: "ada", Groups: groups})
		return visit(status, "/ops/auth/oidc/login?next="+url.QueryEscape("//127.0.0.2/app/shop/machine/remove.json?app=shop"), text)
	}

	logIn(403, "no --oidc-role names a group", "guests")
	visit(401, "/ops/api/v1/targets")
	if page := logIn(200, "Muster", "shop-team", "guests").String(); page != fmt.Sprintf("http://%s/ops/?app=shop", s.Addr) {
		t.Errorf("the login led to %s", page)
	}
	visit(200, "/ops/api/v1/session", `"caller":{"name":"oidc:ada","means":"oidc","roles":[{"role":"editor","app":"shop"}]}`)
	visit(200, "/ops/api/v1/targets?app=shop")
	visit(403, "/ops/api/v1/targets?app=cart")

	// Someone else's way back from the provider logs nobody in.
	browser.CheckRedirect = func(next *http.Request, _ []*http.Request) error {
		if strings.HasSuffix(next.URL.Path, "/callback") {
			browser.Jar, _ = cookiejar.New(nil)
		}
		return nil
	}
	logIn(401, "not begun in this browser", "sre")
	if strings.Contains(s.Output(), provider.ClientSecret) {
		t.Error("the log holds the client's secret")
	}
}
