package rule

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"regexp"
	"slices"
)

// A Change is what became of one rule. An added one has no Before, and a removed one no After.
type Change struct {
	ID      int64    `json:"id"`
	Subject string   `json:"subject" doc:"The resource or API group, or a system rule's limits"`
	Before  Rule     `json:"before,omitempty" doc:"Absent if the rule is new"`
	After   Rule     `json:"after,omitempty" doc:"Absent if the rule is removed"`
	Fields  []string `json:"fields,omitempty" doc:"Those that differ, if it has both"`
}

// Diff matches rules by id. Order does not count.
func Diff(kind Kind, before, after []Rule) []Change {
	changes, earlier := []Change{}, map[int64]Rule{}
	for _, r := range before {
		earlier[r.ID()] = r
	}
	for _, r := range after {
		change := Change{ID: r.ID(), Before: earlier[r.ID()], After: r}
		delete(earlier, r.ID())
		if change.Before != nil {
			change.Fields = differing(change.Before, r)
			if change.Fields == nil {
				continue
			}
		}
		change.Subject = Subject(kind, r)
		changes = append(changes, change)
	}
	for _, id := range slices.Sorted(maps.Keys(earlier)) {
		changes = append(changes, Change{ID: id, Subject: Subject(kind, earlier[id]), Before: earlier[id]})
	}
	return changes
}

func differing(a, b Rule) (names []string) {
	both := maps.Clone(a)
	maps.Copy(both, b)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if !sameValue(a[name], b[name]) {
			names = append(names, name)
		}
	}
	return names
}

var longNumbers = regexp.MustCompile(`\d{16,}`)

// sameValue treats 1.0 and 1 as equal, but not two long ids that would round to the same float.
func sameValue(a, b json.RawMessage) bool {
	if bytes.Equal(a, b) {
		return true
	}
	var x, y any
	return json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y) &&
		slices.Equal(longNumbers.FindAllString(string(a), -1), longNumbers.FindAllString(string(b), -1))
}

// HighestID returns 0 for a list without ids.
func HighestID(rules []Rule) (highest int64) {
	for _, r := range rules {
		highest = max(highest, r.ID())
	}
	return highest
}

// Number assigns ids. A rule without one gets the id of the matching earlier rule, or else the next after
// last. It also returns the highest id that has ever been used.
func Number(kind Kind, rules, earlier []Rule, last int64) ([]Rule, int64) {
	rules, taken := slices.Clone(rules), map[int64]bool{}
	for i, r := range rules {
		if taken[r.ID()] {
			rules[i] = r.WithID(0)
		}
		taken[r.ID()] = true
		if r.ID() < maxID/2 { // a huge id from outside must not exhaust the range
			last = max(last, r.ID())
		}
	}
	exactly := func(r Rule) string { return string(marshal(r.WithID(0))) }
	for _, keyOf := range []func(Rule) string{exactly, func(r Rule) string { return Identity(kind, r) }} {
		free := map[string][]int64{}
		for _, r := range earlier {
			if !taken[r.ID()] {
				free[keyOf(r)] = append(free[keyOf(r)], r.ID())
			}
		}
		for i, r := range rules {
			if r.ID() != 0 {
				continue
			}
			if key := keyOf(r); len(free[key]) > 0 {
				rules[i], taken[free[key][0]], free[key] = r.WithID(free[key][0]), true, free[key][1:]
			}
		}
	}
	for i, r := range rules {
		if r.ID() == 0 {
			last++
			rules[i] = r.WithID(last)
		}
	}
	return rules, last
}
