package publish

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

const (
	writerElection = "/rule-writer"
	// sourceInterval bounds how long a document that was changed from outside goes unnoticed.
	sourceInterval = 5 * time.Second
	sourceTimeout  = 3 * time.Second
)

// A SourceWriter keeps the documents in data sources equal to the wanted rules. Every node
// runs one, and one of them is elected to write. It is safe for concurrent use.
type SourceWriter struct {
	Coordinator cluster.Coordinator
	Sources     datasource.Sources
	Audit       audit.Log
	Node        string
	Log         *zap.Logger

	problems atomic.Pointer[map[string]string] // by location
}

// Problem says why the document at a location is not as wanted. Only the elected node knows.
func (w *SourceWriter) Problem(location string) string {
	if problems := w.problems.Load(); problems != nil {
		return (*problems)[location]
	}
	return ""
}

// Run returns when ctx ends.
func (w *SourceWriter) Run(ctx context.Context) {
	election := cluster.NewElection(writerElection, w.Node)
	cluster.Keep(ctx, w.Coordinator, w.Log, func(ctx context.Context, session cluster.Session) error {
		return election.Lead(ctx, session, func(ctx context.Context, session cluster.Session) error {
			for _, source := range w.Sources {
				defer source.Disconnect()
			}
			defer w.problems.Store(nil)
			t := writerTerm{session: session, sources: w.Sources, audit: w.Audit, verified: map[string]verifiedDocument{}}
			return rulebook.FollowAndRepeat(ctx, session, func(ctx context.Context, apps []rulebook.App) time.Duration {
				w.problems.Store(new(t.checkAll(ctx, apps)))
				return sourceInterval
			})
		})
	})
}

// A writerTerm is the writer's state while it stays elected.
type writerTerm struct {
	session  cluster.Session
	sources  datasource.Sources
	audit    audit.Log
	verified map[string]verifiedDocument // by location
}

// A verifiedDocument is not compared again until its content or the wanted version changes.
type verifiedDocument struct {
	version int64
	content [sha256.Size]byte
}

// checkAll returns the problems by location. After one time-out it skips the rest of that source.
func (t *writerTerm) checkAll(ctx context.Context, apps []rulebook.App) map[string]string {
	problems, timedOut := map[string]string{}, map[datasource.Source]error{}
	for _, app := range apps {
		for kind, head := range app.Kinds {
			location := app.Znodes[kind]
			if location == "" || !head.Adopted {
				continue
			}
			source, err := t.sources.For(location)
			if err == nil {
				err = timedOut[source]
			}
			if err == nil {
				attempt, cancel := context.WithTimeout(ctx, sourceTimeout)
				err = t.check(attempt, source, rulebook.Holder{App: app.Name, Kind: kind, Version: head.Version, Name: location})
				if attempt.Err() != nil {
					timedOut[source] = err
				}
				cancel()
			}
			if err != nil {
				problems[location] = err.Error()
			}
		}
	}
	return problems
}

// check reads one document, and does the I/O that decide asks for.
func (t *writerTerm) check(ctx context.Context, source datasource.Source, holder rulebook.Holder) error {
	kind, location := holder.Kind, holder.Name
	document, err := source.Read(ctx, location)
	seen := verifiedDocument{holder.Version, sha256.Sum256(document.Content)}
	if err != nil || document.Revision != "" && t.verified[location] == seen {
		return err
	}
	// The wanted version is confirmed after the read, so the document's revision keeps a stale write out.
	app, err := rulebook.ReadApp(ctx, t.session, holder.App)
	if err != nil || app.Kinds[kind].Version != holder.Version || app.Location(kind) != location {
		return err
	}
	version, versionErr := rulebook.ReadVersion(ctx, t.session, holder.App, kind, holder.Version)
	mark, err := holder.ReadMark(ctx, t.session)
	if err = errors.Join(versionErr, err); err != nil {
		return err
	}

	encoded := rule.Encode(version.Rules)
	known := knowledge{isDocument: true, delivered: !mark.Time.IsZero()}
	var held observation
	if string(document.Content) != encoded {
		rules, err := rule.ReadReply(kind, document.Content)
		held.comparison = compare(kind, version.Rules, rules)
		if err != nil {
			held.err = rule.ErrNotRules
		}
		known.needsPush = !known.delivered && version.Action != rulebook.Adopt
	}
	d := decide(goal{Stamp: version.Stamp, policy: app.Drift}, held, known, time.Now())
	if d.drift != "" {
		if err := holder.RecordDrift(ctx, t.audit, t.session, held.digest, held.Difference, d.drift); err != nil {
			return err
		}
	}
	switch {
	case d.action == write:
		err = source.Write(ctx, location, []byte(encoded), document.Revision)
	case d.state == Verified:
		t.verified[location] = seen
	default:
		err = fmt.Errorf("the %s was %s", source.Info().Noun, d.detail)
	}
	if err != nil || known.delivered {
		return err
	}
	return holder.MarkDelivered(ctx, t.session)
}
