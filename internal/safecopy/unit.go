package safecopy

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"path"
	"strings"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

const (
	jobsDir = "/jobs"
	jobKey  = "config"
)

// A unit is what is copied and restored as a whole: a user, a token, a job's settings, an app's wanted rules,
// all alerts, all plans, or all logins. Its name is its topmost key. For the logins only a digest is copied: if the coordinator has
// lost a change of them, all logins end.
type unit string

// unitOf returns the unit that a key is part of, or "".
func unitOf(key string) unit {
	for _, dir := range [...]string{rulebook.Dir, access.UsersDir, access.TokensDir} {
		if rest, inside := strings.CutPrefix(key, dir+"/"); inside {
			name, _, _ := strings.Cut(rest, "/")
			return unit(dir + "/" + name)
		}
	}
	switch dir := path.Dir(key); {
	case key == alertbook.Key, key == plan.Key:
		return unit(key)
	case dir == access.LoginsDir:
		return access.LoginsDir
	case path.Dir(dir) == jobsDir && path.Base(key) == jobKey:
		return unit(key)
	}
	return ""
}

func (u unit) in(dir string) bool { return path.Dir(string(u)) == dir }

func (u unit) isAccount() bool { return u.in(access.UsersDir) || u.in(access.TokensDir) }

func (u unit) stampKey() string { return stampsDir + "/" + cluster.Escape(string(u)) }

// A content is a unit's keys by path. It is empty if the unit does not exist, and is never modified.
type content map[string][]byte

func (c content) digest() string {
	if len(c) == 0 {
		return ""
	}
	text, _ := json.Marshal(c) // it cannot fail, and sorts the paths
	return digest(text)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

// damaged reports whether one of the unit's keys is missing.
func (c content) damaged() bool {
	for _, data := range c {
		if len(data) == 0 {
			return true
		}
	}
	return false
}

// A keyState is a key as it was read. The key may not exist.
type keyState struct {
	cluster.Entry
	path   string
	exists bool
}

func readKey(ctx context.Context, session cluster.Session, key string) (keyState, error) {
	entry, err := session.Get(ctx, key)
	if errors.Is(err, cluster.ErrNotFound) {
		return keyState{path: key}, nil
	}
	return keyState{entry, key, true}, err
}

// set returns the operation that writes the key, unless it has changed since it was read.
func (s keyState) set(data []byte) cluster.Op {
	if s.exists {
		return cluster.Update(s.path, data, s.Version)
	}
	return cluster.Create(s.path, data)
}

// read returns a unit's keys. An empty key counts as missing, since creating a key creates its missing parents empty.
func (u unit) read(ctx context.Context, session cluster.Session) (top keyState, c content, err error) {
	if u == access.LoginsDir {
		names, err := session.List(ctx, access.LoginsDir)
		return top, content{access.LoginsDir: []byte(digest([]byte(strings.Join(names, "/"))))}, err
	}
	if top, err = readKey(ctx, session, string(u)); err != nil || len(top.Data) == 0 {
		return top, nil, err
	}
	if u.in(rulebook.Dir) {
		c, err = rulebook.CurrentKeys(ctx, session, top.Entry)
		return top, c, err
	}
	return top, content{string(u): top.Data}, nil
}

// A stamp identifies one state of a unit. The state with the higher serial is the later one.
type stamp struct {
	Serial int64 `json:"serial"`
	// Digest is empty for a unit that was deleted.
	Digest string `json:"digest,omitempty"`
}

func (s stamp) encode() []byte {
	data, _ := json.Marshal(s) // it cannot fail
	return data
}

// A record is one state of a unit, as nodes and the store keep it.
type record struct {
	Unit unit `json:"unit"`
	stamp
	Content content `json:"keys,omitempty"`
}

func (r record) top() []byte { return r.Content[string(r.Unit)] }
