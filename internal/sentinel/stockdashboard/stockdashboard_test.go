package stockdashboard_test

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/internal/test/testbed/mockdashboard"
)

const password = "p&ss=w0rd+密"

func list(t *testing.T, config stockdashboard.Config) (stockdashboard.Listing, error) {
	t.Helper()
	client, err := stockdashboard.New(config)
	if err != nil {
		return stockdashboard.Listing{}, err
	}
	return client.List(t.Context())
}

func fileWith(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "password")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestListIsOnOurClockAndTellsTheDeadFromTheLiving(t *testing.T) {
	dashboard := mockdashboard.Start(t, mockdashboard.Config{ClockAhead: time.Hour})
	now, theirs := time.Now(), dashboard.Now()
	dashboard.Put(
		mockdashboard.Machine{App: "商店", IP: "10.0.0.1", Port: 8719, AppType: 1, Hostname: "h", Version: "1.8.9", HeartbeatVersion: now.Add(-20 * time.Minute).UnixMilli()},
		mockdashboard.Machine{App: "shop", IP: "10.0.0.2", Port: 8719, LastHeartbeat: theirs.Add(-5 * time.Minute).UnixMilli()},
		mockdashboard.Machine{App: "shop", IP: "10.0.0.3", Port: 8719, Dead: true},
		mockdashboard.Machine{App: "shop", IP: "10.0.0.4", Port: -1},
		mockdashboard.Machine{App: "shop", IP: "10.0.0.5", Port: 65536 + 80},
		mockdashboard.Machine{App: "shop", IP: "example.com#", Port: 80},
	)
	listing, err := list(t, stockdashboard.Config{URL: dashboard.URL})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, m := range listing.Machines {
		got = append(got, fmt.Sprintf("%s %s %d %q %s alive=%t silent=%s skew=%s", m.App, m.Address(), m.AppType, m.Hostname, m.Version, m.Alive,
			now.Sub(m.LastHeartbeat).Round(time.Minute), (time.Duration(m.SkewMillis)*time.Millisecond).Round(time.Minute)))
	}
	want := []string{
		`shop 10.0.0.2:8719 0 "" unknown alive=false silent=5m0s skew=0s`,
		`shop 10.0.0.3:8719 0 "" unknown alive=false silent=0s skew=0s`,
		`商店 10.0.0.1:8719 1 "h" 1.8.9 alive=true silent=0s skew=-20m0s`,
	}
	if !slices.Equal(got, want) || len(listing.Invalid) != 3 || listing.ClockAhead.Round(time.Minute) != time.Hour {
		t.Errorf("got %q, invalid %v, %s ahead", got, listing.Invalid, listing.ClockAhead)
	}
}

func TestLogin(t *testing.T) {
	dashboard := mockdashboard.Start(t, mockdashboard.Config{Password: password, ContextPath: "/sentinel"})
	dashboard.Put(mockdashboard.Machine{App: "shop", IP: "10.0.0.1", Port: 8719})
	for name, config := range map[string]stockdashboard.Config{
		"password":       {URL: dashboard.URL, Password: password},
		"from a browser": {URL: " " + dashboard.URL + "/#/dashboard/home", User: "sentinel", Password: password},
		"from Notepad":   {URL: dashboard.URL + "/", PasswordFile: fileWith(t, "\ufeff"+password+" \r\n")},
		"in the URL":     {URL: strings.Replace(dashboard.URL, "//", "//sentinel:p&ss=w0rd+%E5%AF%86@", 1)},
	} {
		if listing, err := list(t, config); err != nil || len(listing.Machines) != 1 {
			t.Errorf("%s: got %v, %v", name, listing, err)
		}
	}
	for want, config := range map[error]stockdashboard.Config{
		stockdashboard.ErrNoPassword:   {URL: dashboard.URL},
		stockdashboard.ErrLogin:        {URL: strings.Replace(dashboard.URL, "//", "//sentinel:w0rd@", 1)},
		stockdashboard.ErrNotDashboard: {URL: strings.TrimSuffix(dashboard.URL, "/sentinel"), Password: password},
	} {
		if _, err := list(t, config); !errors.Is(err, want) || strings.Contains(err.Error(), "w0rd") {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestLogsInAgainOnlyWhenTheSessionIsGone(t *testing.T) {
	dashboard := mockdashboard.Start(t, mockdashboard.Config{Password: password})
	client, err := stockdashboard.New(stockdashboard.Config{URL: dashboard.URL, Password: password})
	if err != nil {
		t.Fatal(err)
	}
	for want := 1; want <= 2; want++ {
		for range 3 {
			if _, err := client.List(t.Context()); err != nil || dashboard.Logins() != want {
				t.Fatalf("got %v after %d logins, want %d", err, dashboard.Logins(), want)
			}
		}
		dashboard.SetDown(false)
	}
}

func TestBadSettingsNeverQuoteThePassword(t *testing.T) {
	for want, config := range map[string]stockdashboard.Config{
		"must look like": {URL: "http://sentinel:w0rd@127.0.0.1:port"},
		"like http://":   {URL: "127.0.0.1:8080"},
		"not both":       {URL: "http://127.0.0.1", Password: "w0rd", PasswordFile: "f"},
		"no such file":   {URL: "http://127.0.0.1", PasswordFile: filepath.Join(t.TempDir(), "missing")},
		"several lines":  {URL: "http://127.0.0.1", PasswordFile: fileWith(t, "sentinel\nw0rd\n")},
		"is empty":       {URL: "http://127.0.0.1", PasswordFile: fileWith(t, "\n")},
	} {
		if _, err := stockdashboard.New(config); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "w0rd") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOtherRepliesAreRefusedAndNotQuoted(t *testing.T) {
	elsewhere := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a redirect was followed") }))
	defer elsewhere.Close()
	text := func(body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte(body)) }
	}
	for want, handler := range map[string]http.HandlerFunc{
		"redirects are not followed": http.RedirectHandler(elsewhere.URL+"/secret", http.StatusTemporaryRedirect).ServeHTTP,
		"not a Sentinel dashboard":   text("<html>secret</html>"),
		"context path":               text(`{"data":[],"secret":1}`),
		"could not list":             text(`{"success":false,"msg":"secret"}`),
		"over 1 MiB": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write(bytes.Repeat([]byte(" "), 1<<20+1))
		},
		"even after a login": func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				w.WriteHeader(http.StatusUnauthorized)
			}
			text(`{"success":true}`)(w, r)
		},
	} {
		server := httptest.NewServer(handler)
		if _, err := list(t, stockdashboard.Config{URL: server.URL, Password: password, MaxReplyBytes: 1 << 20}); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
		server.Close()
	}
}
