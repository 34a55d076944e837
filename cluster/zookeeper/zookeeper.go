// Package zookeeper is the coordinator on Apache ZooKeeper.
//
// A cluster.Session is one connection to one server. The next connection
// resumes the ZooKeeper session if that has survived, and its ephemeral keys
// then carry over. Nothing else does: no request and no watch.
//
// A watch reads a directory's children one by one. It reads again while
// changes come in, but under unbroken change it can send a state that holds
// part of a commit. The rest follows in the next.
package zookeeper

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// Config says where the ensemble is and who may use the tree.
type Config struct {
	// Servers are host:port, or a host for port 2181. Names are resolved at each dial.
	Servers []string
	// Root is the installation's name. All paths live under /Root.
	Root string
	// SessionTimeout is 10 s if zero. The server may grant another.
	SessionTimeout time.Duration
	// TLS, if set, secures every connection.
	TLS *tls.Config

	// Digest is this client's identity, as "user:password". With it, the keys
	// that the client creates are closed to everyone else.
	Digest string
	// Readable lets anyone read those keys despite Digest.
	Readable bool
	// OpenDirs are directories in which services may create, read and delete
	// keys although Digest is set. Each session creates them, and resets the
	// access lists on the way to them. Only Muster's own nodes set this.
	OpenDirs []string
	// ServiceDigest is the Digest that services use. If it is empty, OpenDirs
	// are open to anyone, and services must use none.
	ServiceDigest string
}

// A Coordinator keeps a session with an ensemble.
type Coordinator struct{ reconnector *backend.Reconnector }

var _ cluster.Coordinator = (*Coordinator)(nil)

// Open checks cfg and starts connecting in the background. No server need be up.
func Open(cfg Config, log *zap.Logger) (*Coordinator, error) {
	d, err := newDialer(cfg, log)
	if err != nil {
		return nil, fmt.Errorf("configure ZooKeeper: %w", err)
	}
	return &Coordinator{reconnector: backend.Reconnect(log, d.connect)}, nil
}

// Session implements cluster.Coordinator. If ctx ends first, the error says why
// the last attempt to connect failed.
func (c *Coordinator) Session(ctx context.Context) (cluster.Session, error) {
	return c.reconnector.Session(ctx)
}

// Close implements cluster.Coordinator. Without contact it takes up to three
// seconds, and leaves the ephemeral keys to time out.
func (c *Coordinator) Close() error { return c.reconnector.Close() }

func newDialer(cfg Config, log *zap.Logger) (*dialer, error) {
	if err := backend.CheckRoot(cfg.Root); err != nil {
		return nil, err
	}
	if cfg.Root == "zookeeper" {
		return nil, errors.New(`the server reserves the name "zookeeper": give the installation another`)
	}
	d := &dialer{
		log: log, tls: cfg.TLS, root: "/" + cfg.Root, servers: zk.FormatServers(cfg.Servers),
		timeout: cmp.Or(cfg.SessionTimeout, 10*time.Second).Truncate(time.Millisecond),
	}
	if d.timeout <= 0 || d.timeout > 24*time.Hour {
		return nil, fmt.Errorf("invalid session time-out %v: give one between 1ms and 24h", cfg.SessionTimeout)
	}
	if len(d.servers) == 0 {
		return nil, errors.New("no servers: give at least one host:port")
	}
	for i, server := range d.servers {
		host, port, err := net.SplitHostPort(server)
		if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil || host == "" || strings.ContainsAny(host, "/@, ") {
			// The text is left out, since it may be a URL with a password.
			return nil, fmt.Errorf("server %d is not host:port: give no scheme, user or path; the installation's name is the path", i+1)
		}
	}
	rand.Shuffle(len(d.servers), func(i, j int) { d.servers[i], d.servers[j] = d.servers[j], d.servers[i] })
	var err error
	d.access, err = newAccess(cfg)
	return d, err
}
