package zookeeper

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/internal/backend"
)

// ZooKeeper accepts any password as an identity, so a wrong one is noticed only when a request fails with this error.
var errPermission = fmt.Errorf("%w by ZooKeeper: check the digest credentials (user:password) and the key's access list", fs.ErrPermission)

// An access holds the identities to log in with, and the access lists for new keys.
type access struct {
	identities []string
	openDirs   []string // with the root in front

	private, openDir, item []zk.ACL
}

func newAccess(cfg Config) (access, error) {
	if cfg.Digest == "" {
		if cfg.ServiceDigest != "" {
			return access{}, errors.New("a digest for services protects nothing without one for Muster: set both")
		}
		return access{private: zk.WorldACL(zk.PermAll)}, nil
	}
	owner, err := grantTo(cfg.Digest)
	if err != nil {
		return access{}, fmt.Errorf("digest: %w", err)
	}
	a := access{identities: []string{cfg.Digest}, private: owner(zk.PermAll)}
	if cfg.Readable {
		a.private = append(a.private, zk.WorldACL(zk.PermRead)...)
	}
	services := zk.WorldACL
	if cfg.ServiceDigest != "" {
		if services, err = grantTo(cfg.ServiceDigest); err != nil {
			return access{}, fmt.Errorf("digest for services: %w", err)
		}
		// Services close their keys to all but themselves, so we log in as them too.
		a.identities = append(a.identities, cfg.ServiceDigest)
	}
	a.openDir = slices.Concat(a.private, services(zk.PermCreate|zk.PermRead|zk.PermDelete))
	a.item = slices.Concat(a.private, services(zk.PermRead))
	for _, dir := range cfg.OpenDirs {
		if err := backend.CheckKey(dir); err != nil {
			return access{}, fmt.Errorf("open directory: %w", err)
		}
		a.openDirs = append(a.openDirs, "/"+cfg.Root+dir)
	}
	return a, nil
}

func grantTo(digest string) (func(perms int32) []zk.ACL, error) {
	user, password, _ := strings.Cut(digest, ":")
	if user == "" || password == "" {
		return nil, errors.New("give it as user:password")
	}
	return func(perms int32) []zk.ACL { return zk.DigestACL(perms, user, password) }, nil
}

// list returns the access list for a key, given with the root in front.
func (a access) list(path string) []zk.ACL {
	switch dir, _ := backend.Split(path); {
	case slices.Contains(a.openDirs, path):
		return a.openDir
	case slices.Contains(a.openDirs, dir):
		return a.item
	}
	return a.private
}

// openDirs creates the directories that are open to services. If a service has created them or their parents first, it
// resets their access lists.
func (s *session) openDirs() error {
	for _, dir := range s.access.openDirs {
		for _, path := range append(slices.Collect(backend.Parents(dir)), dir) {
			if err := s.ensureWithACL(path); err != nil {
				return fmt.Errorf("set up %s: %w", path, err)
			}
		}
	}
	return nil
}

func (s *session) ensureWithACL(path string) error {
	if err := s.ensure(path); err != nil {
		return err
	}
	want := s.access.list(path)
	got, _, err := s.conn.GetACL(path)
	if err == nil && !slices.Equal(got, want) {
		_, err = s.conn.SetACL(path, want, cluster.AnyVersion)
	}
	return s.translate(err)
}
