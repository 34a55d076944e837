// Package kubeserver runs a real Kubernetes API server and its etcd on loopback. It has
// no controllers and no nodes, so objects are checked and stored, but no pod ever runs.
package kubeserver

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A Server is a running API server.
type Server struct {
	// Kubeconfig is the path of a file that makes a client its admin.
	Kubeconfig string

	url, token, certificate string
	etcd, api               *daemon.Process
}

const kubeconfig = `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: admin}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority: %q}}]
users: [{name: admin, user: {token: %q}}]
`

// Start returns once the server is ready, with its files in dir.
func Start(ctx context.Context, dir string) (_ *Server, err error) {
	bin := filepath.Join(daemon.ToolsDir(), "kubernetes", "bin")
	if _, err := os.Stat(filepath.Join(bin, "kube-apiserver")); err != nil {
		return nil, fmt.Errorf("kube-apiserver is %w", daemon.ErrNotInstalled)
	}
	ports, portsErr := daemon.FreePorts(3)
	key, keyErr := rsa.GenerateKey(rand.Reader, 2048)
	if err := errors.Join(portsErr, keyErr); err != nil {
		return nil, err
	}
	in := func(name string) string { return filepath.Join(dir, name) }
	s := &Server{Kubeconfig: in("kubeconfig"), url: "https://" + daemon.Addr(ports[0]), token: rand.Text(), certificate: in("apiserver.crt")}
	if err := errors.Join(
		os.WriteFile(in("accounts.key"), pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)}), 0o600),
		os.WriteFile(in("tokens.csv"), []byte(s.token+",admin,1,system:masters\n"), 0o600),
		os.WriteFile(s.Kubeconfig, fmt.Appendf(nil, kubeconfig, s.url, s.certificate, s.token), 0o600),
	); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	clients, peers := "http://"+daemon.Addr(ports[1]), "http://"+daemon.Addr(ports[2])
	if s.etcd, err = daemon.Start(in("etcd.log"), exec.Command(filepath.Join(bin, "etcd"), "--data-dir", in("etcd"),
		"--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers,
	)); err != nil {
		return nil, err
	}
	if s.api, err = daemon.Start(in("apiserver.log"), exec.Command(filepath.Join(bin, "kube-apiserver"), "--etcd-servers", clients,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", fmt.Sprint("--secure-port=", ports[0]), "--cert-dir", dir,
		"--service-cluster-ip-range=127.77.0.0/24", "--endpoint-reconciler-type=none", // the reconciler refuses a loopback address
		"--token-auth-file", in("tokens.csv"), "--authorization-mode=RBAC", "--service-account-issuer", s.url,
		"--service-account-key-file", in("accounts.key"), "--service-account-signing-key-file", in("accounts.key"),
	)); err != nil {
		return nil, err
	}
	return s, s.api.Await(ctx, func() error { _, err := s.Do(ctx, http.MethodGet, "/api/v1/namespaces/default", ""); return err })
}

// Do returns the body of a successful reply. A PATCH is a JSON merge patch.
func (s *Server) Do(ctx context.Context, method, path, body string) (string, error) {
	certificate, err := os.ReadFile(s.certificate)
	if err != nil {
		return "", err
	}
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header = http.Header{"Authorization": {"Bearer " + s.token}, "Content-Type": {"application/json"}}
	if method == http.MethodPatch {
		request.Header.Set("Content-Type", "application/merge-patch+json")
	}
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, reply)
	}
	return string(reply), err
}

// Close kills both servers.
func (s *Server) Close() {
	s.api.Kill()
	s.etcd.Kill()
}
