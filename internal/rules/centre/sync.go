package centre

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// readLag is how long a centre's nodes may still answer with the content that a write has replaced.
const readLag = 2 * time.Second

// errAgain asks for another look soon, and is no problem.
var errAgain = errors.New("look again")

// note takes the revision of a read or a write. It returns false for what may be a read that lags.
func (d *document) note(revision string, writer listName) bool {
	switch {
	case d.wasRead && revision == d.revision:
		return true
	case d.wasRead && writer == (listName{}) && revision == d.replaced && time.Since(d.changedAt) < readLag:
		return false
	case d.wasRead:
		d.replaced, d.changedAt = d.revision, time.Now()
		d.makeDue(d.changedAt)
	}
	d.revision, d.wasRead, d.writer = revision, true, writer
	return true
}

// A backlog is a list's versions from the last that its centre is known to have held, to the latest.
type backlog []rulebook.Version

func (b backlog) latest() rulebook.Version { return b[len(b)-1] }

func (f *follower) readBacklog(ctx context.Context, app rulebook.App, kind rule.Kind) (backlog, error) {
	head := app.Kinds[kind]
	base, err := f.Book.Version(ctx, app.Name, kind, head.Delivery.Version)
	var versions backlog
	if err == nil {
		versions = append(versions, base)
	} else if !errors.Is(err, rulebook.ErrNoVersion) { // without its base, whatever the config holds counts as an edit
		return nil, err
	}
	for number := max(head.Delivery.Version, head.Version-rulebook.KeptVersions) + 1; number <= head.Version; number++ {
		version, err := rulebook.ReadVersion(ctx, f.session, app.Name, kind, number)
		if err == nil {
			versions = append(versions, version)
		} else if !rulebook.Damaged(err) || number == head.Version {
			return nil, err
		}
	}
	if len(versions) == 0 {
		return nil, err
	}
	return versions, nil
}

// A plan is what to do about one config. At most one of its parts applies.
type plan struct {
	// problem is set if nothing can be done until someone acts.
	problem string
	// edit is set if someone has changed the config.
	edit *rulebook.OutsideEdit
	// writeMain and writeBeta say what lacks the latest version. Without either, the config holds it.
	writeMain, writeBeta bool
}

// decide compares a config with the versions that Muster may have written to it. It does no I/O.
func decide(c config, versions backlog, main content, beta datasource.Beta) (p plan) {
	base, latest := versions[0], versions.latest()
	overwrite := base.Number == 0 && errors.Is(main.unusable, errMissing) ||
		slices.ContainsFunc(versions[1:], func(v rulebook.Version) bool { return v.Action == rulebook.Republish })
	if main.unusable != nil && !overwrite {
		return plan{problem: main.problem()}
	}
	// A write may have arrived although its answer was lost, so any of the versions can be there.
	holds := func(v rulebook.Version) bool {
		return main.unusable == nil && rulebook.Same(c.kind, v.Main(), main.rules)
	}
	onTrial := c.parse(datasource.Document{Content: beta.Content, Revision: "beta"})
	hasBeta := func(v rulebook.Version) bool {
		return v.Canary != nil && beta.IPs != nil && onTrial.unusable == nil && rulebook.Same(c.kind, v.Rules, onTrial.rules)
	}
	edit := rulebook.OutsideEdit{Base: base, Main: main.rules, Beta: base.Rules}
	betaEdited := len(versions) == 1 && base.Canary != nil && !hasBeta(base)
	switch {
	case betaEdited && beta.IPs != nil && onTrial.unusable != nil:
		return plan{problem: fmt.Sprintf("the beta of %v: mend it there, or abort the canary", onTrial.unusable)}
	case betaEdited:
		edit.Beta = onTrial.rules
		fallthrough
	case main.unusable == nil && !slices.ContainsFunc(versions, holds):
		return plan{edit: &edit}
	}
	p.writeMain = !holds(latest) || overwrite && main.misread != ""
	ours := base.Canary != nil || slices.ContainsFunc(versions, hasBeta)
	switch {
	case latest.Canary == nil:
		p.writeBeta = beta.IPs != nil && ours
	case beta.IPs != nil && !ours:
		return plan{problem: c.foreignBeta()}
	case len(versions) > 1:
		p.writeBeta = !hasBeta(latest) || !slices.Equal(beta.IPs, betaOf(latest).IPs)
	}
	return p
}

func (c config) foreignBeta() string {
	return fmt.Sprintf("%s has a beta that is not Muster's, and can have only one: end it in %s", c.location, c.server())
}

// betaOf returns the beta that carries a version's canary, or the zero Beta.
func betaOf(v rulebook.Version) (beta datasource.Beta) {
	if v.Canary == nil {
		return beta
	}
	for _, machine := range v.Canary.Machines {
		if address, err := netip.ParseAddrPort(machine); err == nil {
			beta.IPs = append(beta.IPs, address.Addr())
		}
	}
	slices.SortFunc(beta.IPs, netip.Addr.Compare)
	return datasource.Beta{Content: rulefile.WriteDocument(v.Rules), IPs: slices.Compact(beta.IPs)}
}

// sync reads one config, and does the I/O that decide asks for. A problem lasts until the config or the list changes.
func (f *follower) sync(ctx context.Context, d *document, name listName) (problem string, err error) {
	c := config{f.centre, d.location, name.kind}
	main, err := c.read(ctx)
	if err != nil {
		return "", err
	}
	if !d.note(main.Revision, listName{}) {
		return "", errAgain
	}
	d.bindings[name].due = time.Time{}
	// The app is read after the config, so the config's revision keeps a stale write out.
	app, err := rulebook.ReadApp(ctx, f.session, name.app)
	if err != nil || app.Sources[name.kind] != d.location {
		return "", err
	}
	versions, err := f.readBacklog(ctx, app, name.kind)
	var beta datasource.Beta
	if err == nil && slices.ContainsFunc(versions, func(v rulebook.Version) bool { return v.Canary != nil }) {
		beta, err = c.ReadBeta(ctx, d.location)
	}
	if err != nil {
		return "", err
	}
	latest, p := versions.latest(), decide(c, versions, main, beta)
	switch {
	case p.problem != "" && main.unusable != nil:
		holder := rulebook.Holder{App: name.app, Kind: name.kind, Version: latest.Number, Name: d.location}
		return p.problem, holder.RecordDrift(ctx, f.Book.Audit, f.session, main.Revision, rule.Difference{Missing: latest.Main()}, rulebook.Unusable)
	case p.problem != "":
		return p.problem, nil
	case p.edit != nil:
		p.edit.Author, p.edit.Reason = c.server(), "changed from outside, in "+c.server()
		if d.writer != (listName{}) && d.writer != name {
			p.edit.Reason = "changed from outside, through another list that is bound to the same config"
		}
		return main.warning(c), f.Book.TakeEdit(ctx, f.session, app, name.kind, latest, *p.edit)
	}
	if p.writeMain {
		if main, err = f.write(ctx, c, latest, main); err != nil {
			return "", err
		}
		d.note(main.Revision, name)
	}
	if p.writeBeta {
		if err := c.WriteBeta(ctx, d.location, betaOf(latest)); err != nil {
			return "", err
		}
	}
	return main.warning(c), rulebook.MarkDelivered(ctx, f.session, app, name.kind, latest.Number)
}

// write replaces the main document, and returns it once a read shows another revision.
func (f *follower) write(ctx context.Context, c config, v rulebook.Version, before content) (content, error) {
	if err := c.Write(ctx, c.location, rulefile.WriteDocument(v.Main()), before.Revision); err != nil {
		return before, err
	}
	for pause := 20 * time.Millisecond; ; pause *= 2 {
		after, err := c.read(ctx)
		if err != nil || after.Revision != before.Revision {
			return after, err
		}
		if pause > readLag || !sleep.For(ctx, pause) {
			return after, fmt.Errorf("%s answered success, but %s has not changed", c.server(), c.location)
		}
	}
}

// warning says why services would misread a config whose rules Muster can read, or is "".
func (c content) warning(at config) string {
	if c.misread == "" {
		return ""
	}
	return fmt.Sprintf("%s: %s. muster rules republish writes the same rules in a form that they read", at.location, c.misread)
}
