package centre

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
)

// Vet is for rulebook.Book.Vet. It refuses a change that the centre could not take as its author means it, and
// notes in the outcome whom else the change reaches, and whether it has to wait.
func (s *Service) Vet(ctx context.Context, app rulebook.App, r rulebook.Request, before rulebook.Version, o *rulebook.Outcome) error {
	c, err := s.configAt(app.Sources[r.Kind], r.Kind)
	if err != nil {
		return err
	}
	conflict := func(message string) *rulebook.Conflict {
		return &rulebook.Conflict{Current: before.Number, Message: message}
	}
	if size := max(len(rulefile.WriteDocument(o.Rules)), len(rulefile.WriteDocument(o.Main()))); size > c.Info().MaxBytes {
		return rulebook.Refusal(fmt.Sprintf("the rules take %d bytes, and the limit in %s is %d", size, c.server(), c.Info().MaxBytes))
	}
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	main, err := c.read(asking)
	if err == nil {
		err = c.CheckWrite(asking, c.location)
	}
	widens := o.Canary != nil && (before.Canary == nil || !slices.Equal(o.Canary.Machines, before.Canary.Machines))
	switch {
	case errors.Is(err, datasource.ErrDrafts):
		return conflict(err.Error())
	case err != nil && widens:
		return conflict(fmt.Sprintf("a canary needs %s, which does not answer: %v", c.server(), err))
	case err != nil:
		o.Waits = fmt.Sprintf("%s does not answer (%v). The change waits until it does; muster rules push sends it straight to the machines meanwhile", c.server(), err)
	case main.unusable != nil && o.Action != rulebook.Republish && app.Kinds[r.Kind].Delivery.Version != 0:
		return conflict(main.problem())
	}
	if o.Reaches, err = s.reaches(ctx, app.Name, c, o.Waits == ""); err != nil {
		return err
	}
	var others []string
	for _, reach := range o.Reaches {
		if reach.App == "" { // a listener behind NAT may well be the app's own machine
			continue
		}
		if access.Require(ctx, access.Editor, reach.App) != nil {
			return fmt.Errorf("%w: another app reads %s too, so a change needs the role editor on that as well", access.ErrForbidden, c.location)
		}
		others = append(others, reach.String())
	}
	if len(others) > 0 && !r.DryRun && !r.Shared {
		refusal := conflict(fmt.Sprintf("the change would also reach %s, through %s: give shared (--shared) if that is meant", strings.Join(others, ", "), c.location))
		refusal.Field = "shared"
		return refusal
	}
	if widens {
		if why, err := s.canaryObstacle(ctx, app.Name, c, before, o); err != nil || why != "" {
			return cmp.Or(err, error(conflict("there can be no canary: "+why)))
		}
	}
	return nil
}

// reaches returns who reads a config besides the app's own list: other bound lists, and with listeners also those.
func (s *Service) reaches(ctx context.Context, app string, c config, listeners bool) (all []rulebook.Reach, err error) {
	apps, err := s.Book.Apps(ctx)
	if err != nil {
		return nil, err
	}
	bound := map[string]bool{app: true}
	for _, other := range apps {
		for _, kind := range rule.Kinds() {
			if other.Sources[kind] == c.location && (other.Name != app || kind != c.kind) {
				all, bound[other.Name] = append(all, rulebook.Reach{App: other.Name, Kind: kind}), true
			}
		}
	}
	if !listeners {
		return all, nil
	}
	heard, _ := s.listenersOf(ctx, c, nil) // a centre that cannot tell shows nobody
	if len(heard) == 0 {
		return all, nil
	}
	targets, err := s.Fleet.Targets(ctx, "")
	appsAt := map[netip.Addr][]string{}
	for _, target := range targets {
		appsAt[target.IP] = append(appsAt[target.IP], target.App)
	}
	byApp := map[string][]string{}
	for _, ip := range slices.SortedFunc(maps.Keys(heard), netip.Addr.Compare) {
		if slices.ContainsFunc(appsAt[ip], func(name string) bool { return bound[name] }) {
			continue
		}
		// Of several apps on one host, any may be the listener.
		name, candidates := "", slices.Compact(appsAt[ip])
		if len(candidates) == 1 {
			name = candidates[0]
		}
		byApp[name] = append(byApp[name], ip.String())
	}
	for _, name := range slices.Sorted(maps.Keys(byApp)) {
		all = append(all, rulebook.Reach{App: name, IPs: byApp[name]})
	}
	return all, err
}

// canaryObstacle says why a beta by IP would not reach just the canary's machines, or returns "".
func (s *Service) canaryObstacle(ctx context.Context, app string, c config, before rulebook.Version, o *rulebook.Outcome) (string, error) {
	if at := slices.IndexFunc(o.Reaches, func(r rulebook.Reach) bool { return r.Kind != "" }); at >= 0 {
		return fmt.Sprintf("%s has one beta for all its readers, and %s share it", c.location, o.Reaches[at]), nil
	}
	targets, err := s.Fleet.Targets(ctx, app)
	if err != nil {
		return "", err
	}
	chosen := betaOf(o.Version).IPs
	for _, target := range targets {
		if _, inCanary := o.For(target.Address().String()); !inCanary && slices.Contains(chosen, target.IP) {
			return fmt.Sprintf("%s tells machines apart by their IP, and several are at %s", c.server(), target.IP), nil
		}
	}
	heard, err := s.listenersOf(ctx, c, targets)
	if err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return fmt.Sprintf("%s does not say who listens: %v", c.server(), err), nil
	}
	if at := slices.IndexFunc(targets, func(t discovery.Target) bool { _, listens := heard[t.IP]; return !listens }); err == nil && at >= 0 {
		return fmt.Sprintf("%s tells machines apart by their IP, and has no listener at %s: that machine reads another config, or is seen at another address", c.server(), targets[at].IP), nil
	}
	if before.Canary != nil {
		return "", nil
	}
	asking, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	beta, err := c.ReadBeta(asking, c.location)
	if beta.IPs != nil {
		return c.foreignBeta(), nil
	}
	return "", err
}
