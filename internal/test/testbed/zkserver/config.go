package zkserver

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// The short tick makes sessions expire on time.
const commonSettings = `tickTime=200
initLimit=100
syncLimit=25
minSessionTimeout=1000
maxSessionTimeout=40000
maxClientCnxns=0
admin.enableServer=false
4lw.commands.whitelist=srvr
clientPortAddress=127.0.0.1
`

const tlsSettings = `serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory
secureClientPortAddress=127.0.0.1
secureClientPort=%d
ssl.keyStore.location=%s
ssl.keyStore.type=PEM
ssl.clientAuth=none
`

// configure picks the ports and writes each server's files.
func (e *Ensemble) configure(opts Options) error {
	size := max(opts.Size, 1)
	ports, err := daemon.FreePorts(4 * size)
	if err != nil {
		return err
	}
	plain, secure, quorum, election := ports, ports[size:], ports[2*size:], ports[3*size:]
	keyStore := filepath.Join(e.dir, "server.pem")
	if opts.TLS {
		if e.ClientTLS, err = writeKeyStore(keyStore); err != nil {
			return err
		}
	}
	var peers strings.Builder
	if size > 1 {
		for i := range size {
			fmt.Fprintf(&peers, "server.%d=127.0.0.1:%d:%d\n", i+1, quorum[i], election[i])
		}
	}
	for i := range size {
		id := strconv.Itoa(i + 1)
		s := &Server{Addr: daemon.Addr(plain[i]), dir: filepath.Join(e.dir, id)}
		settings := fmt.Sprintf("%s%sclientPort=%d\ndataDir=%s\n", commonSettings, &peers, plain[i], s.dir)
		if opts.TLS {
			s.TLSAddr = daemon.Addr(secure[i])
			settings += fmt.Sprintf(tlsSettings, secure[i], keyStore)
		}
		if err := errors.Join(
			os.Mkdir(s.dir, 0o700),
			os.WriteFile(filepath.Join(s.dir, "myid"), []byte(id), 0o600),
			os.WriteFile(filepath.Join(s.dir, "zoo.cfg"), []byte(settings), 0o600),
		); err != nil {
			return err
		}
		e.Servers = append(e.Servers, s)
	}
	return nil
}

// writeKeyStore writes a key and its self-signed certificate, and returns
// client settings that trust it.
func writeKeyStore(path string) (*tls.Config, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "localhost"},
		DNSNames:    []string{"localhost"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore:   time.Now().Add(-time.Hour),
		NotAfter:    time.Now().Add(7 * 24 * time.Hour),
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(cert)
	store := append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), cert...)
	return &tls.Config{RootCAs: roots}, os.WriteFile(path, store, 0o600)
}
