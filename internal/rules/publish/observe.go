package publish

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// surveyTimeout is how long a machine has for all its kinds.
const surveyTimeout = 6 * time.Second

type survey struct {
	App   string
	Kinds []rule.Kind
}

// A tally groups the replies for one kind. It is safe for concurrent use.
type tally struct {
	mu sync.Mutex
	Observed
	byReply map[[sha256.Size]byte]Held
}

func (t *tally) add(machine string, reply []byte, err error) {
	key := sha256.Sum256(reply)
	t.mu.Lock()
	defer t.mu.Unlock()
	held, known := t.byReply[key]
	if err == nil && !known {
		if held.Rules, err = rule.ReadReply(t.Kind, reply); err == nil {
			held.Digest = rule.Digest(t.Kind, held.Rules)
			t.byReply[key] = held
		}
	}
	switch held.Machines = []string{machine}; {
	case err == nil:
		addList(&t.Observed, held)
	case errors.Is(err, sentinel.ErrUnsupported):
		t.Unsupported = append(t.Unsupported, machine)
	case errors.Is(err, context.DeadlineExceeded):
		err = sentinel.ErrTimeout
		fallthrough
	default:
		t.Failures = append(t.Failures, Failure{Machine: machine, Error: err.Error()})
	}
}

func addList(to *Observed, held Held) {
	if at := slices.IndexFunc(to.Lists, func(other Held) bool { return other.Digest == held.Digest }); at >= 0 {
		to.Lists[at].Machines = append(to.Lists[at].Machines, held.Machines...)
	} else {
		to.Lists = append(to.Lists, held)
	}
}

func (p *Publisher) survey(ctx context.Context, s survey) ([]Observed, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	tallies := make([]tally, len(s.Kinds))
	for i, kind := range s.Kinds {
		tallies[i].Kind, tallies[i].byReply = kind, map[[sha256.Size]byte]Held{}
	}
	var reading sync.WaitGroup
	for _, m := range p.owned(s.App) {
		reading.Go(func() {
			target := m.target.Load()
			for i, kind := range s.Kinds {
				reply, err := p.config.Client.Call(ctx, target.Endpoint(), target.Version, ReadCommand(kind))
				tallies[i].add(target.Address().String(), reply, err)
			}
		})
	}
	reading.Wait()
	observed := make([]Observed, len(tallies))
	for i := range tallies {
		observed[i] = tallies[i].Observed
	}
	return observed, nil
}

// Observe reads the kinds from each of an app's machines now. It writes nothing.
func (f *Fleet) Observe(ctx context.Context, app string, kinds []rule.Kind) ([]Observed, error) {
	targets, err := f.Targets(ctx, app)
	if err != nil {
		return nil, err
	}
	answers, _ := f.observe.CallAll(ctx, survey{app, kinds}, peer.Fetcher) // a silent node's machines show as failures
	all := make([]Observed, len(kinds))
	for i, kind := range kinds {
		unheard := map[string]bool{}
		for _, target := range targets {
			unheard[target.Address().String()] = true
		}
		all[i] = Observed{Kind: kind, Lists: []Held{}, Unsupported: []string{}, Failures: []Failure{}}
		for _, answer := range answers {
			merge(&all[i], answer[i], unheard)
		}
		for machine := range unheard {
			all[i].Failures = append(all[i].Failures, Failure{Machine: machine, Error: ErrNoWorker.Error()})
		}
		arrange(&all[i])
	}
	return all, nil
}

// merge counts a machine once, though two workers have it during a handover.
func merge(to *Observed, from Observed, unheard map[string]bool) {
	heard := func(machine string) bool {
		defer delete(unheard, machine)
		return !unheard[machine]
	}
	for _, held := range from.Lists {
		if held.Machines = slices.DeleteFunc(held.Machines, heard); len(held.Machines) > 0 {
			addList(to, held)
		}
	}
	to.Unsupported = append(to.Unsupported, slices.DeleteFunc(from.Unsupported, heard)...)
	to.Failures = append(to.Failures, slices.DeleteFunc(from.Failures, func(f Failure) bool { return heard(f.Machine) })...)
}

func arrange(o *Observed) {
	slices.Sort(o.Unsupported)
	slices.SortFunc(o.Failures, func(a, b Failure) int { return strings.Compare(a.Machine, b.Machine) })
	slices.SortFunc(o.Lists, func(a, b Held) int {
		return cmp.Or(len(b.Machines)-len(a.Machines), len(b.Rules)-len(a.Rules), strings.Compare(a.Digest, b.Digest))
	})
	for i := range o.Lists {
		if slices.Sort(o.Lists[i].Machines); i > 0 {
			o.Lists[i].Difference = rule.Compare(o.Kind, o.Lists[0].Rules, o.Lists[i].Rules)
		}
	}
}

// Observed is what an app's machines hold of one kind.
type Observed struct {
	Kind        rule.Kind `json:"kind"`
	Lists       []Held    `json:"lists" nullable:"false" doc:"The most common first"`
	Unsupported []string  `json:"unsupported" nullable:"false" doc:"Machines without the module"`
	Failures    []Failure `json:"failures" nullable:"false"`
}

// Held is a list, and the machines whose rules have its effect.
type Held struct {
	Digest   string      `json:"digest"`
	Machines []string    `json:"machines" nullable:"false"`
	Rules    []rule.Rule `json:"rules" nullable:"false"`
	// Difference is from the first list.
	Difference rule.Difference `json:"difference,omitzero" doc:"From the first list"`
}

// A Failure says why a machine's rules are not known.
type Failure struct {
	Machine string `json:"machine"`
	Error   string `json:"error"`
}
