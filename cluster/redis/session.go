package redis

import (
	"context"
	_ "embed" // for the script
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// closeTimeout bounds how long Close tries to remove the ephemeral keys.
const closeTimeout = 2 * time.Second

var (
	//go:embed tree.lua
	treeSource string
	treeScript = goredis.NewScript(treeSource)

	actions = map[cluster.Action]string{
		cluster.ActionCheck:            "check",
		cluster.ActionCreate:           "create",
		cluster.ActionCreateEphemeral:  "ephemeral",
		cluster.ActionCreateSequential: "sequential",
		cluster.ActionUpdate:           "update",
		cluster.ActionDelete:           "delete",
	}
	commitErrors = map[string]error{
		"not found":        cluster.ErrNotFound,
		"exists":           cluster.ErrExists,
		"version":          cluster.ErrVersion,
		"not empty":        cluster.ErrNotEmpty,
		"ephemeral parent": backend.ErrEphemeralParent,
	}
)

type session struct {
	*backend.Lifetime
	log    *zap.Logger
	client *goredis.Client
	// lease is a connection for renewals only. So they never wait behind another call, and its failure reveals the
	// restart of a server that does not report its run id.
	lease *goredis.Conn

	prefix, owner string
	generation    int
	// runID is set by the first connection.
	runID atomic.Pointer[string]
}

var _ cluster.Volatile = (*session)(nil)

func (s *session) Incarnation() string { return *s.runID.Load() }

// checkRunID refuses a new connection to a server that has restarted. The server's snapshot may still hold this
// session's lease, so it would serve old data until the next renewal.
func (s *session) checkRunID(ctx context.Context, conn *goredis.Conn) error {
	info := conn.InfoMap(ctx, "server")
	if _, refused := errors.AsType[goredis.Error](info.Err()); refused {
		s.runID.CompareAndSwap(nil, new(""))
		return nil
	} else if info.Err() != nil {
		return info.Err()
	}
	runID := info.Item("Server", "run_id")
	if !s.runID.CompareAndSwap(nil, &runID) && runID != s.Incarnation() {
		return s.Lose(errors.New("the server has restarted"))
	}
	return nil
}

func (s *session) run(ctx context.Context, on goredis.Scripter, command string, args ...any) *goredis.Cmd {
	return treeScript.Run(ctx, on, nil, append([]any{s.prefix, s.owner, s.generation, command}, args...)...)
}

// call runs a command of the script. The session is lost after any error that comes neither from the server nor from
// ctx.
func (s *session) call(ctx context.Context, command string, args ...any) ([]string, error) {
	return backend.Call(ctx, s.Lifetime, func() ([]string, error) {
		reply, err := s.run(ctx, s.client, command, args...).StringSlice()
		_, answered := errors.AsType[goredis.Error](err)
		switch {
		case err == nil:
			return reply, nil
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case !answered || goredis.HasErrorPrefix(err, "LOST"):
			return nil, s.Lose(err)
		}
		return nil, withAuthHint(err)
	})
}

func (s *session) End() {
	_ = s.Lose(backend.ErrClosed)
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	interrupt := context.AfterFunc(ctx, func() { s.client.Close() })
	if err := s.run(ctx, s.client, "close").Err(); err != nil {
		s.log.Warn("ephemeral keys are left to time out", zap.Error(err))
	}
	interrupt()
	s.Abandon()
}

// Abandon closes the client, and with it the lease's connection.
func (s *session) Abandon() {
	s.client.Close()
	s.Wait()
}

func (s *session) Get(ctx context.Context, path string) (cluster.Entry, error) {
	if err := backend.CheckKey(path); err != nil {
		return cluster.Entry{}, err
	}
	reply, err := s.call(ctx, "get", path)
	if err == nil && len(reply) == 0 {
		err = cluster.ErrNotFound
	}
	if err != nil {
		return cluster.Entry{}, fmt.Errorf("get %s: %w", path, err)
	}
	_, name := backend.Split(path)
	return s.decode(name, reply[0])
}

func (s *session) List(ctx context.Context, dir string) ([]string, error) {
	if err := backend.CheckDir(dir); err != nil {
		return nil, err
	}
	names, err := s.call(ctx, "list", dir)
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", dir, err)
	}
	slices.Sort(names)
	return names, nil
}

func (s *session) Commit(ctx context.Context, ops ...cluster.Op) error {
	if err := backend.CheckCommit(ops); err != nil {
		return err
	}
	args := make([]any, 0, 4*len(ops))
	for _, op := range ops {
		args = append(args, actions[op.Action], op.Path, op.Version, string(op.Data))
	}
	reply, err := s.call(ctx, "commit", args...)
	if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	if len(reply) == 0 {
		return nil
	}
	failed, err := strconv.Atoi(reply[0])
	if err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return backend.OpError(ops[failed], commitErrors[reply[1]])
}

func (s *session) Watch(ctx context.Context, dir string) <-chan []cluster.Entry {
	return s.Lifetime.Watch(ctx, s.log, dir, func() backend.Mirror { return newMirror(s, dir) })
}

func (s *session) decode(name, value string) (cluster.Entry, error) {
	const nobody = "-"
	if fields := strings.SplitN(value, " ", 4); len(fields) == 4 {
		version, versionErr := strconv.ParseInt(fields[0], 10, 32)
		created, createdErr := strconv.ParseInt(fields[1], 10, 64)
		if versionErr == nil && createdErr == nil {
			return cluster.Entry{
				Name: name, Data: []byte(fields[3]), Version: int32(version), Created: time.UnixMilli(created),
				Ephemeral: fields[2] != nobody, Mine: fields[2] == s.owner,
			}, nil
		}
	}
	return cluster.Entry{}, fmt.Errorf("the value of %q is not Muster's: keep other programs off the keys %s*", name, s.prefix)
}
