package rulebook

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// A Binding ties a kind to a document in a config centre.
type Binding struct {
	Location string
	// Rules are those that the document holds. They must have come through rule.Read.
	Rules []rule.Rule
	// Create says that there is no such document yet, and that it is to get the wanted rules.
	Create bool
}

// Bind makes a document's rules the wanted ones, whether the kind is adopted or not. Later versions go to the document.
func (b Book) Bind(ctx context.Context, r Request, to Binding) (Outcome, error) {
	r.Intent, r.Reason = to.Location, cmp.Or(r.Reason, "read from "+to.Location)
	return b.commit(ctx, r, Bind, func(d *draft) error {
		switch {
		case d.settings.Sources[d.kind] == to.Location:
			d.unchanged = true
			return nil
		case d.olderNodes:
			return d.conflict("a node of an earlier release is running, and would erase the binding: finish the upgrade first")
		case d.settings.Znodes[d.kind] != "":
			return d.conflict("the %s rules go to a znode: clear that setting first", d.kind)
		case d.Canary != nil || len(d.Reverts) > 0:
			return d.conflict("the %s rules have a canary or a change that is to expire: end that first", d.kind)
		case to.Create && !d.current.Adopted():
			return d.conflict("a new config gets the wanted %s rules, and there are none yet: adopt the machines' first", d.kind)
		}
		d.setSource(to.Location)
		if !to.Create {
			d.Rules, d.head.LastID = rule.Number(d.kind, withoutIDs(to.Rules), d.Rules, d.head.LastID)
			d.head.Found, d.head.Delivery = rule.Digest(d.kind, d.Rules), Delivery{Version: d.Number, Time: d.Time}
		}
		return nil
	})
}

// Unbind has the wanted rules pushed to the machines again. The document stays as it is.
func (b Book) Unbind(ctx context.Context, r Request) (Outcome, error) {
	return b.commit(ctx, r, Unbind, func(d *draft) error {
		if d.settings.Sources[d.kind] == "" {
			d.unchanged = true
		} else if d.Canary != nil {
			return d.conflict("a canary of the %s rules is under way: promote or abort it first", d.kind)
		}
		d.setSource("")
		return nil
	})
}

// setSource binds the kind, or with "" unbinds it.
func (d *draft) setSource(location string) {
	if d.settings.Sources[d.kind] == location {
		return
	}
	sources := map[rule.Kind]string{}
	maps.Copy(sources, d.settings.Sources)
	if sources[d.kind] = location; location == "" {
		delete(sources, d.kind)
	}
	d.settings.Sources, d.head.Delivery = sources, Delivery{}
	d.settings.SettingsVersion++
}

// A Reach is another reader of the config to which a change goes.
type Reach struct {
	App  string    `json:"app,omitempty" doc:"Absent for addresses of no known machine"`
	Kind rule.Kind `json:"kind,omitempty" doc:"Present if that app's kind is bound to the config, or is seen to hold it"`
	IPs  []string  `json:"ips,omitempty" doc:"Listeners, as the config centre sees them"`
}

// Equal ignores the addresses.
func (r Reach) Equal(other Reach) bool { return r.App == other.App && r.Kind == other.Kind }

func (r Reach) String() string {
	switch {
	case r.Kind != "":
		return fmt.Sprintf("the %s rules of %.64q", r.Kind, r.App)
	case r.App != "":
		return fmt.Sprintf("app %.64q", r.App)
	}
	return fmt.Sprint("listeners at ", strings.Join(r.IPs[:min(len(r.IPs), 5)], " "))
}
