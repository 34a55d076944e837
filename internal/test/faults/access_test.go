package faults

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/cookiejar"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
)

// certificateFile holds one for 127.0.0.1, and its key.
func certificateFile(t *testing.T) (string, *x509.CertPool) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, NotAfter: time.Now().Add(time.Hour)}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	must(t, err)
	text := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	file, pool := filepath.Join(t.TempDir(), "node.pem"), x509.NewCertPool()
	must(t, os.WriteFile(file, text, 0o600))
	pool.AppendCertsFromPEM(text)
	return file, pool
}

func TestALoginHoldsOnEveryNodeOverTLS(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2)})
	file, pool := certificateFile(t)
	plain, err := daemon.FreePorts(len(r.Nodes))
	must(t, err)
	for i, node := range r.Nodes {
		must(t, node.Stop(t.Context()))
		node.Flags = append(node.Flags, "--tls-cert", file, "--tls-key", file, "--heartbeat-listen", daemon.Addr(plain[i]), "--admin-password", "pa55word")
		node.Flags = append(node.Flags, "--roles", []string{"console", "console,fetcher,registry"}[i])
		must(t, node.Launch())
	}
	first, second := "https://"+r.Nodes[0].Addr, "https://"+r.Nodes[1].Addr
	add(t, r, "shop", "")
	r.Beat(r.Services, &rig.Node{Node: &muster.Node{Client: muster.Client{Addr: daemon.Addr(plain[1])}}})

	jar, _ := cookiejar.New(nil) // which keeps no ports apart, as if behind one load balancer
	browser := &http.Client{Jar: jar, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: pool}, DisableKeepAlives: true}}
	await := func(method, address, want string) {
		t.Helper()
		must(t, r.Await(t.Context(), func() error {
			request, _ := http.NewRequestWithContext(t.Context(), method, address, nil)
			response, err := browser.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if body, _ := io.ReadAll(response.Body); !strings.Contains(response.Status+string(body), want) {
				return fmt.Errorf("%s: got %s %s, want %s", address, response.Status, body, want)
			}
			return nil
		}))
	}
	await("GET", second+"/api/v1/targets", "401")
	await("POST", first+"/auth/login?username=admin&password=pa55word", `"success":true`)
	await("GET", second+"/auth/check", `"loginName":"admin"`)
	// Only the other node has heard and pulled the machine.
	await("GET", first+"/api/v1/targets", `"announcing":true`)
	await("GET", first+"/api/v1/targets", `"state":"ok"`)
	await("GET", "http://"+daemon.Addr(plain[1])+"/api/v1/session", "404")
	if output, err := binary.Command("targets", "--url", first, "--ca", file, "--user", "admin", "--password", "pa55word").CombinedOutput(); !strings.Contains(string(output), "shop") {
		t.Errorf("muster targets printed %s (%v)", output, err)
	}

	r.Nodes[0].Kill()
	await("GET", second+"/auth/check", `"loginName":"admin"`)
}
