package review

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// kinds are those whose rules name a resource.
var kinds = []rule.Kind{rule.Flow, rule.Degrade, rule.Param, rule.Gateway, rule.Authority}

const (
	// That many machines are asked in turn, each for that long, until one answers.
	machinesAsked = 3
	askTimeout    = 2 * time.Second
)

// Rules are those that are in force in an app.
type Rules struct {
	// Lists is nil if they are unknown.
	Lists map[rule.Kind][]rule.Rule
	// Temporary has the resources whose rules are to expire.
	Temporary []string
	Notes     []string
}

// InForce returns a function for Reviewer.Rules. It takes the wanted rules of a kind that some machine is verified
// to enforce, and reads any other kind from one machine.
func InForce(book rulebook.Book, fleet *publish.Fleet) func(context.Context, string) (Rules, error) {
	return func(ctx context.Context, name string) (Rules, error) {
		r := Rules{Lists: map[rule.Kind][]rule.Rule{}}
		if err := r.addWanted(ctx, book, fleet, name); err != nil || len(r.Lists) == len(kinds) {
			return r, err
		}
		targets, err := fleet.Targets(ctx, name)
		if err != nil {
			return r, err
		}
		// Anyone can announce an unverified machine, and one that has just started may not have loaded its rules yet.
		slices.SortStableFunc(targets, func(a, b discovery.Target) int {
			if a.Verified() != b.Verified() {
				return map[bool]int{true: -1, false: 1}[a.Verified()]
			}
			return a.Since.Compare(b.Since)
		})
		for _, target := range targets[:min(len(targets), machinesAsked)] {
			if r.addHeld(ctx, fleet, target) == nil {
				return r, nil
			}
		}
		return Rules{Notes: []string{"no machine says which rules it holds, so there are neither limits nor findings"}}, nil
	}
}

func (r *Rules) addWanted(ctx context.Context, book rulebook.Book, fleet *publish.Fleet, name string) error {
	app, err := book.App(ctx, name)
	versions := map[rule.Kind]rulebook.Version{}
	for _, kind := range kinds {
		if head := app.Kinds[kind]; err == nil && head.Adopted {
			versions[kind], err = book.Version(ctx, name, kind, head.Version)
		}
	}
	if err != nil || len(versions) == 0 {
		return err
	}
	publications, err := fleet.Status(ctx, app, versions)
	for _, p := range publications {
		v := versions[p.Kind]
		if p.Verified == 0 {
			continue
		}
		if r.Lists[p.Kind] = v.Main(); p.Verified < p.Expected && len(v.Main()) > 0 {
			r.Notes = append(r.Notes, fmt.Sprintf("the %s rules are verified on only %d of %d machines", p.Kind, p.Verified, p.Expected))
		}
		for _, one := range v.Main() {
			if slices.ContainsFunc(v.Reverts, func(revert rulebook.Revert) bool { return revert.ID == one.ID() }) {
				r.Temporary = append(r.Temporary, rule.Logged(rule.Subject(p.Kind, one)))
			}
		}
	}
	return err
}

func (r *Rules) addHeld(ctx context.Context, fleet *publish.Fleet, target discovery.Target) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	held := map[rule.Kind][]rule.Rule{}
	for _, kind := range kinds {
		if _, known := r.Lists[kind]; known {
			continue
		}
		reply, err := fleet.Call(ctx, target, publish.ReadCommand(kind))
		if err == nil {
			held[kind], err = rule.ReadReply(kind, reply)
		}
		if err != nil && !errors.Is(err, sentinel.ErrUnsupported) {
			return err
		}
	}
	if len(held[rule.Flow])+len(held[rule.Gateway]) > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("the limits are those that %s holds, and other machines may hold others", target.Address()))
	}
	maps.Copy(r.Lists, held)
	return nil
}

// limits are rules by the names that the metric log has for their resources.
type limits struct {
	rates     map[string]rule.Rate
	temporary map[string]bool
	// named has each resource once for each kind that names it.
	named []use
	uses  map[use]bool
	// patterns has a nil for each that only Java can read.
	patterns []*regexp.Regexp
}

type use struct {
	kind   rule.Kind
	logged string
}

func (r Rules) index() limits {
	l := limits{rates: rule.Rates(rule.Flow, r.Lists[rule.Flow]), temporary: map[string]bool{}, uses: map[use]bool{}}
	for name, rate := range rule.Rates(rule.Gateway, r.Lists[rule.Gateway]) {
		if other, both := l.rates[name]; !both || rate.PerSecond < other.PerSecond {
			l.rates[name] = rate
		}
	}
	for _, name := range r.Temporary {
		l.temporary[name] = true
	}
	for _, kind := range kinds {
		for _, one := range r.Lists[kind] {
			subject, isPattern := rule.Target(kind, one)
			if u := (use{kind, rule.Logged(subject)}); isPattern {
				pattern, _ := regexp.Compile("^(?:" + subject + ")$")
				l.patterns = append(l.patterns, pattern)
			} else if !l.uses[u] {
				l.named, l.uses[u] = append(l.named, u), true
			}
		}
	}
	return l
}

// protects reports whether any rule may hold back the resource's calls when there are too many.
func (l limits) protects(resource string) bool {
	return slices.ContainsFunc(kinds, func(kind rule.Kind) bool { return kind != rule.Authority && l.uses[use{kind, resource}] }) ||
		slices.ContainsFunc(l.patterns, func(p *regexp.Regexp) bool { return p == nil || p.MatchString(resource) })
}

// without returns those of the resources that no rule of the kind names.
func (l limits) without(kind rule.Kind, resources map[string]bool) map[string]bool {
	bare := maps.Clone(resources)
	maps.DeleteFunc(bare, func(name string, _ bool) bool { return l.uses[use{kind, name}] })
	return bare
}
