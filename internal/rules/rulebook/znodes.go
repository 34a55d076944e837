package rulebook

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

const (
	writerElection = "/rule-writer"
	maxZnodeBytes  = cluster.MaxCommitBytes - 4<<10
	// znodeInterval is how soon a change from outside is noticed.
	znodeInterval = 5 * time.Second
	znodeTimeout  = 3 * time.Second
)

// A Writer keeps the znodes from which services read rules equal to the wanted ones.
// One elected node does that. It is safe for concurrent use.
type Writer struct {
	Coordinator cluster.Coordinator
	// Open connects to the services' ZooKeeper, below a top-level znode. Others must
	// be able to read what it creates.
	Open func(root string) (cluster.Coordinator, error)
	Node string
	Log  *zap.Logger

	mu       sync.Mutex
	problems map[string]string // by path
}

// Problem says why a znode is not as wanted, if this node writes them.
func (w *Writer) Problem(path string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.problems[path]
}

func (w *Writer) setProblems(problems map[string]string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.problems = problems
}

// Run returns when ctx ends.
func (w *Writer) Run(ctx context.Context) {
	election := cluster.NewElection(writerElection, w.Node)
	cluster.Keep(ctx, w.Coordinator, w.Log, func(ctx context.Context, session cluster.Session) error {
		return election.Lead(ctx, session, func(ctx context.Context, session cluster.Session) error {
			t := term{session: session, open: w.Open, roots: map[string]cluster.Coordinator{}, settled: map[string]settled{}}
			defer t.close()
			defer w.setProblems(nil)
			return FollowAndRepeat(ctx, session, func(ctx context.Context, apps []App) time.Duration {
				w.setProblems(t.round(ctx, apps))
				return znodeInterval
			})
		})
	})
}

// A term is one stretch of being the writer.
type term struct {
	session cluster.Session
	open    func(root string) (cluster.Coordinator, error)
	roots   map[string]cluster.Coordinator
	settled map[string]settled
}

// settled is a znode that needs no look until it or the wanted version changes.
type settled struct {
	wanted  int64
	held    int32
	created time.Time
}

func (t *term) close() {
	for _, c := range t.roots {
		_ = c.Close() // it has no ephemeral key
	}
}

func (t *term) round(ctx context.Context, apps []App) map[string]string {
	problems := map[string]string{}
	var unreachable error
	for _, app := range apps {
		for kind, path := range app.Znodes {
			if !app.Kinds[kind].Adopted {
				continue
			}
			err := unreachable
			if err == nil {
				attempt, cancel := context.WithTimeout(ctx, znodeTimeout)
				if err = t.write(attempt, app, kind, path); attempt.Err() != nil {
					unreachable = err
				}
				cancel()
			}
			if err != nil {
				problems[path] = err.Error()
			}
		}
	}
	return problems
}

func (t *term) connect(ctx context.Context, path string) (_ cluster.Session, key string, err error) {
	root, key, _ := strings.Cut(path[1:], "/")
	if t.roots[root] == nil {
		c, err := t.open(root)
		if err != nil {
			return nil, "", err
		}
		t.roots[root] = c
	}
	session, err := t.roots[root].Session(ctx)
	return session, "/" + key, err
}

var errLeft = errors.New("the znode was changed from outside, and the app is set to leave that: republish to overwrite it")

func (t *term) write(ctx context.Context, app App, kind rule.Kind, path string) error {
	theirs, key, err := t.connect(ctx, path)
	if err != nil {
		return fmt.Errorf("reach the services' ZooKeeper: %w", err)
	}
	entry, err := theirs.Get(ctx, key)
	missing, holder := errors.Is(err, cluster.ErrNotFound), Holder{app.Name, kind, app.Kinds[kind].Version, path}
	if err != nil && !missing {
		return fmt.Errorf("read the znode: %w", err)
	}
	state := settled{holder.Version, entry.Version, entry.Created}
	if !missing && t.settled[path] == state {
		return nil
	}
	// The wanted version is read after the znode, whose version then fences the write.
	if app, err = ReadApp(ctx, t.session, app.Name); err != nil || app.Kinds[kind].Version != holder.Version || app.Znodes[kind] != path {
		return err
	}
	version, versionErr := ReadVersion(ctx, t.session, app.Name, kind, holder.Version)
	mark, err := holder.ReadMark(ctx, t.session)
	if err = errors.Join(versionErr, err); err != nil {
		return err
	}
	held, unreadable := rule.ReadReply(kind, entry.Data)
	difference, wanted, delivered := rule.Compare(kind, version.Rules, held), rule.Encode(version.Rules), !mark.Time.IsZero()
	switch {
	case string(entry.Data) == wanted, unreadable == nil && difference.None() && (delivered || version.Action == Adopt):
		t.settled[path] = state
	case delivered:
		outcome := map[DriftPolicy]string{Repair: PutRight, Leave: Left}[app.Drift]
		if err = holder.RecordDrift(ctx, t.session, rule.Digest(kind, held), difference, outcome); err == nil && outcome == Left {
			err = errLeft
		}
		if err != nil {
			return err
		}
		fallthrough
	default:
		op := cluster.Update(key, []byte(wanted), entry.Version)
		if missing {
			op = cluster.Create(key, []byte(wanted))
		}
		if err := theirs.Commit(ctx, op); err != nil {
			return fmt.Errorf("write the znode: %w", err)
		}
	}
	if delivered {
		return nil
	}
	return holder.mark(ctx, t.session, mark, Mark{})
}
