// Package znode is the data source of services that use sentinel-datasource-zookeeper.
// A location is the absolute path of a znode.
package znode

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/datasource"
)

// validPath matches two or more segments of printable ASCII.
var validPath = regexp.MustCompile(`^/[\w.~-]+(/[ -.0-~]+)+$`)

const maxPathBytes = 1024

// A Source implements datasource.Source.
type Source struct {
	ownRoot     string
	open        func(root string) (cluster.Coordinator, error)
	connections map[string]cluster.Coordinator // by top-level znode
}

// New returns a source that refuses paths below ownRoot, the installation's own top-level znode.
// Open connects to the services' ZooKeeper, below a top-level znode. What it creates must be readable by all.
// It must not wait for the connection, and fails if the node knows no ZooKeeper.
func New(ownRoot string, open func(root string) (cluster.Coordinator, error)) *Source {
	return &Source{ownRoot: ownRoot, open: open, connections: map[string]cluster.Coordinator{}}
}

// Info implements datasource.Source. The size limit leaves room in a commit for the path.
func (*Source) Info() datasource.Info {
	return datasource.Info{Noun: "znode", Server: "ZooKeeper", MaxBytes: cluster.MaxCommitBytes - 4<<10}
}

// Check implements datasource.Source.
func (s *Source) Check(path string) error {
	switch {
	case len(path) > maxPathBytes || !validPath.MatchString(path) || strings.Contains(path+"/", "/./") || strings.Contains(path+"/", "/../"):
		return fmt.Errorf("%.200q is not the path of a znode, in ASCII and two or more deep, such as /sentinel_rule_config/shop", path)
	case strings.HasPrefix(path, "/"+s.ownRoot+"/") || strings.HasPrefix(path, "/zookeeper/"):
		return fmt.Errorf("%.200q is among Muster's or ZooKeeper's own znodes", path)
	case s.open == nil:
		return errors.New("the node knows no ZooKeeper")
	}
	root, _ := split(path)
	c, err := s.open(root)
	if err != nil {
		return fmt.Errorf("cannot use a znode: %w", err)
	}
	return c.Close()
}

// Read implements datasource.Source.
func (s *Source) Read(ctx context.Context, path string) (datasource.Document, error) {
	session, key, err := s.connect(ctx, path)
	if err != nil {
		return datasource.Document{}, fmt.Errorf("reach the services' ZooKeeper: %w", err)
	}
	entry, err := session.Get(ctx, key)
	switch {
	case errors.Is(err, cluster.ErrNotFound):
		return datasource.Document{}, nil
	case err != nil:
		return datasource.Document{}, fmt.Errorf("read the znode: %w", err)
	}
	return datasource.Document{Content: entry.Data, Revision: strconv.Itoa(int(entry.Version))}, nil
}

// Write implements datasource.Source.
func (s *Source) Write(ctx context.Context, path string, content []byte, revision string) error {
	session, key, err := s.connect(ctx, path)
	if err != nil {
		return fmt.Errorf("reach the services' ZooKeeper: %w", err)
	}
	op := cluster.Create(key, content)
	if version, err := strconv.ParseInt(revision, 10, 32); err == nil {
		op = cluster.Update(key, content, int32(version))
	}
	if err := session.Commit(ctx, op); err != nil {
		return fmt.Errorf("write the znode: %w", err)
	}
	return nil
}

// Disconnect implements datasource.Source.
func (s *Source) Disconnect() {
	for _, c := range s.connections {
		_ = c.Close() // it holds no ephemeral key, so a failure leaves nothing behind
	}
	clear(s.connections)
}

// connect returns a session below the path's top-level znode, and the rest of the path.
func (s *Source) connect(ctx context.Context, path string) (_ cluster.Session, key string, err error) {
	root, key := split(path)
	if s.connections[root] == nil {
		c, err := s.open(root)
		if err != nil {
			return nil, "", err
		}
		s.connections[root] = c
	}
	session, err := s.connections[root].Session(ctx)
	return session, key, err
}

// split returns the name of a path's top-level znode, and the path below that.
func split(path string) (root, key string) {
	root, key, _ = strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return root, "/" + key
}
