package safecopy

import (
	"context"
	"fmt"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/access"
)

// resolve acts on the findings. It reports whether copyLoaded still holds, and whether no unit needs another look at once.
func (g *guard) resolve(ctx context.Context, findings []finding, copyLoaded bool) (_, resolved bool, err error) {
	var accounts accountLog // read only while the coordinator is suspected of loss
	if g.checked {
		g.explainVanished(ctx, findings)
		if at := slices.IndexFunc(findings, finding.isLost); at >= 0 {
			copyLoaded, err = false, g.suspendEverywhere(ctx, findings[at].Unit)
		}
	} else if copyLoaded && slices.ContainsFunc(findings, func(f finding) bool { return f.Unit.isAccount() }) {
		timed, cancel := context.WithTimeout(ctx, storeTimeout)
		defer cancel()
		if accounts, err = readAccountLog(timed, g.audit.List); err != nil {
			err = fmt.Errorf("look for removed users and tokens: %w", err)
		}
	}
	if err != nil {
		return false, false, err
	}
	oldestUser, outcomes := g.oldestUser(), make([]outcome, len(findings))
	err = each(len(findings), func(i int) (err error) {
		outcomes[i], err = g.act(ctx, findings[i], copyLoaded, accounts, oldestUser)
		if cluster.IsConflict(err) {
			outcomes[i], err = again, nil
		}
		return err
	})
	g.update(func() {
		for i, f := range findings {
			switch outcomes[i] {
			case again:
				g.due[f.Unit] = true
			case later:
				g.postponed[f.Unit] = true
			case done:
			}
		}
	})
	return copyLoaded, !slices.Contains(outcomes, again), err
}

// explainVanished turns the findings of accounts that were removed without a stamp into plain changes.
func (g *guard) explainVanished(ctx context.Context, findings []finding) {
	ctx, cancel := context.WithTimeout(ctx, storeWait)
	defer cancel()
	for _, list := range [...]lister{g.audit.Waiting, g.audit.List} {
		if !slices.ContainsFunc(findings, func(f finding) bool { return f.verdict == vanished && f.Unit.isAccount() }) {
			return
		}
		accounts, _ := readAccountLog(ctx, list) // what stays unexplained counts as lost
		for i, f := range findings {
			if accounts.explains(f) {
				findings[i].verdict = changed
			}
		}
	}
}

func (g *guard) oldestUser() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	oldest := int64(math.MaxInt64)
	for u, r := range g.known {
		if !g.checked && u.in(access.UsersDir) && r.Digest != "" {
			oldest = min(oldest, r.account().created)
		}
	}
	return oldest
}

// An outcome says when a unit must be examined again.
type outcome int

const (
	done outcome = iota
	again
	later
)

// act resolves one finding. It stamps nothing before the copy is loaded, since a new stamp would outrank the
// state that the store holds.
func (g *guard) act(ctx context.Context, f finding, copyLoaded bool, accounts accountLog, oldestUser int64) (outcome, error) {
	isAccount, removed := f.Unit.isAccount(), record{Unit: f.Unit, stamp: f.nextStamp(nil)}
	switch {
	case f.verdict == current && (!isAccount || !accounts.forbids(f, oldestUser)):
		g.remember(f.record)
		if isAccount && !g.checked && !copyLoaded {
			return later, nil
		}
		return done, nil
	case f.isLost() && f.known.Serial != 0 && (!isAccount || f.known.Digest == ""):
		return again, f.restore(ctx, g.session, f.known)
	case !copyLoaded:
		return later, nil
	case f.Content.damaged() && !f.isLost():
		g.log.Error("cannot copy an app's rules, since a wanted version is missing", zap.String("key", string(f.Unit)))
		return done, nil
	case isAccount && !f.isLost() && accounts.forbids(f, oldestUser):
		return again, f.restore(ctx, g.session, removed)
	case !f.isLost(), f.known.Serial == 0, accounts.explains(f):
		accepted, err := f.accept(ctx, g.session)
		if err == nil {
			g.remember(accepted)
		}
		return done, err
	case accounts[f.known.account()].gone():
		return again, f.restore(ctx, g.session, removed)
	}
	return again, f.restore(ctx, g.session, f.known)
}
