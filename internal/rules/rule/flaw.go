package rule

import (
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/internal/util/suggest"
)

// A Flaw says why a rule is not in force as written, though a machine may hold it.
type Flaw struct {
	ID      int64  `json:"id"`
	Subject string `json:"subject"`
	Field   string `json:"field,omitempty"`
	// Code is the stable name of the cause.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Spoils says that on this client the rule also voids others, so the machine is better off without it.
	Spoils bool `json:"-"`
}

// The codes of flaws that are not in the table, which is about one valid rule at a time.
const (
	codeInvalid = "invalid"
	codeClash   = "clash"
	codeNoGroup = "no-such-group"
)

// Codes returns the code of every flaw that a rule of the kind can have.
func Codes(kind Kind) []string {
	codes := []string{codeInvalid}
	for _, r := range table[kind] {
		codes = append(codes, r.code)
	}
	if kind == Gateway {
		codes = append(codes, codeNoGroup)
	}
	if kind != Degrade && kind != System {
		codes = append(codes, codeClash)
	}
	return codes
}

// A finding is a flaw of a rule that is not yet named.
type finding struct {
	*Mistake
	code   string
	spoils bool
}

// Flaws returns at most one flaw for each rule, on a machine that announces the version, such as "1.8.6" or
// "1.0.4-go". For a version that it does not know, such as "", it returns what Check would refuse, and sets
// Spoils only where that is true of every Java client.
func Flaws(kind Kind, rules []Rule, version string) (flaws []Flaw) {
	client, earlier := clientOf(version), clashes{}
	for i, r := range rules {
		fields := view(kind, r)
		found := judge(kind, fields, client)
		if clash, _ := earlier.add(kind, fields, i+1); clash.code != "" && (found.Mistake == nil || clash.spoils && !found.spoils) {
			found = clash
		}
		if found.Mistake != nil {
			flaws = append(flaws, Flaw{r.ID(), fields.subject(), found.Field, found.code, found.Message, found.spoils})
		}
	}
	return flaws
}

// judge returns a rule's worst flaw on a client. For the client 0, it returns the reason to refuse the rule.
func judge(kind Kind, fields typedFields, client clients) (worst finding) {
	if mistake := fields.check(); mistake != nil {
		return finding{Mistake: mistake, code: codeInvalid}
	}
	var failing clients
	for _, r := range table[kind] {
		if client != 0 && r.on&client == 0 {
			continue
		}
		mistake := r.find(fields)
		if mistake == nil {
			continue
		}
		found := finding{mistake, r.code, r.harm != alone && (client != 0 || r.on&java == java)}
		if client != 0 && found.spoils || r.harm == spoilsAndRefused {
			return found
		}
		// Of several reasons to refuse a rule, the one that holds for the newest client is the most useful.
		if worst.Mistake == nil || client == 0 && failing&java1810 == 0 && r.on&java1810 != 0 {
			worst = found
		}
		failing |= r.on
	}
	if client == 0 && kind.clients()&^failing != 0 {
		return finding{}
	}
	return worst
}

// Check returns the first reason why one of the rules would not do what it says on any client, or would
// void its neighbours. A rule that is also in accepted is not refused, since machines already hold it.
func Check(kind Kind, rules, accepted []Rule) error {
	unused := map[string]int{}
	for _, r := range accepted {
		unused[string(marshal(r.WithID(0)))]++
	}
	earlier, ids, isNew := clashes{}, map[int64]int{}, map[int]bool{}
	for i, r := range rules {
		fields, text, number := view(kind, r), string(marshal(r.WithID(0))), i+1
		unused[text]--
		isNew[number] = unused[text] < 0
		var mistake *Mistake
		if isNew[number] {
			mistake = judge(kind, fields, 0).Mistake
		}
		if other := ids[r.ID()]; mistake == nil && r.ID() != 0 && other != 0 {
			mistake = require(false, "id", "rule %d has it too; leave it out to get a new one", other)
		}
		if clash, other := earlier.add(kind, fields, number); mistake == nil && (isNew[number] || isNew[other]) {
			mistake = clash.Mistake
		}
		ids[r.ID()] = number
		if mistake != nil {
			mistake.Rule = number
			return mistake
		}
	}
	return nil
}

// GroupFlaws returns a flaw for each gateway rule that names an API group which is not among groups.
func GroupFlaws(gateway, groups []Rule) (flaws []Flaw) {
	const maxSuggestions = 20 // each compares the name with every group
	defined := map[string]bool{}
	for _, r := range groups {
		defined[Subject(API, r)] = true
	}
	names := slices.Sorted(maps.Keys(defined))
	for _, r := range gateway {
		if g := view(Gateway, r).(*gatewayFields); g.ResourceMode == modeGroup && !defined[g.Resource] {
			message := "the app has no API group of this name: define it, or write resourceMode 0 for a route"
			if len(flaws) < maxSuggestions {
				message += suggest.Instead(g.Resource, names)
			}
			flaws = append(flaws, Flaw{ID: r.ID(), Subject: g.Resource, Field: "resource", Code: codeNoGroup, Message: message})
		}
	}
	return flaws
}

// A claim is something that a rule takes for itself. A later rule clashes with it if it wants the same.
type claim struct {
	takes, wants string
	// message has a place for the number of the earlier rule.
	message string
	// code is empty if the clash does no harm. Check refuses it, and Flaws leaves it out.
	code   string
	spoils bool
}

// claimsOf canonicalizes the fields. It returns the claims that spoil first.
func claimsOf(kind Kind, fields typedFields) (claims []claim) {
	unique := func(key, message string, spoils bool) []claim {
		return append(claims, claim{key, key, message, codeClash, spoils})
	}
	switch kind {
	case Authority:
		return unique(fields.subject(), "rule %d is for the same resource, and a client keeps only the first: list all origins in one", false)
	case API:
		return unique(fields.subject(), "rule %d has the same apiName, and a client keeps only one: list all paths in one", true)
	case Degrade: // two equal breakers act as one
		return nil
	}
	fields.canonicalize()
	if clustered, can := fields.(interface{ flowID() int64 }); can && clustered.flowID() != 0 {
		claims = unique(fmt.Sprint(clustered.flowID()), "rule %d has the same clusterConfig.flowId, and a token server keeps only one", true)
	}
	if g, is := fields.(*gatewayFields); is && g.ParamItem != nil {
		claims = append(claims, claim{
			fmt.Sprint(g.ResourceMode, " ", g.Resource), fmt.Sprint(modeGroup-g.ResourceMode, " ", g.Resource),
			"rule %d has the same resource and a paramItem too, but another resourceMode, which voids all rules of that resource: write the same in both", codeClash, true,
		})
	}
	whole := string(marshal(fields))
	return append(claims, claim{takes: whole, wants: whole, message: "it is the same as rule %d, and a client keeps only one"})
}

// clashes has the number of the rule that took each thing first.
type clashes map[string]int

// add returns a rule's clash with an earlier one, and that one's number. A rule that clashes takes nothing.
func (c clashes) add(kind Kind, fields typedFields, number int) (finding, int) {
	claims := claimsOf(kind, fields)
	for _, own := range claims {
		if other := c[own.wants]; other != 0 {
			return finding{require(false, "", own.message, other), own.code, own.spoils}, other
		}
	}
	for _, own := range claims {
		if c[own.takes] == 0 {
			c[own.takes] = number
		}
	}
	return finding{}, 0
}

// DropConflicting removes each weak rule that a client would not keep together with the other rules.
func DropConflicting(kind Kind, rules []Rule, weak func(Rule) bool) []Rule {
	taken := clashes{}
	for i, r := range rules {
		if !weak(r) {
			_, _ = taken.add(kind, view(kind, r), i+1) // these stay, even if they clash
		}
	}
	return slices.DeleteFunc(slices.Clone(rules), func(r Rule) bool {
		if !weak(r) {
			return false
		}
		_, other := taken.add(kind, view(kind, r), len(rules))
		return other != 0
	})
}
