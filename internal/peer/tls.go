package peer

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"time"
)

// serverName is the TLS server name in calls between nodes. An operator's certificate seldom names each node's IP
// address, so each node generates its own, and publishes it in the coordinator.
const serverName = "node.muster.invalid"

// UseTLS makes other nodes call this one by TLS. It returns the listener's settings,
// which give all other clients the public certificate. Call it before Run.
func (n *Network) UseTLS(public func() *tls.Certificate) (*tls.Config, error) {
	key, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{DNSNames: []string{serverName}, NotBefore: time.Unix(0, 0), NotAfter: time.Now().AddDate(100, 0, 0)}
	if n.certificate, err = x509.CreateCertificate(rand.Reader, template, template, key, private); err != nil {
		return nil, err
	}
	own := &tls.Certificate{Certificate: [][]byte{n.certificate}, PrivateKey: private}
	return &tls.Config{GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		if hello.ServerName == serverName {
			return own, nil
		}
		return public(), nil
	}}, nil
}

func (n *Network) certificateOf(node string) []byte {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, byNode := range n.certificates {
		if len(byNode[node]) > 0 {
			return byNode[node]
		}
	}
	return nil
}

func (n *Network) origin(node string) string {
	if n.certificateOf(node) != nil {
		return "https://" + node
	}
	return "http://" + node
}

func (n *Network) dialTLS(ctx context.Context, network, node string) (net.Conn, error) {
	certificate, err := x509.ParseCertificate(n.certificateOf(node))
	if err != nil {
		return nil, fmt.Errorf("read its certificate from the coordinator: %w", err)
	}
	config := &tls.Config{ServerName: serverName, RootCAs: x509.NewCertPool()}
	config.RootCAs.AddCert(certificate)
	return (&tls.Dialer{Config: config}).DialContext(ctx, network, node)
}
