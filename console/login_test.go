package console_test

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/stockapi"
)

const (
	password = "correct horse"
	jsonType = "Content-Type: application/json"
)

var withLogin = console.Config{Gate: access.Gate{Mode: access.Always}}

// breakableCoordinator is a coordinator whose connection a test can cut.
type breakableCoordinator struct {
	cluster.Coordinator
	cut *bool
}

func (c breakableCoordinator) Session(ctx context.Context) (cluster.Session, error) {
	if *c.cut {
		return nil, errDown
	}
	return c.Coordinator.Session(ctx)
}

// accountsOnOtherNode returns the accounts as another node sees them, and an admin's context.
func (s *site) accountsOnOtherNode() (*access.Accounts, context.Context) {
	return access.New(access.Config{HashMemoryKiB: 8, Coordinator: s.tree}), access.WithCaller(s.t.Context(), access.Anyone())
}

func (s *site) grants(texts ...string) (grants access.Grants) {
	for _, text := range texts {
		grant, err := access.ParseGrant(text)
		s.Must(err)
		grants = append(grants, grant)
	}
	return grants
}

// token returns the header of one with the role, which is also its name.
func (s *site) token(role string) string {
	if s.tokens[role] == "" {
		accounts, ctx := s.accountsOnOtherNode()
		_, secret, err := accounts.AddToken(ctx, access.Token{Name: strings.ReplaceAll(role, ":", "."), Grants: s.grants(role)}, "")
		s.Must(err)
		s.tokens[role] = "Authorization: Bearer " + secret
	}
	return s.tokens[role]
}

func (s *site) addUser(name string, roles ...string) {
	accounts, ctx := s.accountsOnOtherNode()
	_, err := accounts.AddUser(ctx, access.UserChange{Name: name, Password: password, Grants: s.grants(roles...)})
	s.Must(err)
}

func (s *site) tryLogin(name, password string, headers ...string) reply {
	return s.send("POST", "/api/v1/session", fmt.Sprintf(`{"name":%q,"password":%q}`, name, password), append(headers, jsonType)...)
}

func (r reply) cookie() string {
	r.t.Helper()
	cookie, err := http.ParseSetCookie(r.Header().Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteStrictMode {
		r.t.Fatalf("%s: got %d %s with the cookie %v", r.request, r.Code, r.Body, cookie)
	}
	return "Cookie: " + cookie.Name + "=" + cookie.Value
}

func TestTheFirstUserTurnsALoopbackNodesLoginOn(t *testing.T) {
	withSite(t, console.Config{Gate: access.Gate{Mode: access.OnceUsersExist}}, func(s *site) {
		s.get("/api/v1/session").has(200, `"needsLogin":false`)
		s.send("POST", "/auth/login", "username=sentinel&password=sentinel").has(200, `"success":true`)
		s.sendJSON("POST", "/api/v1/users", `{"name":"ada","password":"`+password+`","roles":[{"role":"viewer"}]}`).has(400, "nobody is locked out")
		s.sendJSON("POST", "/api/v1/users", `{"name":"ada","password":"short","roles":[{"role":"admin"}]}`).has(400, "from 8 characters")
		s.sendJSON("POST", "/api/v1/users", `{"name":"@muster","password":"`+password+`","roles":[{"role":"admin"}]}`).has(400, "a letter or digit first")
		s.sendJSON("POST", "/api/v1/users", `{"name":" Ada ","password":"`+password+`","roles":[{"role":"admin"}]}`).has(200, `"name":"ada"`)

		s.get("/api/v1/session").is(`{"needsLogin":true,"oidc":false}`)
		s.get("/api/v1/targets").has(401, "log in")
		s.get("/api/v1/targets", s.tryLogin("ADA", password).cookie(), "Host: muster.example").has(200, "targets")
	})
}

func TestTheStockLogin(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		s.send("POST", "/auth/login", "username=sentinel&password=sentinel").fails(200, -1, "no local user yet")
		s.addUser("ada", "admin")
		s.send("POST", "/auth/login", "username=ada&password=wrong").fails(200, -1, "the name or the password is wrong")
		if r := s.get("/auth/check"); r.Code != 401 || r.Body.Len() > 0 {
			s.t.Errorf("got %d %s, want an empty 401", r.Code, r.Body)
		}
		cookie := s.send("POST", "/auth/login", "username=ada&password=correct+horse").cookie()
		s.send("POST", "/auth/check", "", cookie).hasData(`{"id":"ada","loginName":"ada","nickName":"ada","superUser":true}`)
		s.send("POST", "/auth/logout", "", cookie, "Origin: http://other.example").has(403, "another site")
		s.send("POST", "/auth/logout", "", cookie).hasData("null")
		s.get("/app/names.json", cookie).has(401, "")
	})
}

func TestChangesOfAUserCountAtOnceAndAreAudited(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		s.addUser("ada", "admin")
		s.addUser("bob", "viewer:shop")
		ada, bob := s.tryLogin("ada", password).cookie(), s.tryLogin("bob", password).cookie()
		s.get("/api/v1/targets?app=cart", bob).has(403, `needs the role viewer on app \"cart\"`)
		s.send("PUT", "/api/v1/users/bob", `{"roles":[{"role":"editor","app":"cart"}],"reason":"new team"}`, jsonType, ada).has(200, "cart")
		s.get("/api/v1/targets?app=cart", bob).has(200, "")

		s.send("PUT", "/api/v1/session/password", `{"current":"guessed","password":"another one"}`, jsonType, bob).has(400, "current password is wrong")
		s.send("PUT", "/api/v1/session/password", `{"current":"`+password+`","password":"another one"}`, jsonType, bob).has(200, "")
		s.get("/api/v1/targets", bob).has(401, "the login has ended")
		bob = s.tryLogin("bob", "another one").cookie()
		s.get("/api/v1/targets", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("bob:another one"))).has(200, "")
		s.send("DELETE", "/api/v1/users/bob", "", ada).has(200, "")
		s.addUser("bob", "admin:shop")
		s.get("/api/v1/targets", bob).has(401, "the login has ended")

		s.send("DELETE", "/api/v1/users/ada", "", ada).has(400, "nobody is locked out")
		s.send("PUT", "/api/v1/users/ada", `{"roles":[{"role":"editor"}]}`, jsonType, ada).has(400, "nobody is locked out")
		s.send("POST", "/api/v1/users", `{"name":"BOB","password":"`+password+`","roles":[{"role":"admin"}]}`, jsonType, ada).has(409, "exists")
		log := s.get("/api/v1/audit?action=users.", ada)
		log.has(200, `"actor":"ada","action":"users.change","subject":"bob","reason":"new team","before":{"name":"bob","roles":[{"role":"viewer","app":"shop"}]`)
		log.has(200, `"actor":"bob","action":"users.password"`)
		if text := log.Body.String(); strings.Contains(text, "argon2") || strings.Contains(text, "another one") {
			s.t.Errorf("the audit log holds a secret: %s", text)
		}

		time.Sleep(access.DefaultLoginLifetime + time.Second)
		s.get("/api/v1/targets", ada).has(401, "expired")
		s.tryLogin("ada", password).cookie()
		session, err := s.tree.Session(s.t.Context())
		s.Must(err)
		logins, err := session.List(s.t.Context(), "/access/logins")
		s.want("logins kept", fmt.Sprint(len(logins), err), "1 <nil>")
	})
}

func TestTokensExpireAndCanBeRevoked(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		owner := s.token("admin:shop")
		add := func(name, more string) string {
			body := `{"name":"` + name + `","roles":[{"role":"viewer","app":"shop"}]` + more + `}`
			return "Authorization: Bearer " + decode[api.MadeToken](s.send("POST", "/api/v1/tokens", body, jsonType, owner)).Secret
		}
		ci, brief := add("ci", ""), add("brief", `,"expiresIn":"1h"`)
		s.get("/api/v1/session", ci).has(200, `"name":"token:ci","means":"token"`)
		s.get("/api/v1/targets", ci+"x").has(401, "revoked")
		s.send("DELETE", "/api/v1/tokens/ci", "", owner).has(200, "")
		add("ci", "")
		s.get("/api/v1/targets", ci).has(401, "revoked")
		s.get("/api/v1/targets", brief).has(200, "")
		time.Sleep(time.Hour + time.Second)
		s.get("/api/v1/targets", brief).has(401, "expired")
		if text := s.get("/api/v1/tokens", owner).Body.String() + s.get("/api/v1/audit", s.token("admin")).Body.String(); strings.Contains(text, "muster_") || strings.Contains(text, "digest") {
			s.t.Errorf("a secret is shown again: %s", text)
		}
	})
}

func TestKnownCallersOutlastTheCoordinatorForAnHour(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		s.shop()
		seen, unseen := s.token("viewer"), s.token("editor")
		s.get("/api/v1/apps", seen).has(200, "shop")
		s.cut = true
		s.get("/api/v1/apps", seen).has(200, "shop")
		s.get("/api/v1/apps", unseen).has(503, "the coordinator")
		time.Sleep(time.Hour + time.Second)
		s.get("/api/v1/apps", seen).has(503, "the coordinator")
	})
}

func TestGuessingIsSlowedAndLocksNobodyElseOut(t *testing.T) {
	config := withLogin
	config.Proxies = access.Proxies{netip.MustParsePrefix("127.0.0.1/32")}
	withSite(t, config, func(s *site) {
		s.addUser("ada", "admin")
		for i := range 5 {
			s.tryLogin("ada", "guess", fmt.Sprintf("X-Forwarded-For: 127.0.9.%d, 127.0.0.7", i)).has(401, "wrong")
		}
		refused := s.tryLogin("ada", password, "X-Forwarded-For: 127.0.0.7")
		refused.has(429, "try again in 30s")
		s.want("Retry-After", refused.Header().Get("Retry-After"), "30")
		s.get("/api/v1/targets", "X-Forwarded-For: 127.0.0.7", "Authorization: Basic "+base64.StdEncoding.EncodeToString([]byte("ada:guess"))).has(429, "too many")
		if cookie := s.tryLogin("ada", password, "X-Forwarded-For: 127.0.0.8", "X-Forwarded-Proto: https").Header().Get("Set-Cookie"); !strings.Contains(cookie, "Secure") {
			s.t.Errorf("got the cookie %q", cookie)
		}
		time.Sleep(30 * time.Second)
		s.tryLogin("ada", password, "X-Forwarded-For: 127.0.0.7").has(200, "ada")
	})
}

func TestOnlyAMachineThatIsVouchedForIsVerified(t *testing.T) {
	verified := func(want bool, config console.Config, path string, headers ...string) {
		t.Helper()
		withSite(t, config, func(s *site) {
			s.send("POST", "/registry/machine"+path, heartbeatForm("shop", "127.0.0.5", 1), headers...).hasData("null")
			if got := decode[api.TargetList](s.get("/api/v1/targets")).Targets[0].Verified; got != want {
				s.t.Errorf("%+v %s %q: verified is %t", config.Vouchers, path, headers, got)
			}
		})
	}
	proxied := console.Config{Proxies: access.Proxies{netip.MustParsePrefix("127.0.0.1/32")}}
	withToken, loopback := console.Config{Vouchers: stockapi.Vouchers{Token: "t0ken"}}, console.Config{Vouchers: stockapi.Vouchers{Loopback: true}}
	verified(false, console.Config{}, "")
	verified(false, console.Config{}, "", "X-Forwarded-For: 127.0.0.5")
	verified(true, proxied, "", "X-Forwarded-For: 127.0.0.5")
	verified(false, proxied, "", "X-Forwarded-For: 127.0.0.5, 127.0.0.6")
	verified(false, proxied, "", "X-Forwarded-For: 127.0.0.5, unknown")
	verified(true, withToken, "/t0ken")
	verified(false, withToken, "/token")
	verified(true, loopback, "")
	verified(false, loopback, "", "X-Forwarded-For: 127.0.0.6")
}

func TestAnUnverifiedHeartbeatChangesNoVerifiedMachine(t *testing.T) {
	withSite(t, console.Config{Vouchers: stockapi.Vouchers{Token: "t0ken"}}, func(s *site) {
		form := heartbeatForm("shop", "127.0.0.5", 1)
		s.send("POST", "/registry/machine", form).hasData("null")
		s.send("POST", "/registry/machine/t0ken", form).hasData("null")
		time.Sleep(2 * time.Minute)
		s.send("POST", "/registry/machine", form).fails(200, -1, "the machine is verified")
		s.get("/api/v1/targets").has(200, `"announcing":false`)
		s.get("/api/v1/targets").has(200, `"verified":true`)
	})
}

func TestAChangeOfAUserUndoesNoOtherAndShowsANewPassword(t *testing.T) {
	withSite(t, withLogin, func(s *site) {
		s.addUser("ada", "admin")
		s.addUser("bob", "admin:shop")
		change := func(body string) reply { return s.send("PUT", "/api/v1/users/bob", body, jsonType, s.token("admin")) }
		const wasAdmin = `"previousRoles":[{"role":"admin","app":"shop"}]}`
		change(`{"roles":[{"role":"viewer","app":" shop "}],`+wasAdmin).has(200, `[{"role":"viewer","app":"shop"}]`)
		change(`{"roles":[{"role":"admin","app":"shop"},{"role":"viewer"}],`+wasAdmin).has(409, "the roles are now [viewer:shop]")
		change(`{"roles":[{"role":"viewer","app":" "}]}`).has(400, "only spaces")
		change(`{"password":"another one","roles":[{"role":"viewer","app":"shop"}]}`).has(200, "")
		if log := s.get("/api/v1/audit?action=users.", s.token("admin")).Body.String(); strings.Count(log, `"newPassword":true`) != 1 {
			s.t.Errorf("one entry must show the new password: %s", log)
		}
		s.send("POST", "/api/v1/tokens", `{"name":"t","roles":[{"role":"viewer","app":"shop "}]}`, jsonType, s.token("admin:shop")).has(200, `"app":"shop"}`)
	})
}

func TestOnlyAnAdminOfAllAppsWhoHasLoggedInIsToldTheHeartbeatToken(t *testing.T) {
	const withheld = `{"loopback":false,"hasToken":true}`
	config := console.Config{Gate: withLogin.Gate, Vouchers: stockapi.Vouchers{Token: "secret"}}
	withSite(t, config, func(s *site) {
		s.get("/api/v1/connection", s.token("admin")).has(200, `"heartbeatPath":"/registry/machine/secret"`)
		s.get("/api/v1/connection", s.token("admin:shop")).is(withheld)
		s.get("/api/v1/connection", s.token("editor")).is(withheld)
	})
	config.Gate.Mode = access.Never
	withSite(t, config, func(s *site) { s.get("/api/v1/connection").is(withheld) })
}
