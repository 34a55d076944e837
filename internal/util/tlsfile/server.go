package tlsfile

import (
	"crypto/tls"
	"sync"
	"time"

	"go.uber.org/zap"
)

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
