package apollo

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/test/sourcetest"
	"github.com/muster-metrics/muster/internal/test/testbed/fakeapollo"
)

const (
	prefix               = "apollo://DEV/shop/default/application/"
	flow, degrade, other = prefix + "shop-flow-rules", prefix + "shop-degrade-rules", prefix + "timeout"
)

var canary, rest = netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.3")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func wantDrafts(t *testing.T, err error, want string) {
	t.Helper()
	if wantError(t, err, want); !errors.Is(err, datasource.ErrDrafts) {
		t.Errorf("%v is not ErrDrafts", err)
	}
}

func onFake(t *testing.T, changes ...func(*Config)) (*fakeapollo.Server, *Source) {
	t.Helper()
	fake := fakeapollo.New(flow)
	config := Config{URL: fakeapollo.URL, Token: fakeapollo.Token, Operator: fakeapollo.Operator, Transport: fake}
	for _, change := range changes {
		change(&config)
	}
	source, err := New(config)
	must(t, err)
	return fake, source
}

func failReleases(fake *fakeapollo.Server, status int) {
	fake.Intercept(func(r *http.Request) int {
		if strings.HasSuffix(r.URL.Path, "/releases") {
			return status
		}
		return 0
	})
}

func beta(content string, ips ...netip.Addr) datasource.Beta {
	return datasource.Beta{Content: []byte(content), IPs: ips}
}

func TestContract(t *testing.T) {
	sourcetest.RunCentre(t, func(t *testing.T) sourcetest.Centre {
		fake, source := onFake(t)
		return sourcetest.Centre{Centre: source, App: "shop", Location: func(name string) string { return prefix + name }, Edit: fake.Put, Received: fake.Received}
	})
}

func TestALocationHasOneSpelling(t *testing.T) {
	_, source := onFake(t)
	if got := Location("dev", "shop", "", "", "shop-flow-rules"); got != flow {
		t.Errorf("got %s", got)
	}
	must(t, source.Check("apollo://PRO/shop/default/rules.json/content"))
	for location, want := range map[string]string{
		"apollo://prod/a/b/c.properties/k": `as "apollo://PRO/a/b/c/k"`, "apollo://DEV/a///k": `as "apollo://DEV/a/default/application/k"`,
		"apollo://DEV/a/k": "is not like", "apollo:///a/b/c/k": "Apollo environment", "apollo://DEV/../b/c/k": "Apollo appId",
		"apollo://DEV/a/b/c/k/l": "Apollo key", "apollo://DEV/a/b/c.json/k": `only key is "content"`,
	} {
		wantError(t, source.Check(location), want)
	}
	wantError(t, new(Source).Check(flow), "start it with --apollo")
}

func TestOtherPeoplesDraftsAreNamedAndNotReleased(t *testing.T) {
	for want, draft := range map[string][3]string{
		`"timeout", changed by "bo"`:             {other, "2", "bo"},
		`"new", changed by "bo"`:                 {prefix + "new", "1", "bo"},
		`"timeout", deleted`:                     {other, "", "bo"},
		`"shop-flow-rules", changed by "bo"`:     {flow, "[9]", "bo"},
		`"shop-flow-rules", changed by "muster"`: {flow, "[9]", fakeapollo.Operator}, // a person who logs in as our operator
	} {
		fake, source := onFake(t)
		fake.Put(other, "1")
		must(t, source.Write(t.Context(), flow, []byte("[1]"), ""))
		fake.Draft(draft[0], draft[1], draft[2])
		wantDrafts(t, source.CheckWrite(t.Context(), flow), want)
		wantDrafts(t, source.Write(t.Context(), flow, []byte("[2]"), revisionOf("[1]")), want)
		got, err := source.Read(t.Context(), flow)
		if kept, _ := fake.Item(draft[0]); err != nil || string(got.Content) != "[1]" || kept != draft[1] || fake.Releases() != 1 {
			t.Errorf("%s: it reads %q (%v), and the draft is %q", want, got.Content, err, kept)
		}
	}
}

func TestAPersonsDraftOfOurOldValueIsTheirs(t *testing.T) {
	fake, source := onFake(t)
	must(t, source.Write(t.Context(), flow, []byte("[1]"), ""))
	fake.Put(flow, "[2]")
	fake.Draft(flow, "[1]", "bo")
	wantDrafts(t, source.CheckWrite(t.Context(), flow), `changed by "bo"`)
}

func TestDraftsAreFoundOnEveryPageAndTheirListIsCut(t *testing.T) {
	fake, source := onFake(t)
	for i := range itemsPerPage + 5 {
		fake.Draft(fmt.Sprint(prefix, i), "1", "bo")
	}
	wantDrafts(t, source.CheckWrite(t.Context(), flow), fmt.Sprintf("and %d more", itemsPerPage+5-maxNamedDrafts))
}

func TestADraftThatComesDuringAWriteIsNotReleased(t *testing.T) {
	fake, source := onFake(t)
	fake.Put(flow, "[1]")
	fake.Intercept(func(r *http.Request) int {
		if r.Method == http.MethodPut {
			fake.Draft(other, "1", "bo")
		}
		return 0
	})
	wantDrafts(t, source.Write(t.Context(), flow, []byte("[2]"), revisionOf("[1]")), `"timeout"`)
	if left, _ := fake.Item(flow); left != "[1]" || fake.Releases() != 0 {
		t.Errorf("it left the draft %s, after %d releases", left, fake.Releases())
	}
}

func TestOurOwnDraftNeitherBlocksNorSlipsOut(t *testing.T) {
	for status, left := range map[int]string{http.StatusForbidden: "[1]", http.StatusBadGateway: "[2]"} {
		fake, source := onFake(t)
		fake.Put(flow, "[1]")
		failReleases(fake, status)
		wantError(t, source.Write(t.Context(), prefix+"new-rules", []byte("[]"), ""), fmt.Sprint(status))
		wantError(t, source.Write(t.Context(), flow, []byte("[2]"), revisionOf("[1]")), fmt.Sprint(status))
		if got, _ := fake.Item(flow); got != left {
			t.Errorf("after HTTP %d the item is %s", status, got)
		}
		fake.Intercept(nil)
		must(t, source.CheckWrite(t.Context(), flow))
		must(t, source.Write(t.Context(), degrade, []byte("[3]"), ""))
		if got := fake.Get(flow) + fake.Get(degrade) + fake.Get(prefix+"new-rules"); got != "[1][3]" {
			t.Errorf("after HTTP %d it released %s", status, got)
		}
	}
}

func TestAWriteKeepsTheComment(t *testing.T) {
	for old, want := range map[string]string{"限流": "限流", strings.Repeat("😀", 128): strings.Repeat("😀", keptCommentRunes)} {
		fake, source := onFake(t)
		fake.Put(flow, "[1]")
		fake.SetComment(flow, old)
		must(t, source.Write(t.Context(), flow, []byte("[2]"), revisionOf("[1]")))
		must(t, source.Write(t.Context(), flow, []byte("[3]"), revisionOf("[2]")))
		if _, got := fake.Item(flow); got != want+" "+markOf("[3]") {
			t.Errorf("the comment is %q", got)
		}
	}
}

func TestTwoKeysShareAGrayRelease(t *testing.T) {
	fake, source := onFake(t)
	ctx := t.Context()
	fake.Put(flow, "[1]")
	fake.Put(degrade, "[2]")
	fake.Draft(other, "1", "bo") // a gray release does not publish the main drafts
	want := func(received string) {
		t.Helper()
		if got := fake.Received(flow, canary) + fake.Received(degrade, canary) + fake.Received(other, canary) + fake.Received(flow, rest); got != received+"[1]" {
			t.Errorf("got %s, want %s for the canary", got, received)
		}
	}
	must(t, source.WriteBeta(ctx, flow, beta("[3]", canary)))
	wantError(t, source.WriteBeta(ctx, degrade, beta("[4]", rest)), `"shop-flow-rules" on other machines`)
	must(t, source.WriteBeta(ctx, degrade, beta("")))
	want("[3][2]")
	must(t, source.WriteBeta(ctx, degrade, beta("[4]", canary)))
	want("[3][4]")

	failReleases(fake, http.StatusBadGateway)
	wantError(t, source.WriteBeta(ctx, flow, beta("")), "502")
	if got, err := source.ReadBeta(ctx, flow); err != nil || string(got.Content) != "[3]" {
		t.Errorf("a beta that is still released is read as %q (%v)", got.Content, err)
	}
	fake.Intercept(nil)
	must(t, source.WriteBeta(ctx, flow, beta("")))
	want("[1][4]")
	must(t, source.WriteBeta(ctx, degrade, beta("")))
	if want("[1][2]"); fake.HasBranch(flow) {
		t.Error("the branch is left")
	}
}

func TestSomeoneElsesGrayReleaseIsLeftAlone(t *testing.T) {
	fake, source := onFake(t)
	fake.Put(flow, "[1]")
	fake.PutGray(degrade, "[2]", canary.String())
	wantDrafts(t, source.WriteBeta(t.Context(), flow, beta("[3]", canary)), `"shop-degrade-rules", changed by "ada"`)
	wantDrafts(t, source.WriteBeta(t.Context(), degrade, beta("")), `opened by "ada"`)
	must(t, source.WriteBeta(t.Context(), flow, beta("")))
	if got, err := source.ReadBeta(t.Context(), degrade); err != nil || string(got.Content) != "[2]" || fake.Received(flow, canary) != "[1]" {
		t.Errorf("their beta is %q (%v)", got.Content, err)
	}
	fake.PutGray(degrade, "[2]", "*")
	_, err := source.ReadBeta(t.Context(), degrade)
	wantError(t, err, `"*", which is not an IP address`)
}

func TestErrorsNameTheCauseAndNoSecret(t *testing.T) {
	for want, change := range map[string]func(*Config){
		"check --apollo-token": func(c *Config) { c.Token = "s3cret-wrong" },
		"names the portal":     func(c *Config) { c.URL += "/wrong" },
		"grant the token":      func(c *Config) { c.Transport.(*fakeapollo.Server).Intercept(func(*http.Request) int { return 403 }) },
		"rate limit":           func(c *Config) { c.Transport.(*fakeapollo.Server).Intercept(func(*http.Request) int { return 429 }) },
		"does not answer":      func(c *Config) { c.Transport.(*fakeapollo.Server).SetDown(true) },
	} {
		_, s := onFake(t, change)
		ctx := t.Context()
		_, read := s.Read(ctx, flow)
		_, changed := s.Changed(ctx, map[string]string{flow: ""})
		_, readBeta := s.ReadBeta(ctx, flow)
		_, find := s.Find(ctx, "shop")
		for _, err := range []error{read, changed, readBeta, find, s.CheckWrite(ctx, flow), s.Write(ctx, flow, []byte("[]"), ""), s.WriteBeta(ctx, flow, beta("[]", canary))} {
			if wantError(t, err, want); strings.Contains(fmt.Sprint(err), "s3cret") {
				t.Errorf("it shows the token: %v", err)
			}
		}
	}
	_, source := onFake(t, func(c *Config) { c.Operator = "nobody" })
	wantError(t, source.Write(t.Context(), flow, []byte("[]"), ""), "user not exists")
	wantError(t, source.Write(t.Context(), flow, make([]byte, maxBytes+1), ""), "the limit for Apollo")
	_, err := source.Read(t.Context(), Location("DEV", "shop", "", "misspelled", "k"))
	wantError(t, err, "namespace not found")
}

func TestEveryNamespaceGetsItsTurn(t *testing.T) {
	fake, source := onFake(t)
	revisions, seen := map[string]string{}, map[string]bool{}
	for i := range 5 * namespacesPerCall {
		location := Location("DEV", fmt.Sprint("app", i), "", "", "flow-rules")
		fake.Put(location, "[]")
		revisions[location], revisions[location+"-2"] = "", ""
	}
	fake.Intercept(func(r *http.Request) int {
		if strings.Contains(r.URL.Path, "/app7/") {
			return http.StatusForbidden
		}
		return 0
	})
	for range 5 {
		changed, err := source.Changed(t.Context(), revisions)
		must(t, err)
		for _, location := range changed {
			seen[location] = true
		}
	}
	if len(seen) != 5*namespacesPerCall || fake.Requests() != 5*namespacesPerCall {
		t.Errorf("it names %d keys after %d requests", len(seen), fake.Requests())
	}
}

func TestFindLooksInTheAppsOwnAndInSentinelsAppIDs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fake, source := onFake(t)
		want := []string{flow, "apollo://PRO/sentinel/default/application/shop-flow-rules", "apollo://PRO/shop/east/limits.json/content"}
		for _, location := range append(want, "apollo://DEV/cart/default/application/flow-rules") {
			fake.Put(location, `[{"resource":"a"}]`)
		}
		fake.Put(prefix+"db.password", "[s3cret]")
		if found, err := source.Find(t.Context(), "shop"); err != nil || !slices.Equal(slices.Sorted(maps.Keys(found)), want) {
			t.Errorf("it finds %q (%v)", found, err)
		}
		before := fake.Requests()
		if found, err := source.Find(t.Context(), "unknown"); err != nil || len(found) != 1 || fake.Requests() != before {
			t.Errorf("it finds %q (%v) with %d more requests", found, err, fake.Requests()-before)
		}
	})
}
