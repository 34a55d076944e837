// Package tlsfile makes TLS settings from PEM files.
package tlsfile

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/util/textfile"
)

// Files are paths, and each may be empty.
type Files struct {
	// CA holds certificates to trust in place of the system's.
	CA string
	// Cert and Key identify this side.
	Cert, Key string
}

// Config reads the files.
func (f Files) Config() (*tls.Config, error) {
	config := &tls.Config{}
	if f.CA != "" {
		pem, err := readPEM(f.CA)
		if err != nil {
			return nil, fmt.Errorf("read the CA file: %w", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", f.CA)
		}
	}
	if f.Cert == "" && f.Key == "" {
		return config, nil
	}
	if f.Cert == "" || f.Key == "" {
		return nil, errors.New("give both a client certificate and its key, or neither")
	}
	pair, err := f.pair()
	if err != nil {
		return nil, err
	}
	config.Certificates = []tls.Certificate{*pair}
	return config, nil
}

func (f Files) pair() (*tls.Certificate, error) {
	cert, certErr := readPEM(f.Cert)
	key, keyErr := readPEM(f.Key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, fmt.Errorf("read the certificate: %w", err)
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("load the certificate from %s and %s: %w", f.Cert, f.Key, err)
	}
	return &pair, nil
}

// readPEM drops the indentation that a block pasted from YAML has, and for
// which the decoder would skip it in silence.
func readPEM(path string) (pem []byte, err error) {
	text, err := textfile.Read(path)
	for line := range bytes.Lines(text) {
		pem = append(append(pem, bytes.TrimSpace(line)...), '\n')
	}
	return pem, err
}

const reloadInterval = 10 * time.Second

// Server returns the source of a server's certificate, which follows the files as they
// are renewed. While they cannot be read, the last good one is served.
func (f Files) Server(log *zap.Logger) (func() *tls.Certificate, error) {
	current, err := f.pair()
	var mu sync.Mutex
	read := time.Now()
	return func() *tls.Certificate {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(read) > reloadInterval {
			read = time.Now()
			if renewed, err := f.pair(); err != nil {
				log.Warn("serving the last good certificate", zap.Error(err))
			} else {
				current = renewed
			}
		}
		return current
	}, err
}
