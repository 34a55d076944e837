package centre

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// UnreadableAmong returns the documents that are named as rules, and that no service can read as they are meant.
// It goes by names alone, and so needs no machine.
func UnreadableAmong(documents map[string]datasource.Document) (all []Proposal) {
	for _, location := range slices.Sorted(maps.Keys(documents)) {
		var flaws []Proposal
		kinds := possibleKinds(location)
		for _, kind := range kinds {
			found := config{location: location, kind: kind}.parse(documents[location])
			if found.unusable != nil {
				found.misread = found.unusable.Error()
			}
			if found.misread != "" {
				flaws = append(flaws, Proposal{Kind: kind, Location: location, Match: Unreadable, Rules: len(found.rules), Detail: found.misread})
			}
		}
		if len(flaws) > 0 && len(flaws) == len(kinds) {
			all = append(all, flaws[0])
		}
	}
	return all
}

var separators = regexp.MustCompile(`[-_.:]`)

// possibleKinds returns the kinds that the end of a config's name can stand for, if the app's name is not known.
// So my-param-flow-rules has two.
func possibleKinds(location string) (kinds []rule.Kind) {
	location = strings.ToLower(location)
	if !strings.Contains(path.Base(location), "rule") && !strings.Contains(location, "sentinel") {
		return nil
	}
	words := slices.DeleteFunc(separators.Split(path.Base(location), -1), func(word string) bool { return word == "json" || filler.ReplaceAllString(word, "") == "" })
	for i := range words {
		if kind, named := kindNamed(strings.Join(words[i:], "")); named {
			kinds = append(kinds, kind)
		}
	}
	if slices.Contains(kinds, rule.Flow) { // a gateway's flow rules are often kept under the name of the plain ones
		kinds = append(kinds, rule.Gateway)
	}
	return kinds
}
