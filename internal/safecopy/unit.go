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
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

const (
	jobsDir = "/jobs"
	jobKey  = "config"
)

// A unit is what is copied and put back as a whole: a user, a token, a job's settings, an
// app's wanted rules, or the logins. It is named by its topmost key. Of the logins only a
// digest is copied: if the coordinator has missed a change of them, all logins end.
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

// damaged reports a key that should be there and is not.
func (c content) damaged() bool {
	for _, data := range c {
		if len(data) == 0 {
			return true
		}
	}
	return false
}

// A slot is a key as it was read, which may be missing.
type slot struct {
	cluster.Entry
	path   string
	exists bool
}

func readSlot(ctx context.Context, session cluster.Session, key string) (slot, error) {
	entry, err := session.Get(ctx, key)
	if errors.Is(err, cluster.ErrNotFound) {
		return slot{path: key}, nil
	}
	return slot{entry, key, true}, err
}

// set returns the operation that writes the key, unless it has changed since it was read.
func (s slot) set(data []byte) cluster.Op {
	if s.exists {
		return cluster.Update(s.path, data, s.Version)
	}
	return cluster.Create(s.path, data)
}

// read takes an empty key for none, since creating a key makes its missing parents empty.
func (u unit) read(ctx context.Context, session cluster.Session) (top slot, c content, err error) {
	if u == access.LoginsDir {
		names, err := session.List(ctx, access.LoginsDir)
		return top, content{access.LoginsDir: []byte(digest([]byte(strings.Join(names, "/"))))}, err
	}
	if top, err = readSlot(ctx, session, string(u)); err != nil || len(top.Data) == 0 {
		return top, nil, err
	}
	if u.in(rulebook.Dir) {
		c, err = rulebook.CurrentKeys(ctx, session, top.Entry)
		return top, c, err
	}
	return top, content{string(u): top.Data}, nil
}

// A stamp names one state of a unit. Of two states, that with the higher serial is the later.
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
