package ruleedit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	reason = "by a route of the stock dashboard"
	// publishTimeout is how long an edit waits for the machines to get the rule. Scripts expect them to have it on return.
	publishTimeout = 3 * time.Second
)

// A change affects the rule in one slot. An addition has no before, and a removal has no after.
type change struct {
	slot          int64
	before, after rule.Rule
}

func sameEffect(kind rule.Kind, r rule.Rule) func(rule.Rule) bool {
	digest, subject := rule.Digest(kind, []rule.Rule{r}), rule.Subject(kind, r)
	return func(other rule.Rule) bool {
		return rule.Subject(kind, other) == subject && rule.Digest(kind, []rule.Rule{other}) == digest
	}
}

// applyTo returns a list after the change. Another machine may have the rule in another slot, or lack it.
func (c change) applyTo(kind rule.Kind, held []rule.Rule) []rule.Rule {
	rules, own, at := slices.Clone(held), slots(kind, held), -1
	either := c.before
	if either == nil {
		either = c.after
	}
	identity, same := rule.Identity(kind, either), sameEffect(kind, either)
	for i, r := range rules {
		if rule.Identity(kind, r) != identity {
			continue
		}
		// Rules with the same identity get their slots by order. Pin them, or this change could renumber them.
		if r.ID() == 0 {
			rules[i] = pin(r, own[i])
		}
		if c.before != nil && (own[i] == c.slot || at < 0 && same(r)) {
			at = i
		}
	}
	switch {
	case at >= 0 && c.after == nil:
		return slices.Delete(rules, at, at+1)
	case at >= 0:
		rules[at] = c.after.WithID(rules[at].ID())
	case c.after != nil && !slices.ContainsFunc(rules, sameEffect(kind, c.after)):
		return append(rules, c.after)
	}
	return rules
}

func (l *list) apply(ctx context.Context, c change) (_ Entry, err error) {
	if c.after != nil {
		if c.after, err = l.prepare(c); err != nil {
			return Entry{}, err
		}
	}
	if err := l.checkSettled(c); err != nil {
		return Entry{}, err
	}
	next := c.applyTo(l.kind, l.rules)
	if err := rule.Check(l.kind, next, l.rules); err != nil {
		return Entry{}, err
	}
	if l.adopted() {
		l.rules, err = l.commit(ctx, next)
	} else {
		l.rules, err = l.push(ctx, c)
	}
	if err != nil || c.after == nil {
		return Entry{}, err
	}
	// A client keeps only the lowest of two system rules for one limit.
	at := slices.IndexFunc(l.rules, sameEffect(l.kind, c.after))
	if at < 0 {
		return Entry{l.requested, l.idPlace.id(c.slot), c.after}, nil
	}
	return l.entries()[at], nil
}

// checkSettled refuses a change of a rule that is temporary or in a canary. A stock route cannot say what is to
// become of the expiry or the canary, nor show it.
func (l *list) checkSettled(c change) error {
	concerns := func(id int64, states ...rule.Rule) bool {
		if c.before != nil {
			return c.before.ID() == id
		}
		return slices.ContainsFunc(states, func(r rule.Rule) bool { return r != nil && rule.Identity(l.kind, r) == rule.Identity(l.kind, c.after) })
	}
	refuse := func(format string, values ...any) error {
		return &rulebook.Conflict{Current: l.version.Number, Message: fmt.Sprintf(format, values...)}
	}
	for _, effect := range l.version.OnTrial(l.kind) {
		if concerns(effect.ID, effect.Before, effect.After) {
			return refuse("the rule of %.200q is in a canary: promote or abort that first", effect.Subject)
		}
	}
	held := map[int64]rule.Rule{}
	for _, r := range l.version.Rules {
		held[r.ID()] = r
	}
	for _, revert := range l.version.Reverts {
		// Removing a rule that was to be removed anyway leaves nothing to decide.
		if (c.after != nil || revert.To != nil) && concerns(revert.ID, held[revert.ID], revert.To) {
			return refuse("the rule is temporary, until %s, and this route cannot say whether that expiry stays or ends: "+
				"change it in Muster's console or with muster rules apply, or run muster rules keep first", revert.At.UTC().Format(time.RFC3339))
		}
	}
	return nil
}

func (l *list) prepare(c change) (rule.Rule, error) {
	read, err := rule.Read(l.kind, []rule.Rule{c.after})
	if err != nil {
		return nil, err
	}
	// A rule must have the same flowId on all machines, so it is derived from the rule's identity.
	after := rule.WithFlowID(l.kind, read[0], c.before, marker|hash(l.idPlace.App+string(l.kind)+rule.Identity(l.kind, read[0]), 52))
	if l.adopted() {
		return after.WithID(0), nil
	}
	return pin(after, c.slot), nil
}

func (l *list) commit(ctx context.Context, rules []rule.Rule) ([]rule.Rule, error) {
	request := rulebook.Request{App: l.app.Name, Kind: l.kind, IfVersion: l.app.Kinds[l.kind].Version, Author: audit.Actor(ctx), Reason: reason}
	outcome, err := l.book.Change(ctx, request, rulebook.Proposal{Rules: rules, AllowUnknown: true, OutsideCanary: true})
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithTimeout(ctx, publishTimeout)
	defer cancel()
	for pause := 10 * time.Millisecond; waiting.Err() == nil; pause *= 2 {
		if status, err := l.fleet.Status(waiting, l.app, map[rule.Kind]rulebook.Version{l.kind: outcome.Version}); err != nil || status[0].Pending == 0 {
			break
		}
		sleep.For(waiting, pause)
	}
	return outcome.Rules, nil
}

// push applies the change on every target, and returns the first machine's new list.
func (l *list) push(ctx context.Context, c change) ([]rule.Rule, error) {
	entry := audit.Entry{Actor: audit.Actor(ctx), Action: "rules.push", App: l.app.Name, Subject: string(l.kind), Reason: reason}
	if l.requested.Machine.IsValid() {
		entry.Machine = l.requested.Machine.String()
	}
	if err := audit.Record(ctx, l.book.Audit, entry, c.before, c.after); err != nil {
		return nil, err
	}
	lists := make([][]rule.Rule, len(l.targets))
	errs := relay.Each(l.targets, func(i int) (err error) {
		lists[i], err = l.pushTo(ctx, l.targets[i], c)
		return err
	})
	failed := slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	if len(failed) == 0 {
		return lists[0], nil
	}
	err := failed[0]
	if len(l.targets) > 1 {
		err = fmt.Errorf("%d of %d machines did not take the change, and the others have it: %w", len(failed), len(l.targets), err)
	}
	entry.Action, entry.Reason = "rules.push_failed", fmt.Sprintf("%.2000s", err)
	return nil, errors.Join(err, l.book.Audit.Note(ctx, entry))
}

func (l *list) held(ctx context.Context, target discovery.Target) (rules []rule.Rule, err error) {
	reply, err := l.fleet.Call(ctx, target, publish.ReadCommand(l.kind))
	if err == nil {
		rules, err = rule.ReadReply(l.kind, reply)
	}
	if err != nil {
		return nil, fmt.Errorf("read the %s rules of %s: %w", l.kind, target.Address(), err)
	}
	return rules, nil
}

func (l *list) pushTo(ctx context.Context, target discovery.Target, c change) ([]rule.Rule, error) {
	held, err := l.held(ctx, target)
	if err != nil {
		return nil, err
	}
	next := c.applyTo(l.kind, held)
	if rule.Compare(l.kind, next, held).None() {
		return held, nil
	}
	err = rule.Check(l.kind, next, held)
	if err == nil {
		_, err = l.fleet.Call(ctx, target, publish.WriteCommand(l.kind, rule.Encode(next)))
	}
	if err != nil && !errors.Is(err, sentinel.ErrNotSaved) {
		return nil, fmt.Errorf("write the %s rules of %s: %w", l.kind, target.Address(), err)
	}
	held, err = l.held(ctx, target)
	if err == nil && !rule.Compare(l.kind, next, held).None() {
		err = fmt.Errorf("%s answered success, but holds other rules: its Sentinel may be too old for this one", target.Address())
	}
	return held, err
}
