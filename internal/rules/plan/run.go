package plan

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/latest"
	"github.com/muster-metrics/muster/internal/util/wallclock"
)

const (
	retryTime = time.Second
	// longestWait bounds how long a change of the clock goes unnoticed.
	longestWait = 10 * time.Second
	// startTimeout keeps a plan that hangs from holding up the next.
	startTimeout = 20 * time.Second
	// canaryPatience is how long a part with a canary is tried again. Machines have no worker just after a restart.
	canaryPatience = time.Minute
)

// Run starts plans as their time comes, until ctx ends. Like the expiry of rules it runs on every node, so no node's
// death delays a start. Only one node's commit succeeds.
func (b Book) Run(ctx context.Context, log *zap.Logger) {
	type revision struct {
		name          string
		number, saved int64
	}
	running := map[revision]wallclock.Countdown{} // outlives a session, so that no countdown starts again
	ctx = access.WithCaller(ctx, access.System())
	cluster.Keep(ctx, b.Rules.Coordinator, log, func(ctx context.Context, session cluster.Session) error {
		var lastChecked time.Time
		return latest.Repeat(ctx, follower(session), func(ctx context.Context, plans []Plan) time.Duration {
			wait, before := longestWait, running
			running = map[revision]wallclock.Countdown{}
			for _, p := range plans {
				now, name := b.Rules.Clock.Now(), revision{p.Name, p.Revision, p.Saved.UnixMilli()}
				if !p.has(Scheduled, now.Wall) {
					continue
				}
				countdown, known := before[name]
				if !known {
					countdown = now.CountDown(p.Saved, p.At, time.Since(lastChecked) < wallclock.Tolerance)
				}
				running[name] = countdown
				left := countdown.Left(now)
				if left <= 0 {
					timed, cancel := context.WithTimeout(ctx, startTimeout)
					if _, err := b.start(timed, session, p); err != nil && ctx.Err() == nil {
						log.Warn("cannot start a plan; trying on", zap.String("plan", p.Name), zap.Error(err))
					}
					cancel()
					left = retryTime
				}
				wait = min(wait, left)
			}
			lastChecked = time.Now()
			return wait
		})
	})
}

func follower(session cluster.Session) func(context.Context, func([]Plan)) error {
	return func(ctx context.Context, set func([]Plan)) error {
		for entries := range session.Watch(ctx, Dir) {
			var entry *cluster.Entry
			if at := slices.IndexFunc(entries, func(e cluster.Entry) bool { return Dir+"/"+e.Name == Key }); at >= 0 {
				entry = &entries[at]
			}
			c, err := decode(entry)
			if err != nil {
				return err
			}
			set(c.Plans)
		}
		return cluster.ErrWatchEnded
	}
}

func (p Plan) request(part Part) rulebook.Request {
	return rulebook.Request{
		App: part.App, Kind: part.Kind, IfVersion: rulebook.AnyVersion, Author: p.Author, Reason: p.Reason, Plan: p.Name, Shared: p.Shared,
		Unvetted: p.CanaryPercent == 0,
	}
}

func (b Book) prepare(ctx context.Context, session cluster.Session, p Plan, part Part, r rulebook.Request) (prepared rulebook.Prepared, made []rule.Change, err error) {
	guard := rulebook.Guard{Existing: p.Expiry, Percent: p.CanaryPercent, Judge: time.Duration(p.JudgeSeconds) * time.Second}
	if guard.Percent != 0 {
		if guard.Machines, err = b.Candidates(ctx, part.App, part.Kind); err != nil {
			return prepared, nil, err
		}
	}
	prepared, made, err = b.Rules.PreparePatch(ctx, session, r, part.Patch, guard, p.Until)
	if size(prepared.Ops) > roomForVersions {
		err = refuse("the list is too long to be changed by a plan: change it by itself")
	}
	return prepared, made, err
}

func size(ops []cluster.Op) (bytes int) {
	for _, op := range ops {
		bytes += op.Size()
	}
	return bytes
}

// Preview returns what a part would do if it started now.
func (b Book) Preview(ctx context.Context, p Plan, part Part) (rulebook.Outcome, error) {
	session, err := b.Rules.Coordinator.Session(ctx)
	if err != nil {
		return rulebook.Outcome{}, err
	}
	r := p.request(part)
	r.Unvetted = true // that needs an editor
	prepared, _, err := b.prepare(ctx, session, p, part, r)
	return prepared.Outcome, err
}

// start starts the parts that are still scheduled, unless the plan has been saved again.
func (b Book) start(ctx context.Context, session cluster.Session, due Plan) (Plan, error) {
	now, lastChance := b.Now(), due.Until.Add(-time.Second)
	if due.Until.IsZero() {
		lastChance = due.At.Add(grace)
	}
	missed := now.After(lastChance) && now.Sub(due.At) > retryTime
	waits := func(p Plan, part Part) bool { return p.is(due) && part.State == Scheduled }
	return b.advance(ctx, session, due.Name, waits, func(p Plan, part *Part) (prepared rulebook.Prepared, err error) {
		if part.Time = now; !missed {
			prepared, part.Made, err = b.prepare(ctx, session, p, *part, p.request(*part))
		}
		switch {
		case missed:
			part.State, part.Cause = Missed, "its time had passed before any node could start it"
		case err == nil:
			part.State, part.Version = Started, prepared.Number
			return prepared, nil
		case !rulebook.Refused(err), p.CanaryPercent != 0 && now.Sub(p.At) < canaryPatience && now.Add(2*retryTime).Before(lastChance):
			return prepared, err
		default:
			part.State, part.Cause, part.Made = Failed, err.Error(), nil
		}
		op, err := record(audit.System, "rules.plan_"+string(part.State), p, nil, *part)
		prepared = rulebook.Prepared{Ops: []cluster.Op{op}}
		if err == nil && b.Rules.Announce != nil {
			op, err = b.Rules.Announce(ctx, session, rulebook.Event{App: part.App, Kind: part.Kind, Time: now, Missed: missed, Plan: p.Name, Cause: part.Cause})
			prepared.Ops = append(prepared.Ops, op)
		}
		return prepared, err
	})
}

// Undo cancels the parts that have not started, and takes back those that are in force. With a dry run it only
// returns what that would do to each part. The caller must be an editor of each app.
func (b Book) Undo(ctx context.Context, name, reason string, confirm Confirmation) (Saved, error) {
	seen, err := b.Get(ctx, name)
	if err = cmp.Or(err, seen.mayEdit(ctx), rulebook.CheckReason(reason)); err != nil {
		return Saved{}, err
	}
	now, actor := b.Now(), audit.Actor(ctx)
	undoable := func(p Plan, part Part) bool {
		return p.is(seen) && (part.State == Scheduled || p.StateOf(part, now) == Started)
	}
	changed := conflict("the plan %q was changed after you read it: look at it, and try again", name)
	switch {
	case confirm.IfRevision != nil && *confirm.IfRevision != seen.Revision:
		return Saved{}, changed
	case !slices.ContainsFunc(seen.Parts, func(part Part) bool { return undoable(seen, part) }):
		if seen.has(Cancelled, now) || seen.has(Undone, now) {
			return Saved{Plan: seen, Repeated: true}, nil
		}
		return Saved{}, conflict("the plan %q is %s, so there is nothing to undo", name, seen.State(now))
	}
	session, err := b.Rules.Coordinator.Session(ctx)
	if err != nil {
		return Saved{}, err
	}
	saved := Saved{Plan: seen, Previews: make([]rulebook.Outcome, len(seen.Parts))}
	undo := func(p Plan, part *Part) (prepared rulebook.Prepared, err error) {
		started, left := part.State == Started, 0
		if part.State, part.Time, p.Reason = Cancelled, now, reason; started {
			r := p.request(*part)
			r.Author, r.Reason, r.Unvetted, part.State = actor, cmp.Or(reason, "the plan was undone"), true, Undone
			if prepared, left, err = b.Rules.PrepareUndo(ctx, session, r, part.Made); rulebook.Refused(err) {
				part.Cause = err.Error()
			} else if err != nil {
				return prepared, err
			}
		}
		if left > 0 {
			part.Cause = fmt.Sprintf("%d of its rules were changed after it started, and are left as they are", left)
		}
		saved.Previews[slices.IndexFunc(seen.Parts, part.sameList)] = prepared.Outcome
		op, err := record(actor, "rules.plan_"+string(part.State), p, nil, *part)
		prepared.Ops = append(prepared.Ops, op)
		return prepared, err
	}
	if confirm.DryRun {
		saved.Parts = slices.Clone(seen.Parts)
		return saved, saved.eachPart(func(_ int, part *Part) (err error) {
			if undoable(seen, *part) {
				_, err = undo(seen, part)
			}
			return err
		})
	}
	if saved.Plan, err = b.advance(ctx, session, name, undoable, undo); err == nil && !saved.is(seen) {
		return Saved{}, changed
	}
	return saved, err
}

// is reports whether two plans of one name come from the same save.
func (p Plan) is(other Plan) bool { return p.Revision == other.Revision && p.Saved.Equal(other.Saved) }

func (part Part) sameList(other Part) bool { return part.App == other.App && part.Kind == other.Kind }

// advance takes a step in each part that waits for it, and returns the plan. It commits as many parts together as fit,
// so that they come into force at once. A part whose step fails does not hold up the others.
func (b Book) advance(ctx context.Context, session cluster.Session, name string, waits func(Plan, Part) bool, step func(Plan, *Part) (rulebook.Prepared, error)) (Plan, error) {
	for {
		c, err := read(ctx, session)
		p := c.find(name)
		if err != nil || p == nil {
			return Plan{}, cmp.Or(err, ErrNoPlan)
		}
		// A commit can write an app's key only once, and API groups must come before the rules that name them.
		var round []int
		for _, kind := range rule.Kinds() {
			for i, part := range p.Parts {
				if part.Kind == kind && waits(*p, part) && !slices.ContainsFunc(round, func(at int) bool { return p.Parts[at].App == part.App }) {
					round = append(round, i)
				}
			}
		}
		parts, prepared := make([]Part, len(round)), make([]rulebook.Prepared, len(round))
		errs := relay.Each(round, func(i int) (err error) {
			parts[i] = p.Parts[round[i]]
			prepared[i], err = step(*p, &parts[i])
			return err
		})
		var ops []cluster.Op
		var taken []rulebook.Prepared
		for i, at := range round {
			if errs[i] == nil && (len(taken) == 0 || size(ops)+size(prepared[i].Ops) <= roomForVersions) {
				p.Parts[at], ops, taken = parts[i], append(ops, prepared[i].Ops...), append(taken, prepared[i])
			}
		}
		if len(taken) == 0 {
			return *p, cmp.Or(errs...)
		}
		write, err := c.write()
		if err == nil {
			err = session.Commit(ctx, append(ops, write)...)
		}
		if err == nil {
			relay.Each(taken, func(i int) error { taken[i].Prune(ctx, session); return nil })
		} else if !cluster.IsConflict(err) || ctx.Err() != nil {
			return Plan{}, err
		}
	}
}
