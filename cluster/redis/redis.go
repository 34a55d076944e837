// Package redis is the coordinator on one Redis server.
// A session is a lease, and every call is one run of a Lua script.
//
// It promises less than ZooKeeper. Above all there is no quorum: when Redis
// forgets a commit, versions and sequential numbers go back, and until the next
// renewal two nodes can both believe that they lead. docs/cluster.md has the rest.
//
// The client library reports failed dials to a logger that is global to the
// process. This package leaves that logger to the main program.
package redis

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// Config says where the tree is.
type Config struct {
	// URL is redis://[user:password@]host[:port][/database], or rediss:// for TLS.
	URL string
	// Root is the installation's name. All keys start with "Root:".
	Root string
	// SessionTimeout is the length of a lease: 10 s if zero.
	SessionTimeout time.Duration
}

// A Coordinator keeps a session with a server.
type Coordinator struct{ reconnector *backend.Reconnector }

var _ cluster.Coordinator = (*Coordinator)(nil)

// Open checks cfg and starts connecting in the background. No server need be up.
func Open(cfg Config, log *zap.Logger) (*Coordinator, error) {
	d, err := newDialer(cfg, log)
	if err != nil {
		return nil, fmt.Errorf("configure Redis: %w", err)
	}
	return &Coordinator{reconnector: backend.Reconnect(log, d.connect)}, nil
}

// Session implements cluster.Coordinator. If ctx ends first, the error says why
// the last attempt to connect failed.
func (c *Coordinator) Session(ctx context.Context) (cluster.Session, error) {
	return c.reconnector.Session(ctx)
}

// Close implements cluster.Coordinator. Without contact it leaves the ephemeral
// keys to time out.
func (c *Coordinator) Close() error { return c.reconnector.Close() }

// A dialer makes one session after another. They share one owner id, so ephemeral keys carry over to the next. Each
// has its own generation, so the server refuses late calls of an earlier one.
type dialer struct {
	log     *zap.Logger
	options goredis.Options
	prefix  string
	timeout time.Duration

	owner      string
	generation int
}

func newDialer(cfg Config, log *zap.Logger) (*dialer, error) {
	if err := backend.CheckRoot(cfg.Root); err != nil {
		return nil, err
	}
	timeout := cmp.Or(cfg.SessionTimeout, 10*time.Second)
	if timeout < time.Millisecond {
		return nil, fmt.Errorf("invalid session time-out %v: give 1ms or more", timeout)
	}
	options, err := goredis.ParseURL(cfg.URL)
	if err != nil {
		// The parser's error can quote the password.
		return nil, errors.New("invalid URL: write redis://[user:password@]host[:port][/database], with the password percent-encoded")
	}
	options.MaxRetries = -1 // a commit that is sent again could apply twice
	options.DialerRetries = 1
	options.DialTimeout, options.ReadTimeout, options.WriteTimeout, options.PoolTimeout = timeout/2, timeout, timeout, timeout
	options.ContextTimeoutEnabled = false // a caller's deadline must not break a connection
	options.PoolSize = max(options.PoolSize, 8)
	options.Protocol = 2
	options.DisableIdentity = true
	options.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return &dialer{log: log, options: *options, prefix: cfg.Root + ":", timeout: timeout, owner: rand.Text()}, nil
}

func (d *dialer) connect(ctx context.Context) (backend.ServerSession, error) {
	d.generation++
	options := d.options
	s := &session{Lifetime: backend.NewLifetime(), log: d.log, prefix: d.prefix, owner: d.owner, generation: d.generation}
	options.OnConnect = s.checkRunID
	s.client = goredis.NewClient(&options)
	s.lease = s.client.Conn()
	asked := time.Now()
	if err := s.Do(ctx, func() error {
		return s.run(ctx, s.lease, "open", d.timeout.Milliseconds()).Err()
	}); err != nil {
		_ = s.Lose(err)
		s.Abandon()
		return nil, fmt.Errorf("connect to Redis at %s: %w", options.Addr, withAuthHint(err))
	}
	s.KeepAlive(asked, d.timeout, func() error {
		return s.run(context.Background(), s.lease, "renew", d.timeout.Milliseconds()).Err()
	})
	d.log.Info("connected to Redis", zap.String("server", options.Addr))
	return s, nil
}

func withAuthHint(err error) error {
	if goredis.IsAuthError(err) || goredis.IsPermissionError(err) {
		return fmt.Errorf("check the user and password in the URL, and that the user may run scripts: %w", err)
	}
	return err
}
