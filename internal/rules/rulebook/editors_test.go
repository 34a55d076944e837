package rulebook

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

var seeds = flag.Uint64("seeds", 2, "how many histories the test of two editors goes through")

var fourMachines = []string{"m1", "m2", "m3", "m4"}

// An editor has one dialog open at most. It takes a turn to open it, one to preview, and one to confirm.
type editor struct {
	name, what string
	send       func(Request) (Outcome, error)
	// meant returns the fleet that the editor means to get, or false if the request must be refused.
	meant func(fleet) (fleet, bool)
	// clashes says whether a preview must show a conflict, and whether it may.
	clashes func() (must, may bool)

	shown     *Outcome
	shownAt   time.Time
	ifVersion int64
	// lost is the version that a request made whose answer did not arrive.
	lost int64
}

type story struct {
	*site
	*rand.Rand
	book    Book
	current Version
	model   fleet
	// past has the model at each version.
	past      map[int64]fleet
	lastCount int
	seen      map[string]int
}

// Nothing reaches a machine that no one confirmed, and nothing confirmed is lost: after every turn each machine is
// to hold what the model says, and each confirmation changes it by just what the preview showed.
func TestTwoEditorsGetExactlyWhatTheyConfirm(t *testing.T) {
	const turns = 100
	seen := map[string]int{}
	for seed := range *seeds {
		withSite(t, fmt.Sprint("seed ", seed), func(s *site) {
			y := &story{site: s, Rand: rand.New(rand.NewPCG(seed, 1)), book: s.node(0, false), past: map[int64]fleet{}, seen: seen}
			y.book.Audit = audit.Log{Coordinator: s.tree, Documents: noDocuments{}}
			s.startExpiry(y.book)
			editors := []*editor{{name: "ada"}, {name: "bo"}}
			for range turns {
				y.check()
				y.turn(editors[y.IntN(2)])
				y.check()
				time.Sleep(time.Minute)
				if next := y.model.expired(); next != y.model {
					y.model = next
					y.note("time", "expiry")
				}
			}
		})
	}
	for _, event := range []string{"edit", "widen", "rollback", "promote", "abort", "keep", "expiry", "refused", "stale", "merged", "clash", "repeat", "late repeat"} {
		if seen[event] == 0 {
			t.Errorf("no history has the event %q: %v", event, seen)
		}
	}
}

func (y *story) note(who, event string) {
	y.seen[event]++
	y.Logf("%s: %s, and the model is %v", who, event, y.model)
}

func (y *story) turn(e *editor) {
	switch {
	case e.send == nil:
		if y.open(e); y.IntN(3) > 0 {
			y.preview(e)
		}
	case e.shown == nil:
		y.preview(e)
	case e.lost != 0:
		again, err := e.send(e.request(false))
		if err != nil || !again.Repeated || again.Changed || again.Number != e.lost {
			y.Fatalf("the repeat of version %d gives %+v, %v", e.lost, again, err)
		}
		y.note(e.name, map[bool]string{true: "repeat", false: "late repeat"}[e.lost == y.current.Number])
		*e = editor{name: e.name}
	default:
		y.confirm(e)
	}
}

func (e *editor) request(dryRun bool) Request {
	return Request{App: flow.App, Kind: flow.Kind, IfVersion: e.ifVersion, Author: e.name, DryRun: dryRun}
}

func pick[T any](y *story, choices ...T) T { return choices[y.IntN(len(choices))] }

func (y *story) open(e *editor) {
	// An expiry falls between two turns, and two expiries that are set in different turns never coincide.
	g := pick(y, Guard{}, Guard{Existing: Stays}, Guard{Existing: Ends}, Guard{Expiry: 330 * time.Second}, Guard{Expiry: 1245 * time.Second})
	g.Percent, g.Machines = pick(y, 0, 0, 25, 50), fourMachines
	base, ctx := y.current, y.Context()
	choices := []string{"edit", "edit", "edit", "edit", "rollback"}
	if base.Canary != nil {
		choices = append(choices, "widen", "widen", "promote", "abort")
	}
	if len(base.pending()) > 0 {
		choices = append(choices, "keep")
	}
	e.what, e.clashes = pick(y, choices...), func() (bool, bool) { return false, false }
	switch e.what {
	case "edit":
		i, outside := y.IntN(len(resourceNames)), g.Percent == 0 && y.IntN(4) > 0
		y.lastCount++
		count, was := y.lastCount, y.model.canary[i].count
		if was != 0 && y.IntN(4) == 0 {
			count = 0
		}
		p := Proposal{Rules: withLimit(base.Rules, resourceNames[i:i+1], count), Base: base.Number, OutsideCanary: outside, Guard: g}
		e.send = func(r Request) (Outcome, error) { return y.book.Change(ctx, r, p) }
		e.meant = func(f fleet) (fleet, bool) { return f.edited(i, count, g, outside) }
		e.clashes = func() (must, may bool) {
			for number, f := range y.past {
				may = may || number > base.Number && f.canary[i].count != was
			}
			return y.model.canary[i].count != was && y.model.canary[i].count != count, may
		}
		y.Logf("%s opens %d to set %c to %d, %+v, outside %t", e.name, base.Number, resourceNames[i], count, g, outside)
	case "widen":
		g.Percent = pick(y, 50, 75, Everywhere)
		e.send = func(r Request) (Outcome, error) {
			return y.book.Change(ctx, r, Proposal{Rules: base.Rules, Base: base.Number, Guard: g})
		}
		e.meant = func(f fleet) (fleet, bool) { return f.widened(g) }
		y.Logf("%s opens %d to widen, %+v", e.name, base.Number, g)
	case "rollback":
		to := pick(y, slices.Sorted(maps.Keys(y.past))...)
		e.send = func(r Request) (Outcome, error) { return y.book.Rollback(ctx, r, to, g) }
		e.meant = func(f fleet) (fleet, bool) { return f.rolledBack(y.past[to].canary, g) }
		y.Logf("%s opens %d to roll back to %v, %+v", e.name, base.Number, y.past[to].canary, g)
	default:
		action := Action(e.what)
		e.send = func(r Request) (Outcome, error) { return y.book.Step(ctx, r, action) }
		e.meant = func(f fleet) (fleet, bool) { return f.stepped(action) }
	}
	e.ifVersion = base.Number
}

func withLimit(rules []rule.Rule, resource string, count int) []rule.Rule {
	var next []rule.Rule
	limit := rule.LimitRule(resource, float64(count))
	for _, r := range rules {
		if resourceOf(r) == resource {
			limit = limit.WithID(r.ID())
		} else {
			next = append(next, r)
		}
	}
	if count != 0 {
		next = append(next, limit)
	}
	return next
}

func (y *story) preview(e *editor) {
	merging := e.what == "edit" && e.ifVersion != y.current.Number
	e.ifVersion = y.current.Number
	shown, err := e.send(e.request(true))
	meant, allowed := e.meant(y.model)
	_, conflict := errors.AsType[*Conflict](err)
	switch must, may := e.clashes(); {
	case len(shown.Clashes) > 0 && may:
		y.note(e.name, "clash")
	case must || len(shown.Clashes) > 0 || allowed != (err == nil) || err != nil && !conflict:
		y.Fatalf("%s's %s is allowed: %t, and must clash: %t; got %+v, %v", e.name, e.what, allowed, must, shown, err)
	case err != nil:
		y.note(e.name, "refused")
	case shown.Changed != (meant != y.model):
		y.Fatalf("%s's %s means %v, and the preview is %+v", e.name, e.what, meant, shown)
	case shown.Changed:
		if e.shown, e.shownAt = &shown, time.Now(); merging {
			y.note(e.name, "merged")
		}
		return
	}
	*e = editor{name: e.name}
}

func (y *story) confirm(e *editor) {
	saved, err := e.send(e.request(false))
	meant, allowed := e.meant(y.model)
	if !allowed || e.ifVersion != y.current.Number {
		if _, conflict := errors.AsType[*Conflict](err); !conflict {
			y.Fatalf("%s confirms a stale %s, and gets %+v, %v", e.name, e.what, saved, err)
		}
		e.shown = nil
		y.note(e.name, "stale")
		return
	}
	y.must(err)
	for _, machine := range fourMachines {
		if want, got := y.afterPreview(e, machine), y.cellsOn(saved.Version, machine); got != want {
			y.Fatalf("%s was shown %v for %s, which gets %v", e.name, want, machine, got)
		}
	}
	y.model = meant
	y.note(e.name, e.what)
	if e.lost = saved.Number; y.IntN(3) > 0 {
		*e = editor{name: e.name}
	}
}

// afterPreview returns what a reader of the preview expects of a machine. A new expiry counts from the confirmation.
func (y *story) afterPreview(e *editor, machine string) cells {
	c := y.cellsOn(y.current, machine)
	group := slices.IndexFunc(e.shown.Groups, func(g Group) bool { return g.Machines == nil || slices.Contains(g.Machines, machine) })
	for _, effect := range e.shown.Groups[group].Changes {
		i := strings.Index(resourceNames, effect.Subject)
		if before := cellOf(effect.Before, effect.ExpiryBefore); before != c[i] {
			y.Fatalf("%s was shown that %s has %v, but it has %v", e.name, machine, before, c[i])
		}
		c[i] = cellOf(effect.After, effect.ExpiryAfter)
		if length := c[i].until - e.shownAt.Unix(); length == 330 || length == 1245 {
			if meant, _ := e.meant(y.model); meant.canary[i].until == time.Now().Unix()+length && (group+1 < len(e.shown.Groups) || meant.rest[i] == meant.canary[i]) {
				c[i].until = meant.canary[i].until
			}
		}
	}
	return c
}

func resourceOf(r rule.Rule) string { return strings.Trim(string(r["resource"]), `"`) }

func cellOf(r rule.Rule, revert *Revert) (c cell) {
	c.count, _ = strconv.Atoi(string(r["count"])) // no rule gives 0
	if revert != nil {
		c.until, c.back = revert.At.Unix(), cellOf(revert.To, nil).count
	}
	return c
}

func (y *story) cellsOn(v Version, machine string) (c cells) {
	rules, inCanary := v.For(machine)
	reverts := v.Reverts
	if v.Canary != nil && !inCanary {
		reverts = v.Canary.Others.Reverts
	}
	put := func(named, held rule.Rule, revert *Revert) {
		i := strings.Index(resourceNames, resourceOf(named))
		if c[i] != (cell{}) {
			y.Fatalf("%s has two rules for %s: %+v", machine, resourceOf(named), v)
		}
		c[i] = cellOf(held, revert)
	}
	left := List{Reverts: reverts}.revertsByID()
	for _, r := range rules {
		put(r, r, left[r.ID()])
		delete(left, r.ID())
	}
	for _, revert := range left {
		put(revert.To, nil, revert)
	}
	return c
}

// check compares what each machine is to hold with the model.
func (y *story) check() {
	app, err := y.book.App(y.Context(), flow.App)
	y.must(err)
	if number := app.Kinds[flow.Kind].Version; number != y.current.Number {
		y.current, err = y.book.Version(y.Context(), flow.App, flow.Kind, number)
		y.must(err)
	}
	y.past[y.current.Number] = y.model
	chosen := 0
	for _, machine := range fourMachines {
		want := y.model.rest
		if _, inCanary := y.current.For(machine); inCanary {
			want, chosen = y.model.canary, chosen+1
		}
		if got := y.cellsOn(y.current, machine); got != want {
			y.Fatalf("%s is to hold %v, want %v", machine, got, want)
		}
	}
	if chosen*25 != y.model.percent {
		y.Fatalf("%d machines are in a canary of %d%%", chosen, y.model.percent)
	}
}
