package effects

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A trial is a list of rules, some calls, and what the rules say about those calls.
type trial struct {
	name string
	kind rule.Kind
	// rules and beside are JSON without the outer brackets. beside has lists of other kinds, which have no flaw.
	rules  string
	beside map[rule.Kind]string
	// calls go to the resource "r" unless they name another.
	calls []calls
	// says has, for each batch, how many calls the rules as written let through: "5", "4-6", or "*" for any number.
	says string
	// neighbour says that the last batch tests another rule, which a flawed one may void.
	neighbour bool
	// instead is set if Check refuses the list. It has, in the form of says, what the newest Java client lets through.
	instead string
	// javaOnly is for an invalid rule, which Muster never saves. A Go service refuses a list that has one.
	javaOnly bool
}

func trials() []trial {
	return slices.Concat(flowTrials, degradeTrials, systemTrials, authorityTrials, paramTrials, gatewayTrials, apiTrials)
}

func read(t *testing.T, kind rule.Kind, list string) []rule.Rule {
	t.Helper()
	var rules []rule.Rule
	daemon.Require(t, json.Unmarshal([]byte("["+list+"]"), &rules))
	rules, err := rule.Read(kind, rules)
	daemon.Require(t, err)
	daemon.Require(t, rule.CheckKnown(kind, rules, nil))
	rules, _ = rule.Number(kind, rules, nil, 0)
	return rules
}

func (tr trial) flaws(t *testing.T, version string) []rule.Flaw {
	t.Helper()
	rules := read(t, tr.kind, tr.rules)
	flaws := rule.Flaws(tr.kind, rules, version)
	if tr.kind == rule.Gateway {
		flaws = append(flaws, rule.GroupFlaws(rules, read(t, rule.API, tr.beside[rule.API]))...)
	}
	return flaws
}

// keeps reports, for each batch, whether the calls that passed are within its span.
func keeps(t *testing.T, spans string, passed []int) (kept []bool) {
	t.Helper()
	says := strings.Fields(spans)
	if len(says) != len(passed) {
		t.Fatalf("%v does not fit %q", passed, spans)
	}
	for i, span := range says {
		var least, most int
		n, _ := fmt.Sscanf(span, "%d-%d", &least, &most)
		kept = append(kept, n == 0 || least <= passed[i] && passed[i] <= max(least, most))
	}
	return kept
}

func (s *service) isGo() bool { return strings.HasSuffix(s.version, "-go") }

func (s *service) write(t *testing.T, kind rule.Kind, rules []rule.Rule) error {
	_, err := s.call(t, publish.WriteCommand(kind, rule.Encode(rules)))
	return err
}

// try sends the rules to a service that has none, makes the calls, and takes the rules away again.
func (s *service) try(t *testing.T, tr trial, rules []rule.Rule) (passed []int, difference rule.Difference, refusal error) {
	t.Helper()
	for kind, list := range tr.beside {
		daemon.Require(t, s.write(t, kind, read(t, kind, list)))
		defer func() { daemon.Require(t, s.write(t, kind, nil)) }()
	}
	refusal = s.write(t, tr.kind, rules)
	defer func() { daemon.Require(t, s.write(t, tr.kind, nil)) }()
	batches := slices.Clone(tr.calls)
	for i, batch := range batches {
		batches[i].Resource, batches[i].Times = cmp.Or(batch.Resource, "r"), cmp.Or(batch.Times, 1)
	}
	passed = s.probe(t, batches)
	reply, err := s.call(t, publish.ReadCommand(tr.kind))
	daemon.Require(t, err)
	held, err := rule.ReadReply(tr.kind, reply)
	daemon.Require(t, err)
	return passed, rule.Compare(tr.kind, rule.HeldBy(tr.kind, rules, s.version), held), refusal
}

func (s *service) run(t *testing.T, tr trial) {
	rules, flaws := read(t, tr.kind, tr.rules), tr.flaws(t, s.version)
	passed, difference, refusal := s.try(t, tr, rules)
	kept := keeps(t, tr.says, passed)
	if tr.instead != "" && s.version == javaReleases[len(javaReleases)-1][0] && slices.Contains(keeps(t, tr.instead, passed), false) {
		t.Errorf("%v passed, and the flaw should make that %s", passed, tr.instead)
	}
	works := refusal == nil && difference.None() && !slices.Contains(kept, false)
	if works != (len(flaws) == 0) {
		t.Fatalf("the rules say %s, and %v passed. The write gave %v, the difference is %s, and the flaws are %+v", tr.says, passed, refusal, rule.EncodeData(difference), flaws)
	}
	rest := slices.DeleteFunc(slices.Clone(rules), func(r rule.Rule) bool {
		return slices.ContainsFunc(flaws, func(f rule.Flaw) bool { return f.Spoils && f.ID == r.ID() })
	})
	spoils, voids := len(rest) < len(rules), refusal != nil || tr.neighbour && !kept[len(kept)-1]
	if spoils != voids || s.isGo() && refusal != nil && !errors.Is(refusal, sentinel.ErrRefused) {
		t.Fatalf("the flaws are %+v, but %v passed of %s, and the write gave %v", flaws, passed, tr.says, refusal)
	}
	if spoils {
		passed, difference, refusal = s.try(t, tr, rest)
		remains := tr.neighbour && len(rest)+len(tr.beside) > 0
		if refusal != nil || !difference.None() || remains && !keeps(t, tr.says, passed)[len(passed)-1] {
			t.Fatalf("without the rule that spoils, %v passed of %s, and the write gave %v", passed, tr.says, refusal)
		}
	}
}

func (s *service) runAll(t *testing.T) {
	for _, tr := range trials() {
		needsGateway := tr.kind == rule.Gateway || tr.kind == rule.API
		if s.isGo() && (needsGateway || tr.javaOnly) || !s.isGo() && tr.calls[0].TokenServer && !s.hasTokenServer {
			continue
		}
		t.Run(string(tr.kind)+"/"+tr.name, func(t *testing.T) { s.run(t, tr) })
	}
}

// readsReferences gives two rules one object, as a file with a reference does.
func (s *service) readsReferences(t *testing.T) {
	const sharing = `{"resource":"a","count":1,"clusterConfig":{"flowId":7}},{"resource":"b","count":1,"clusterConfig":{"$ref":"$[0].clusterConfig"}}`
	_, err := s.call(t, publish.WriteCommand(rule.Flow, "["+sharing+"]"))
	daemon.Require(t, err)
	reply, err := s.call(t, publish.ReadCommand(rule.Flow))
	daemon.Require(t, err)
	held, err := rule.ReadReply(rule.Flow, reply)
	daemon.Require(t, err)
	if !strings.Contains(string(reply), rule.RefKey) || strings.Count(rule.Encode(held), `"flowId":7`) != 2 {
		t.Errorf("%s is read as %s", reply, rule.Encode(held))
	}
}

func TestARuleDoesWhatItSaysExactlyWhereItHasNoFlaw(t *testing.T) {
	t.Log("Untested, since not every Maven mirror serves them: the netty-http transport, the modules of 1.8.10, and adapters for Spring Cloud Gateway after 1.6.3.")
	for _, release := range javaReleases {
		t.Run(release[0], func(t *testing.T) {
			t.Parallel()
			s := startJava(t, release[0], release[1])
			s.runAll(t)
			t.Run("a reply with references", s.readsReferences)
		})
	}
	t.Run("go", func(t *testing.T) {
		t.Parallel()
		startGo(t).runAll(t)
	})
}

func TestEveryFlawHasATrial(t *testing.T) {
	versions := []string{"1.0.4-go"}
	for _, release := range javaReleases {
		versions = append(versions, release[0])
	}
	tried := map[string]bool{}
	for _, tr := range trials() {
		for _, version := range versions {
			for _, flaw := range tr.flaws(t, version) {
				tried[string(tr.kind)+" "+flaw.Code] = true
			}
		}
		if err := rule.Check(tr.kind, read(t, tr.kind, tr.rules), nil); (err != nil) != (tr.instead != "") {
			t.Errorf("%s %s: Check gives %v", tr.kind, tr.name, err)
		}
	}
	for _, kind := range rule.Kinds() {
		for _, code := range rule.Codes(kind) {
			if !tried[string(kind)+" "+code] {
				t.Errorf("no trial has the flaw %s of %s", code, kind)
			}
		}
	}
}
