package centre

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// noRevision stands for the revision of a missing config, since "" means that the author saw none.
const noRevision = "missing"

// A Binding names the config to bind.
type Binding struct {
	Location string
	// Create has a missing config made from the wanted rules.
	Create bool
	// IfRevision, if set, is the revision that the author saw.
	IfRevision string
}

// Bound is the result of a binding.
type Bound struct {
	rulebook.Outcome
	Revision string
	// Remarks say what suggests that the services do not read the config as they should.
	Remarks []string
}

// Bind reads a config, and makes its rules the wanted ones. It writes nothing there. The caller must check the role.
func (s *Service) Bind(ctx context.Context, r rulebook.Request, to Binding) (o Bound, err error) {
	location := to.Location
	c, err := s.configAt(location, r.Kind)
	if err != nil {
		return o, err
	}
	if err := c.Check(location); err != nil {
		return o, rulebook.Refusal(err.Error())
	}
	asking, cancel := context.WithTimeout(ctx, 2*askTimeout)
	defer cancel()
	main, err := c.read(asking)
	missing := errors.Is(main.unusable, errMissing)
	switch {
	case err != nil:
		return o, err
	case to.IfRevision != "" && to.IfRevision != cmp.Or(main.Revision, noRevision):
		return o, &rulebook.Conflict{Message: location + " has changed since you saw it: look at it again"}
	case missing && !to.Create:
		return o, rulebook.Refusal(fmt.Sprintf("%v: check its name, its group and its namespace, or give create (--create) to make it from the wanted rules", main.unusable))
	case main.unusable != nil && !missing:
		return o, rulebook.Refusal(fmt.Sprintf("%v: mend it in %s first", main.unusable, c.server()))
	}
	reaches, err := s.reaches(ctx, r.App, c, true)
	if err != nil {
		return o, err
	}
	observed, err := s.Fleet.Observe(ctx, r.App, rule.Kinds())
	if err != nil {
		return o, err
	}
	if warning := main.warning(c); warning != "" {
		o.Remarks = append(o.Remarks, warning)
	}
	for _, held := range observed {
		also := rulebook.Reach{App: r.App, Kind: held.Kind}
		asOther := config{c.Centre, location, held.Kind}.parse(main.Document)
		switch differing := countDiffering(held, asOther.rules); {
		case held.Kind == r.Kind && differing > 0 && !missing:
			o.Remarks = append(o.Remarks, fmt.Sprintf("%d machines hold other %s rules than %s has: check that they read it", differing, r.Kind, location))
		case held.Kind != r.Kind && len(asOther.rules) > 0 && len(held.Lists) > 0 && differing == 0 && !slices.ContainsFunc(reaches, also.Equal):
			reaches = append(reaches, also)
			o.Remarks = append(o.Remarks, fmt.Sprintf("the machines read it as their %s rules too: bind that kind as well, so that each change names both", held.Kind))
		}
	}
	o.Outcome, err = s.Book.Bind(ctx, r, rulebook.Binding{Location: location, Rules: main.rules, Create: missing})
	o.Reaches, o.Revision = reaches, cmp.Or(main.Revision, noRevision)
	return o, err
}

// countDiffering returns how many machines hold rules that act otherwise than these.
func countDiffering(held publish.Observed, rules []rule.Rule) (machines int) {
	for _, list := range held.Lists {
		if !rule.Compare(held.Kind, rules, list.Rules).None() {
			machines += len(list.Machines)
		}
	}
	return machines
}
