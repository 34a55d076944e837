package publish

import (
	"context"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// spreadTime is how long a data source of the services' own takes to give a list to all of them. A file is read every 3 s.
const spreadTime = 4 * time.Second

// foreign is what is known of lists that a machine has got from elsewhere, during one version.
type foreign struct {
	// since is when the list that is held now was first seen, or zero.
	since time.Time
	// yieldedDigest is that of a list that Muster has stopped overwriting.
	yieldedDigest string
	// overwritten is when Muster last overwrote such a list, or zero.
	overwritten time.Time
}

// decideForeign is for a write that would replace a list which is not empty, and not the version before. If the app's
// services keep getting that list from a data source of their own, a write would only begin a fight.
func decideForeign(want goal, held observation, known knowledge, repair decision, now time.Time) decision {
	drifted := repair.drift == rulebook.Repaired
	if drifted && known.foreign.since.IsZero() {
		known.foreign.since = now
	}
	switch {
	case known.foreign.yieldedDigest == held.digest:
		known.foreign.since, known.wasDown = time.Time{}, false
		return decision{known: known, state: Drift, difference: held.Difference, detail: "the app's machines get these rules from elsewhere, " +
			"so Muster has stopped overwriting them: bind their config with muster rules source, or remove their data source and republish"}
	case drifted && now.Sub(known.foreign.since) < spreadTime:
		return pending(known, "changed from outside: Muster overwrites that shortly, unless most machines get the same")
	case !want.askedFleet:
		return decision{known: known, action: askFleet, lost: drifted}
	}
	repair.known.foreign.since = time.Time{}
	if drifted {
		repair.known.foreign.overwritten = now
	}
	return repair
}

// remark tells of a data source that competes with Muster, or is "".
func (f foreign) remark() string {
	if f.overwritten.IsZero() {
		return ""
	}
	return fmt.Sprintf("at %s Muster overwrote rules that came from elsewhere. A data source of the service's own, such as a file, "+
		"competes with Muster: remove it, or bind it with muster rules source", f.overwritten.UTC().Format(time.RFC3339))
}

// yields reports whether Muster has stopped overwriting the list on any of the app's machines. For one that has just
// drifted, it also stops now if most machines hold it, or if the only machine was overwritten before.
func (r *reconciler) yields(ctx context.Context, holder rulebook.Holder, held observation, known knowledge, drifted bool) (bool, error) {
	holder.Name = rulebook.WholeApp
	mark, err := holder.ReadMark(ctx, r.session)
	if err != nil || mark.Drift == held.digest || !drifted {
		return mark.Drift == held.digest, err
	}
	observed, err := r.observe(ctx, holder.App, holder.Kind)
	if err != nil {
		return false, err
	}
	same, all := 0, len(observed.Failures)
	for _, list := range observed.Lists {
		if all += len(list.Machines); list.Digest == held.digest {
			same = len(list.Machines)
		}
	}
	if 2*same <= all || all == 1 && known.foreign.overwritten.IsZero() {
		return false, nil
	}
	return true, holder.RecordDrift(ctx, r.config.Audit, r.session, held.digest, held.Difference, rulebook.Yielded)
}

// observeOnce reads one kind from all of an app's machines. Reconcilers that ask at the same time share the reads.
func (p *Publisher) observeOnce(ctx context.Context, app string, kind rule.Kind) (Observed, error) {
	observed, err, _ := p.surveys.Do(string(kind)+" "+app, func() (any, error) { return p.fleet.Observe(ctx, app, []rule.Kind{kind}) })
	if err != nil {
		return Observed{}, err
	}
	return observed.([]Observed)[0], nil
}
