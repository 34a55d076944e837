package receiver

import (
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/test/testbed/alertmanager"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/mailpit"
)

const awkward = "订单\r\nBcc: eve@example.com"

func TestARealAlertmanagerTakesOurs(t *testing.T) {
	server, c := alertmanager.New(t), NewClient(nil)
	r := Receiver{Language: "zh", Alertmanager: &Alertmanager{URL: server.URL + "/"}}
	tell := func(batch Batch, want int) []alertmanager.Alert {
		t.Helper()
		if failure := patiently(t, c, r, batch); failure != nil {
			t.Fatal(failure)
		}
		alerts, err := server.Alerts()
		if err != nil || len(alerts) != want {
			t.Fatalf("got %+v, %v, want %d alerts", alerts, err, want)
		}
		return alerts
	}
	firing := in(incident.Firing, "shop", awkward)
	a := tell(news(firing), 1)[0]
	if a.Labels["resource"] != awkward || !strings.Contains(a.Annotations["summary"], "告警中") || a.GeneratorURL != console+"/"+firing.Link() {
		t.Errorf("got %+v", a)
	}
	repeat := Batch{Groups: []Group{{App: "shop", Firing: []incident.Incident{firing}}, news(in(incident.Firing, "pay", "")).Groups[0]}}
	tell(repeat, 2)
	tell(news(in(incident.Recovered, "shop", awkward)), 1)
	alerts := tell(Batch{Test: true}, 2)
	if slices.ContainsFunc(alerts, func(a alertmanager.Alert) bool { return time.Until(a.EndsAt) > 4*time.Minute }) {
		t.Errorf("an alert does not end by itself: %+v", alerts)
	}
}

// secured returns a client, and the flags for a mail server whose certificate it trusts and which knows one login.
func secured(t *testing.T) (*Client, []string) {
	source := httptest.NewTLSServer(http.NotFoundHandler()) // for its certificate, which names 127.0.0.1
	source.Close()
	key, err := x509.MarshalPKCS8PrivateKey(source.TLS.Certificates[0].PrivateKey)
	daemon.Require(t, err)
	var flags []string
	for flag, content := range map[string][]byte{
		"--smtp-tls-cert":  pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: source.Certificate().Raw}),
		"--smtp-tls-key":   pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"--smtp-auth-file": []byte("ann:hush\n"),
	} {
		path := filepath.Join(t.TempDir(), "file")
		daemon.Require(t, os.WriteFile(path, content, 0o600))
		flags = append(flags, flag, path)
	}
	c := NewClient(nil)
	c.mailRoots = x509.NewCertPool()
	c.mailRoots.AddCert(source.Certificate())
	return c, flags
}

func TestARealMailServerTakesOurs(t *testing.T) {
	for mode, flag := range map[string]string{implicitTLS: "--smtp-require-tls", startTLS: "--smtp-require-starttls", noTLS: ""} {
		t.Run(mode, func(t *testing.T) {
			e := Email{TLS: mode, From: "告警 <muster@example.com>", To: []string{"gone@example.com", "sre@example.com"}}
			c, flags := NewClient(nil), []string(nil)
			if mode != noTLS {
				c, flags = secured(t)
				flags, e.User, e.Password = append(flags, flag), "ann", "hush"
			}
			server := mailpit.New(t, append(flags, "--smtp-allowed-recipients", "^sre@")...)
			e.Server = server.Addr
			r, threads := Receiver{Language: "zh", Email: &e}, map[string]bool{}
			for state, word := range map[incident.State]string{incident.Firing: "告警中", incident.Recovered: "已恢复"} {
				if failure := patiently(t, c, r, news(in(state, awkward, "/a+b"))); failure != nil {
					t.Fatal(failure)
				}
				var mail mailpit.Mail
				daemon.Require(t, daemon.Poll(t.Context(), time.Minute, func() (err error) {
					if mail, err = server.Latest(); err == nil && !strings.HasPrefix(mail.Subject, "[Muster] "+word+"：blocked，应用 订单") {
						err = fmt.Errorf("the subject is %q", mail.Subject)
					}
					return err
				}))
				if mail.Headers["Bcc"] != nil || mail.Headers["Date"] == nil || !strings.Contains(mail.Text, "12 次被拒绝") || !strings.Contains(mail.Text, "resource=%2Fa%2Bb&") {
					t.Errorf("got %+v", mail)
				}
				threads[mail.Headers["References"][0]] = true
			}
			if len(threads) != 1 {
				t.Errorf("the start and the end are in the threads %v", threads)
			}
			refused := func(want string) {
				t.Helper()
				if failure := patiently(t, c, r, Batch{Test: true}); failure == nil || !failure.Permanent || !strings.Contains(failure.Message, want) {
					t.Errorf("got %#v, want %q", failure, want)
				}
			}
			refused("refused recipient 1")
			if mode == noTLS {
				e.TLS = ""
				refused("does not offer STARTTLS")
				e.TLS = implicitTLS
				refused("does not speak TLS")
				return
			}
			e.Password = "wrong"
			refused("535")
			c.mailRoots = x509.NewCertPool()
			refused("unknown authority")
		})
	}
}
