package zookeeper

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

const (
	// maxRequestBytes is a little under the server's default jute.maxbuffer.
	// A larger request breaks the connection, or panics the library.
	maxRequestBytes = 1_000_000
	// maxParentRetries bounds the retries when others delete parents as we make them.
	maxParentRetries = 5
)

func (s *session) Commit(ctx context.Context, ops ...cluster.Op) error {
	if err := backend.CheckCommit(ops); err != nil {
		return err
	}
	// The copy is for a request that outlives this call.
	rooted := slices.Clone(ops)
	for i, op := range ops {
		rooted[i].Path, rooted[i].Data = s.root+op.Path, slices.Clone(op.Data)
	}
	if err := s.Do(ctx, func() error { return s.commit(ctx, rooted) }); err != nil {
		return fmt.Errorf("commit: %w", err)
	}
	return nil
}

// commit sends the operations as they are, and creates parents only if a create fails for lack of one.
func (s *session) commit(ctx context.Context, ops []cluster.Op) error {
	failed, err := s.multi(ops)
	for round := 0; lacksParent(failed, err); round++ {
		if round == maxParentRetries {
			return s.opError(failed, errors.New("its parent keeps being deleted"))
		}
		before, planned := planParents(ops)
		parentErr := s.ensureAll(ctx, before)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		// If an earlier operation fails, report that, and not the failure to create a later operation's parent.
		failed, err = s.multi(planned)
		if lacksParent(failed, err) && parentErr != nil {
			return s.opError(failed, parentErr)
		}
	}
	return s.opError(failed, err)
}

func lacksParent(failed *cluster.Op, err error) bool {
	return failed != nil && creates(*failed) && errors.Is(err, cluster.ErrNotFound)
}

func creates(op cluster.Op) bool {
	return op.Action == cluster.ActionCreate || op.Action == cluster.ActionCreateEphemeral || op.Action == cluster.ActionCreateSequential
}

func (s *session) opError(failed *cluster.Op, err error) error {
	if failed == nil {
		return err
	}
	return backend.OpError(cluster.Op{Action: failed.Action, Path: strings.TrimPrefix(failed.Path, s.root)}, err)
}

// multi sends one transaction. It returns the operation that the server refused, if any.
func (s *session) multi(ops []cluster.Op) (*cluster.Op, error) {
	requests := make([]any, len(ops))
	size := 0
	for i, op := range ops {
		acl := s.access.list(op.Path)
		requests[i] = request(op, acl)
		size += 32 + len(op.Path) + len(op.Data)
		for _, grant := range acl {
			size += 12 + len(grant.Scheme) + len(grant.ID)
		}
	}
	if size > maxRequestBytes {
		return nil, fmt.Errorf("%w: with the installation's name, access lists and parents it takes %d bytes; split it", cluster.ErrTooLarge, size)
	}
	results, err := s.conn.Multi(requests...)
	if i := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil }); i >= 0 {
		return &ops[i], s.translate(err)
	}
	return nil, s.translate(err)
}

func request(op cluster.Op, acl []zk.ACL) any {
	create := &zk.CreateRequest{Path: op.Path, Data: op.Data, Acl: acl}
	switch op.Action {
	case cluster.ActionCheck:
		return &zk.CheckVersionRequest{Path: op.Path, Version: op.Version}
	case cluster.ActionUpdate:
		return &zk.SetDataRequest{Path: op.Path, Data: op.Data, Version: op.Version}
	case cluster.ActionDelete:
		return &zk.DeleteRequest{Path: op.Path, Version: op.Version}
	case cluster.ActionCreateEphemeral:
		create.Flags = zk.FlagEphemeral
	case cluster.ActionCreateSequential:
		create.Flags = zk.FlagEphemeralSequential
	}
	return create
}
