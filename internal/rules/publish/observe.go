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

	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// surveyTimeout bounds the time for reading all kinds from one machine.
const surveyTimeout = 6 * time.Second

// A survey asks a worker to read rules from its machines. It travels between nodes.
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
		held.Rules, err = rule.ReadReply(t.Kind, reply)
		if err == nil {
			held.Digest = rule.Digest(t.Kind, held.Rules)
			t.byReply[key] = held
		}
	}
	held.Machines = []string{machine}
	switch {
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
				reply, err := relay.Direct(p.config.Client, *target)(ctx, ReadCommand(kind))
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
		missing := map[string]bool{}
		for _, target := range targets {
			missing[target.Address().String()] = true
		}
		all[i] = Observed{Kind: kind, Lists: []Held{}, Unsupported: []string{}, Failures: []Failure{}}
		for _, answer := range answers {
			merge(&all[i], answer[i], missing)
		}
		for machine := range missing {
			all[i].Failures = append(all[i].Failures, Failure{Machine: machine, Error: relay.ErrNoWorker.Error()})
		}
		sortAndCompare(&all[i])
	}
	return all, nil
}

// merge adds one worker's answer for the machines that are still missing, and removes them from that set.
// So a machine counts once, even if two workers own it during a handover.
func merge(to *Observed, from Observed, missing map[string]bool) {
	counted := func(machine string) bool {
		defer delete(missing, machine)
		return !missing[machine]
	}
	for _, held := range from.Lists {
		held.Machines = slices.DeleteFunc(held.Machines, counted)
		if len(held.Machines) > 0 {
			addList(to, held)
		}
	}
	to.Unsupported = append(to.Unsupported, slices.DeleteFunc(from.Unsupported, counted)...)
	to.Failures = append(to.Failures, slices.DeleteFunc(from.Failures, func(f Failure) bool { return counted(f.Machine) })...)
}

// sortAndCompare puts the most common list first, and compares the others with it.
func sortAndCompare(o *Observed) {
	slices.Sort(o.Unsupported)
	slices.SortFunc(o.Failures, func(a, b Failure) int { return strings.Compare(a.Machine, b.Machine) })
	slices.SortFunc(o.Lists, func(a, b Held) int {
		return cmp.Or(len(b.Machines)-len(a.Machines), len(b.Rules)-len(a.Rules), strings.Compare(a.Digest, b.Digest))
	})
	for i := range o.Lists {
		slices.Sort(o.Lists[i].Machines)
		if i > 0 {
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

// Held is a list of rules, and the machines that hold it or an equivalent one.
type Held struct {
	Digest     string          `json:"digest"`
	Machines   []string        `json:"machines" nullable:"false"`
	Rules      []rule.Rule     `json:"rules" nullable:"false"`
	Difference rule.Difference `json:"difference,omitzero" doc:"From the first list"`
}

// A Failure says why a machine's rules are not known.
type Failure struct {
	Machine string `json:"machine"`
	Error   string `json:"error"`
}
