package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// pipelineDepth is how many requests a watch or a commit has in flight.
const pipelineDepth = 64

type session struct {
	*backend.Lifetime
	log     *zap.Logger
	root    string
	access  access
	socket  *handshakenConn
	conn    *zk.Conn
	events  <-chan zk.Event // drops events, so only its closing is of use
	watches *watches
}

func (d *dialer) newSession(socket *handshakenConn) (*session, error) {
	s := &session{Lifetime: backend.NewLifetime(), log: d.log, root: d.root, access: d.access, socket: socket, watches: newWatches()}
	one := &oneSocket{socket}
	var err error
	s.conn, s.events, err = zk.Connect(d.servers, socket.timeout,
		zk.WithDialer(one.dial), zk.WithHostProvider(one), zk.WithEventCallback(s.onEvent),
		zk.WithLogger(debugLogger{d.log.Sugar()}), zk.WithLogInfo(false))
	return s, err
}

type debugLogger struct{ *zap.SugaredLogger }

func (l debugLogger) Printf(format string, args ...any) { l.Debugf(format, args...) }

// onEvent runs on the library's I/O goroutines, and must not block.
func (s *session) onEvent(event zk.Event) {
	if event.Type != zk.EventSession {
		s.watches.fire(event)
	} else if event.State == zk.StateDisconnected {
		_ = s.Lose(errors.New("the connection to ZooKeeper broke"))
	}
}

// prepare makes a new connection fit for use.
func (s *session) prepare() error {
	for _, identity := range s.access.identities {
		if err := s.conn.AddAuth("digest", []byte(identity)); err != nil {
			return fmt.Errorf("authenticate: check that the server allows the digest scheme: %w", err)
		}
	}
	asked := time.Now()
	if err := s.sync(); err != nil {
		return err
	}
	s.KeepAlive(asked, s.socket.timeout, s.sync)
	// The session stays usable after this error, and the calls that it affects report the same cause.
	if err := s.openDirs(); err != nil && s.Err() == nil {
		s.log.Error("cannot open a directory to services", zap.Error(err))
	}
	if _, _, events, err := s.conn.ExistsW(s.root); err == nil {
		s.Go(func() { s.watchRoot(events) })
	}
	return s.Err()
}

// watchRoot marks the session as lost when the installation's znode is deleted. Everything that is set up once for
// each session is then set up again.
func (s *session) watchRoot(events <-chan zk.Event) {
	for err := error(nil); err == nil; _, _, events, err = s.conn.ExistsW(s.root) {
		select {
		case <-s.Lost():
			return
		case event := <-events:
			if event.Type == zk.EventNodeDeleted {
				_ = s.Lose(fmt.Errorf("%s was deleted", s.root))
				return
			}
		}
	}
}

// sync goes through the leader, which is the server that expires sessions. A ping would not do, since a follower that
// is cut off from the leader still answers it.
func (s *session) sync() error {
	_, err := s.conn.Sync("/")
	return s.translate(err)
}

func (s *session) End() {
	_ = s.Lose(backend.ErrClosed)
	s.conn.Close()
	s.Abandon()
}

// Abandon closes the socket first, so that the library cannot end the session.
func (s *session) Abandon() {
	s.socket.Close()
	s.conn.Close()
	for range s.events { //nolint:revive // The channel closes when the library's goroutines end.
	}
	s.Wait()
}

func (s *session) Get(ctx context.Context, path string) (cluster.Entry, error) {
	if err := backend.CheckKey(path); err != nil {
		return cluster.Entry{}, err
	}
	entry, err := backend.Call(ctx, s.Lifetime, func() (cluster.Entry, error) {
		data, stat, err := s.conn.Get(s.root + path)
		if err != nil {
			return cluster.Entry{}, s.translate(err)
		}
		_, name := backend.Split(path)
		return *s.entry(name, data, stat), nil
	})
	if err != nil {
		return entry, fmt.Errorf("get %s: %w", path, err)
	}
	return entry, nil
}

func (s *session) List(ctx context.Context, dir string) ([]string, error) {
	if err := backend.CheckDir(dir); err != nil {
		return nil, err
	}
	names, err := backend.Call(ctx, s.Lifetime, func() ([]string, error) {
		names, _, err := s.conn.Children(s.dirPath(dir))
		return names, s.translate(err)
	})
	if err != nil && !errors.Is(err, cluster.ErrNotFound) {
		return nil, fmt.Errorf("list %s: %w", dir, err)
	}
	slices.Sort(names)
	return names, nil
}

func (s *session) Watch(ctx context.Context, dir string) <-chan []cluster.Entry {
	return s.Lifetime.Watch(ctx, s.log, dir, func() backend.Mirror { return newMirror(s, s.dirPath(dir)) })
}

func (s *session) dirPath(dir string) string { return strings.TrimSuffix(s.root+dir, "/") }

func (s *session) entry(name string, data []byte, stat *zk.Stat) *cluster.Entry {
	return &cluster.Entry{
		Name: name, Data: data, Version: stat.Version, Created: time.UnixMilli(stat.Ctime),
		Ephemeral: stat.EphemeralOwner != 0, Mine: stat.EphemeralOwner == s.socket.credentials.ID,
	}
}

var clusterErrors = map[error]error{
	zk.ErrNoNode:                  cluster.ErrNotFound,
	zk.ErrNodeExists:              cluster.ErrExists,
	zk.ErrBadVersion:              cluster.ErrVersion,
	zk.ErrNotEmpty:                cluster.ErrNotEmpty,
	zk.ErrNoChildrenForEphemerals: backend.ErrEphemeralParent,
	zk.ErrNoAuth:                  errPermission,
}

var connectionErrors = []error{zk.ErrConnectionClosed, zk.ErrClosing, zk.ErrNoServer, zk.ErrSessionExpired, zk.ErrSessionMoved}

// translate turns the library's error into ours. If the error shows that
// contact is broken, the session is lost by the time it returns.
func (s *session) translate(err error) error {
	if _, network := errors.AsType[net.Error](err); network || slices.Contains(connectionErrors, err) {
		return s.Lose(err)
	}
	for theirs, ours := range clusterErrors {
		if errors.Is(err, theirs) {
			return ours
		}
	}
	return err
}
