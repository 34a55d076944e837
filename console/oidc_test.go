package console_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
)

// A person has further claims in the ID token, and an answer from UserInfo unless that is empty.
type person struct{ idToken, userInfo string }

func (person) ID() string { return "00u1" }

func (p person) Userinfo([]string) ([]byte, error) {
	if p.userInfo == "" {
		return nil, errors.New("it is down")
	}
	return []byte(p.userInfo), nil
}

func (p person) Claims(_ []string, base *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims, more := jwt.MapClaims{"preferred_username": "ada"}, jwt.MapClaims{}
	text, err := json.Marshal(base)
	err = errors.Join(err, json.Unmarshal(text, &claims), json.Unmarshal([]byte(p.idToken), &more))
	maps.Copy(claims, more)
	return claims, err
}

func TestRolesComeFromGroupsWhereverTheProviderListsThem(t *testing.T) {
	provider, err := mockoidc.Run()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = provider.Shutdown() }()
	tree, err := standalone.Open("")
	if err != nil {
		t.Fatal(err)
	}
	defer clustertest.Close(t, tree)
	node := httptest.NewServer(console.New(console.Config{
		Metrics: prometheus.NewRegistry(), Rules: rulebook.Book{Audit: audit.Log{Coordinator: tree, Documents: memstore.New()}},
		Gate: access.Gate{Accounts: access.New(access.Config{Coordinator: tree}), OIDC: &access.OIDC{
			Issuer: provider.Issuer(), ClientID: provider.ClientID, ClientSecret: provider.ClientSecret, GroupsClaim: "groups",
			Grants: []access.GroupGrant{{Group: "sre", Grant: access.Grant{Role: access.Admin}}, {Group: "*", Grant: access.Grant{Role: access.Viewer}}},
		}},
	}))
	defer node.Close()
	browser := node.Client()
	visit := func(path string) string {
		response, err := browser.Get(node.URL + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, _ := io.ReadAll(response.Body)
		if response.StatusCode != http.StatusOK {
			return fmt.Sprintf("%d %s", response.StatusCode, body)
		}
		return string(body)
	}
	logIn := func(p person) string {
		browser.Jar, _ = cookiejar.New(nil)
		provider.QueueUser(p)
		if page := visit("/auth/oidc/login"); strings.HasPrefix(page, "403") {
			return page
		}
		return visit("/api/v1/session")
	}

	const admin, viewer, groupless = `"roles":[{"role":"admin"},`, `"roles":[{"role":"viewer"}]`, `{"sub":"00u1"}`
	const overage = `{"_claim_names":{"groups":"src1"},"_claim_sources":{"src1":{"endpoint":"http://127.0.0.1:1/groups"}}}`
	for p, want := range map[person]string{
		{`{"groups":["sre"]}`, ""}:                 admin,
		{`{"groups":[]}`, ""}:                      viewer,
		{`{}`, `{"sub":"00u1","groups":["sre"]}`}:  admin,
		{`{}`, groupless}:                          viewer,
		{`{}`, ""}:                                 "UserInfo failed",
		{`{}`, `{"sub":"00u2","groups":["sre"]}`}:  "someone else",
		{overage, groupless}:                       "past 200 groups",
		{`{"hasgroups":true}`, groupless}:          "past 200 groups",
		{`{"groups":[{"name":"sre"}]}`, groupless}: "neither a text nor a list",
	} {
		if got := logIn(p); !strings.Contains(got, want) {
			t.Errorf("%v: got %s, want %s", p, got, want)
		}
	}

	logIn(person{idToken: `{"groups":["sre"]}`})
	log := visit("/api/v1/audit?action=logins.oidc")
	for _, want := range []string{`"actor":"oidc:ada","action":"logins.oidc","subject":"00u1"`, `"groupsFrom":"nowhere"`} {
		if !strings.Contains(log, want) {
			t.Errorf("%s\nlacks %s", log, want)
		}
	}
}
