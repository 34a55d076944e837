package nacos

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/remote"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
)

const shop = "nacos:///SENTINEL_GROUP/shop-flow-rules"

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// errorsOf calls every method that asks the server.
func errorsOf(t *testing.T, s *Source) []error {
	ctx := t.Context()
	_, read := s.Read(ctx, shop)
	_, changed := s.Changed(ctx, map[string]string{shop: ""})
	_, listeners := s.Listeners(ctx, shop)
	_, beta := s.ReadBeta(ctx, shop)
	_, find := s.Find(ctx, "shop")
	return []error{
		read, changed, listeners, beta, find, s.Write(ctx, shop, []byte("[]"), ""), s.WriteBeta(ctx, shop, datasource.Beta{}),
		s.WriteBeta(ctx, shop, datasource.Beta{Content: []byte("[]"), IPs: []netip.Addr{listener}}),
	}
}

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answering(status int, body string) transport {
	return func(*http.Request) (*http.Response, error) {
		recorder := httptest.NewRecorder()
		recorder.WriteHeader(status)
		recorder.Body.WriteString(body)
		return recorder.Result(), nil
	}
}

func TestALocationHasOneSpelling(t *testing.T) {
	_, source := onFake(t, fakenacos.Config{})
	if got := Location("public", "", "a.b:c"); got != "nacos:///DEFAULT_GROUP/a.b:c" || source.Check(got) != nil {
		t.Errorf("got %s (%v)", got, source.Check(got))
	}
	for location, want := range map[string]string{
		"nacos://public/G/a": `as "nacos:///G/a"`, "nacos:////a": `as "nacos:///DEFAULT_GROUP/a"`, "nacos://G/a": "is not like", "NACOS:///G/a": "is not like",
		"nacos://生产/G/a": "not the display name", "nacos:///G*/a": "not a Nacos group", "nacos:///G/": "not a Nacos dataId", "nacos:///G/a/b": "not a Nacos dataId",
		"nacos:///G/" + strings.Repeat("a", 257): "1 to 256", "nacos:///G/cipher-aes-a": "encrypts",
	} {
		wantError(t, source.Check(location), want)
	}
}

func TestANodeWithoutNacosNamesTheFlag(t *testing.T) {
	source := open(t, Config{})
	wantError(t, source.Check(shop), "start it with --nacos")
	if failed := slices.DeleteFunc(errorsOf(t, source), func(err error) bool { return !errors.Is(err, errNoServer) }); len(failed) != 7 {
		t.Errorf("%d calls name the flag, want all but Find", len(failed))
	}
}

func TestAnEditBetweenTheReadAndTheWriteIsKeptWhereNacosCan(t *testing.T) {
	for _, version := range fakenacos.Versions {
		for _, revision := range []string{"", fakenacos.MD5("[1]")} {
			fake, source := onFake(t, fakenacos.Config{Version: version})
			if revision != "" {
				fake.Put(shop, "[1]")
			}
			fake.BeforeNextPublish(func() { fake.Put(shop, "[2]") })
			err := source.Write(t.Context(), shop, []byte("[3]"), revision)
			if kept := errors.Is(err, datasource.ErrStale) && fake.Get(shop) == "[2]"; kept != (version != fakenacos.V1) {
				t.Errorf("%s at %q holds %s (%v)", version, revision, fake.Get(shop), err)
			}
		}
	}
}

func TestAWriteIsJSONAndKeepsTheDescription(t *testing.T) {
	for _, version := range fakenacos.Versions {
		fake, source := onFake(t, fakenacos.Config{Version: version})
		details := fakenacos.Details{Type: "text", Desc: "限流", Tags: "a,b", AppName: "shop"}
		fake.Put(shop, "[1]")
		fake.SetDetails(shop, details)
		must(t, source.Write(t.Context(), shop, []byte("[2]"), fakenacos.MD5("[1]")))
		if details.Type = "json"; fake.Details(shop) != details {
			t.Errorf("%s has %+v", version, fake.Details(shop))
		}
	}
}

func TestTheLargestConfigFitsIntoAForm(t *testing.T) {
	_, source := onFake(t, fakenacos.Config{})
	content := []byte(strings.Repeat(`"`, maxBytes+1))
	wantError(t, source.Write(t.Context(), shop, content, ""), "the limit for Nacos")
	must(t, source.Write(t.Context(), shop, content[1:], ""))
}

func TestOnlyNacosCanSayThatAConfigIsMissing(t *testing.T) {
	for _, version := range fakenacos.Versions {
		for _, err := range errorsOf(t, open(t, Config{URLs: []string{"http://127.0.0.1:8848"}, Transport: fakenacos.New(fakenacos.Config{Version: version})})) {
			wantError(t, err, "context path")
		}
	}
	for _, other := range []transport{answering(200, ""), answering(200, "<html>"), answering(200, "{}"), answering(404, "{}"), answering(302, "")} {
		_, err := open(t, Config{URLs: []string{fakenacos.URL}, Transport: other}).Read(t.Context(), shop)
		wantError(t, err, "context path")
	}
}

func TestADisplayNameIsNamedAsSuch(t *testing.T) {
	for _, version := range fakenacos.Versions {
		fake, source := onFake(t, fakenacos.Config{Version: version, Namespaces: map[string]string{"a1-b2": "prod", "dev": "test", "c3": "dev"}})
		_, err := source.Read(t.Context(), Location("prod", "", "a"))
		wantError(t, err, `give its id, "a1-b2"`)
		wantError(t, source.Write(t.Context(), Location("prod", "", "a"), []byte("[]"), ""), "display name")
		must(t, source.Write(t.Context(), Location("dev", "", "a"), []byte("[]"), ""))
		must(t, source.Write(t.Context(), Location("unlisted", "", "a"), []byte("[]"), ""))
		_, err = open(t, Config{URLs: []string{fakenacos.URL}, Transport: fake, Namespaces: []string{"prod"}}).Find(t.Context(), "shop")
		wantError(t, err, `--nacos-namespace: "prod" is the display name`)
	}
}

func TestAnExpiredTokenCostsOneLogin(t *testing.T) {
	fake, source := onFake(t, fakenacos.Config{Username: "muster", Password: "s3cret", Closed: []string{"closed"}})
	fake.Put(shop, "[1]")
	requests := func(location string) (int, error) {
		before := fake.Requests()
		_, err := source.Read(t.Context(), location)
		return fake.Requests() - before, err
	}
	for i, want := range []int{3, 1, 3, 1} {
		if i == 2 {
			fake.ExpireTokens()
		}
		if got, err := requests(shop); got != want || err != nil {
			t.Errorf("read %d takes %d requests (%v), want %d", i, got, err, want)
		}
	}
	got, err := requests(Location("closed", "", "a"))
	if wantError(t, err, "permission"); got != 3 {
		t.Errorf("a missing permission takes %d requests", got)
	}
}

func TestAWrongPasswordIsTriedAgainOnlyAfterAPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake := fakenacos.New(fakenacos.Config{Username: "muster", Password: "right"})
		source := open(t, Config{URLs: []string{fakenacos.URL}, Transport: fake, Username: "muster", Password: "wrong"})
		for range 10 {
			_, err := source.Read(t.Context(), shop)
			wantError(t, err, "refuses the login")
			time.Sleep(time.Second)
		}
		if logins := fake.Requests() - 10; logins != 2 {
			t.Errorf("it logged in %d times", logins)
		}
	})
}

func TestNoErrorHoldsASecret(t *testing.T) {
	login, keys := Config{Username: "muster", Password: "s3cret&"}, Config{AccessKey: "s3cret-id", SecretKey: "s3cret-key"}
	echo := transport(func(r *http.Request) (*http.Response, error) {
		return nil, fmt.Errorf("malformed reply %v", r.Header)
	})
	for _, version := range fakenacos.Versions {
		for want, test := range map[string]struct {
			config Config
			server http.RoundTripper
		}{
			"refuses the login":        {login, fakenacos.New(fakenacos.Config{Version: version, Username: "muster", Password: "other"})},
			"permission":               {login, fakenacos.New(fakenacos.Config{Version: version, Username: "muster", Password: "s3cret&", Closed: []string{""}})},
			"check --nacos-access-key": {keys, fakenacos.New(fakenacos.Config{Version: version, AccessKey: "s3cret-id", SecretKey: "other"})},
			"needs a login":            {Config{}, fakenacos.New(fakenacos.Config{Version: version, Username: "muster", Password: "other"})},
			"does not answer":          {keys, echo},
			"HTTP 500":                 {login, answering(500, "bad password s3cret& or s3cret%26")},
		} {
			test.config.URLs, test.config.Transport = []string{fakenacos.URL}, test.server
			for i, err := range errorsOf(t, open(t, test.config)) {
				if i == 1 && err == nil && version == fakenacos.V32 {
					continue // Changed leaves a closed namespace for Read to report
				}
				if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "s3cret") || strings.Contains(fmt.Sprint(err), "token-") {
					t.Errorf("%s shows a secret: %v", version, err)
				}
			}
		}
	}
}

func TestBetasAreCheckedAndSpelledAsInJava(t *testing.T) {
	fake, source := onFake(t, fakenacos.Config{})
	beta := datasource.Beta{Content: []byte("[]"), IPs: []netip.Addr{listener, netip.MustParseAddr("fd00::a")}}
	must(t, source.WriteBeta(t.Context(), shop, beta))
	got, err := source.ReadBeta(t.Context(), shop)
	if _, ips := fake.Beta(shop); err != nil || !slices.Equal(got.IPs, beta.IPs) || ips[1] != "fd00:0:0:0:0:0:0:a" {
		t.Errorf("Nacos has %q, which is read as %v (%v)", ips, got.IPs, err)
	}
	beta.IPs = slices.Repeat(beta.IPs, 50)
	wantError(t, source.WriteBeta(t.Context(), shop, beta), "choose fewer machines")
	fake.PutBeta(shop, "[]", "web-1")
	_, err = source.ReadBeta(t.Context(), shop)
	wantError(t, err, `"web-1", which is not an IP address`)
}

// fleet stores two kinds of rules for each app, spread over the namespaces, and returns their revisions.
func fleet(fake *fakenacos.Server, apps int, namespaces ...string) map[string]string {
	revisions := map[string]string{}
	for i := range apps {
		for _, kind := range []string{"flow", "degrade"} {
			location := Location(namespaces[i%len(namespaces)], sentinelGroup, fmt.Sprintf("app%03d-%s-rules", i, kind))
			fake.Put(location, "[]")
			revisions[location] = fakenacos.MD5("[]")
		}
	}
	return revisions
}

func TestAThousandConfigsAreWatchedWithFewRequests(t *testing.T) {
	for version, want := range map[fakenacos.Version]int{fakenacos.V30: 1, fakenacos.V32: 2} {
		fake, source := onFake(t, fakenacos.Config{Version: version})
		revisions, edited := fleet(fake, 500, "", "prod"), Location("prod", sentinelGroup, "app499-flow-rules")
		_, err := source.Changed(t.Context(), map[string]string{shop: ""}) // which finds the routes
		must(t, err)
		fake.Put(edited, "[1]")
		before := fake.Requests()
		if got, err := source.Changed(t.Context(), revisions); err != nil || !slices.Equal(got, []string{edited}) || fake.Requests()-before != want {
			t.Errorf("%s gives %q (%v) after %d requests", version, got, err, fake.Requests()-before)
		}
	}
}

func TestWhatCannotBeWatchedAtOnceGetsItsTurn(t *testing.T) {
	for name, config := range map[string]fakenacos.Config{
		"many namespaces":    {Version: fakenacos.V32},
		"a closed namespace": {Version: fakenacos.V32, Closed: []string{"a"}},
		"lists without MD5s": {Version: fakenacos.V30, NoPolls: true},
	} {
		fake, source := onFake(t, config)
		revisions, seen := fleet(fake, 6, "a", "b", "c", "d", "e", "f"), map[string]bool{}
		for location := range revisions {
			fake.Put(location, "[1]")
		}
		for range 6 {
			changed, err := source.Changed(t.Context(), revisions)
			must(t, err)
			for _, location := range changed {
				seen[location] = true
			}
		}
		if len(seen) != len(revisions) || fake.Requests() > 1+6*namespacesPerCall {
			t.Errorf("with %s it names %d configs after %d requests", name, len(seen), fake.Requests())
		}
	}
}

func TestFindLooksUnderTheUsualNames(t *testing.T) {
	for _, version := range fakenacos.Versions {
		synctest.Test(t, func(t *testing.T) {
			fake := fakenacos.New(fakenacos.Config{Version: version, Namespaces: map[string]string{"a1": "prod", "b2": "closed"}, Closed: []string{"b2"}})
			source := open(t, Config{URLs: []string{fakenacos.URL}, Transport: fake, Namespaces: []string{"unlisted"}})
			want := []string{"nacos:///DEFAULT_GROUP/Sentinel-gateway", "nacos:///SENTINEL_GROUP/common", "nacos://a1/G/SHOP.json", "nacos://unlisted/G/shop-flow"}
			for _, location := range append([]string{"nacos:///G/cart-flow", "nacos:///G/shop.yaml", "nacos:///G/shop-查询", "nacos://b2/G/shop"}, want...) {
				fake.Put(location, "[]")
			}
			for range 2 {
				if found, err := source.Find(t.Context(), "Shop"); err != nil || !slices.Equal(slices.Sorted(maps.Keys(found)), want) {
					t.Errorf("%s finds %q (%v)", version, found, err)
				}
				fake.Delete(want[0])
				want = want[1:]
				time.Sleep(remote.Freshness)
			}
		})
	}
}

func TestFindIsCheapForAFleet(t *testing.T) {
	// A v3 list has no content, so each config is read once.
	for version, limit := range map[fakenacos.Version]int{fakenacos.V2: 4, fakenacos.V32: 604} {
		synctest.Test(t, func(t *testing.T) {
			fake, source := onFake(t, fakenacos.Config{Version: version})
			fleet(fake, 300, "")
			for i := 49; i < 300; i += 50 {
				app := fmt.Sprintf("app%03d", i)
				if found, err := source.Find(t.Context(), app); err != nil || len(found) != maxFound || found[Location("", sentinelGroup, app+"-degrade-rules")].Revision == "" {
					t.Fatalf("%s finds %d configs for %s (%v)", version, len(found), app, err)
				}
			}
			if fake.Requests() > limit {
				t.Errorf("%s got %d requests", version, fake.Requests())
			}
		})
	}
}
