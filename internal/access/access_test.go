package access

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

func TestPoliciesAdmitByRoleAndApp(t *testing.T) {
	shopEditor, viewer := Grants{{Editor, "shop"}}, Grants{{Role: Viewer}}
	for i, test := range []struct {
		policy Policy
		grants Grants
		app    string
		want   bool
	}{
		{Public, nil, "", true},
		{Policy{}, Anyone().Grants, "shop", false},
		{Viewer.OnApp(), nil, "", false},
		{Viewer.OnApp(), shopEditor, "shop", true},
		{Viewer.OnApp(), shopEditor, "cart", false},
		{Viewer.OnApp(), Grants{{Role: "owner"}}, "shop", false},
		{Editor.OnApp(), shopEditor, "", true},
		{Editor.OnApp(), viewer, "shop", false},
		{Admin.OnApp(), shopEditor, "shop", false},
		{Viewer.OnAll(), shopEditor, "shop", false},
		{Viewer.OnAll(), viewer, "", true},
	} {
		err := test.policy.Admit(WithCaller(t.Context(), Caller{Grants: test.grants}), test.app)
		if (err == nil) != test.want || err != nil && Status(err) != http.StatusForbidden {
			t.Errorf("case %d, %+v: got %v", i, test, err)
		}
	}
}

func TestParseGroupGrant(t *testing.T) {
	for text, want := range map[string]GroupGrant{
		"ops=Admin": {"ops", Grant{Role: Admin}}, "cn=a,ou=b = editor: shop:v2": {"cn=a,ou=b", Grant{Editor, "shop:v2"}},
		"ops": {}, "ops=owner": {}, "ops=viewer:": {},
	} {
		if got, err := ParseGroupGrant(text); (err != nil) != (want == GroupGrant{}) || err == nil && got != want {
			t.Errorf("%s: got %+v (%v)", text, got, err)
		}
	}
}

func TestOnlyTrustedProxiesNameTheClient(t *testing.T) {
	proxies := Proxies{netip.MustParsePrefix("127.0.1.0/24")}
	for _, test := range []struct{ from, forwardedFor, want string }{
		{"127.0.0.9", "127.0.0.5", "127.0.0.9"},
		{"127.0.1.1", "127.0.0.5:80", "127.0.0.5"},
		{"127.0.1.1", "127.0.0.4, 127.0.0.5, 127.0.1.2", "127.0.0.5"},
		{"127.0.1.1", "unknown", "0.0.0.0"},
	} {
		r := httptest.NewRequest(http.MethodGet, "/", nil)
		r.RemoteAddr = test.from + ":1"
		r.Header.Set("X-Forwarded-For", test.forwardedFor)
		var got netip.Addr
		proxies.Unwrap(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got = Client(r) })).ServeHTTP(nil, r)
		if got.String() != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}

func TestWrongPasswordsSlowDownOnlyTheClientThatSentThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var g guesses
		from := func(ip string) Guess { return Attempt{Name: "ann", Client: netip.MustParseAddr(ip)}.guess() }
		for range 5 {
			wantError(t, g.allow(from("127.0.0.2")), nil)
			g.count(from("127.0.0.2"))
		}
		wantError(t, g.allow(from("127.0.0.2")), TooManyGuesses{30 * time.Second})
		wantError(t, g.allow(from("127.0.0.3")), nil)
		time.Sleep(30 * time.Second)
		wantError(t, g.allow(from("127.0.0.2")), nil)
	})
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

// withAccounts gives a test accounts whose passwords are cheap to hash, and an admin's context.
func withAccounts(t *testing.T, test func(context.Context, *testing.T, *Accounts)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		wantError(t, err, nil)
		defer clustertest.Close(t, tree)
		test(WithCaller(t.Context(), Anyone()), t, New(Config{Coordinator: tree, AdminPassword: "first password", HashMemoryKiB: 8}))
	})
}

func TestALoginEndsWithItsLifetimeALogoutOrANewPassword(t *testing.T) {
	for name, end := range map[string]func(context.Context, *Accounts, Login) error{
		"lifetime": func(ctx context.Context, _ *Accounts, _ Login) error {
			time.Sleep(DefaultLoginLifetime + time.Second)
			return ctx.Err()
		},
		"logout": func(ctx context.Context, a *Accounts, l Login) error { return a.LogOut(ctx, l.Secret) },
		"password": func(ctx context.Context, a *Accounts, _ Login) error {
			return a.ChangeOwnPassword(ctx, Attempt{Name: FirstAdmin, Password: "first password"}, "second password")
		},
	} {
		t.Run(name, func(t *testing.T) {
			withAccounts(t, func(ctx context.Context, t *testing.T, a *Accounts) {
				_, err := a.LogIn(ctx, Attempt{Name: FirstAdmin, Password: "wrong"})
				wantError(t, err, ErrNoLogin)
				login, err := a.LogIn(ctx, Attempt{Name: " Admin", Password: "first password"})
				wantError(t, err, nil)
				_, err = a.Recognise(ctx, login.Secret)
				wantError(t, err, nil)
				wantError(t, end(ctx, a, login), nil)
				_, err = a.Recognise(ctx, login.Secret)
				wantError(t, err, ErrNoLogin)
			})
		})
	}
}

func TestPasswordsAreHashedAtFullCostByDefault(t *testing.T) {
	if hash, err := New(Config{}).hash(t.Context(), "a password"); err != nil || !strings.Contains(hash, "m=19456,t=2") {
		t.Errorf("got %s (%v)", hash, err)
	}
}

func TestTheLastAdminCannotBeRemoved(t *testing.T) {
	withAccounts(t, func(ctx context.Context, t *testing.T, a *Accounts) {
		wantError(t, a.Bootstrap(ctx), nil)
		if err := a.RemoveUser(ctx, FirstAdmin, ""); Status(err) != http.StatusBadRequest {
			t.Fatalf("got %v", err)
		}
		_, err := a.AddUser(ctx, UserChange{Name: "ann", Password: "her password", Grants: Grants{{Role: Admin}}})
		wantError(t, err, nil)
		wantError(t, a.RemoveUser(ctx, FirstAdmin, ""), nil)
	})
}

func TestAnAppsAdminManagesOnlyItsTokens(t *testing.T) {
	withAccounts(t, func(ctx context.Context, t *testing.T, a *Accounts) {
		shopAdmin := WithCaller(ctx, Caller{Name: "ann", Grants: Grants{{Admin, "shop"}}})
		forAll := Token{Name: "all", Grants: Grants{{Role: Viewer}}}
		_, _, err := a.AddToken(shopAdmin, forAll, "")
		wantError(t, err, ErrForbidden)
		_, _, err = a.AddToken(ctx, forAll, "")
		wantError(t, err, nil)
		wantError(t, a.RevokeToken(shopAdmin, "all", ""), ErrNotFound)

		_, secret, err := a.AddToken(shopAdmin, Token{Name: "ci", Grants: Grants{{Editor, "shop"}}}, "")
		wantError(t, err, nil)
		if caller, err := a.Recognise(ctx, secret); err != nil || caller.Name != "token:ci" {
			t.Errorf("got %+v (%v)", caller, err)
		}
		_, err = a.Recognise(ctx, secret+"x")
		wantError(t, err, ErrNoLogin)
		wantError(t, a.RevokeToken(shopAdmin, "ci", ""), nil)
		_, err = a.Recognise(ctx, secret)
		wantError(t, err, ErrNoLogin)
	})
}
