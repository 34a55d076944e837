package rule

import "strings"

// FlowID returns the id under which a token server counts for the rule, or 0 if the rule needs no token server.
func FlowID(kind Kind, r Rule) int64 {
	if string(r["clusterMode"]) != "true" {
		return 0
	}
	if clustered, can := view(kind, r).(interface{ flowID() int64 }); can {
		return clustered.flowID()
	}
	return 0
}

// A Reference is a name in a rule that must be one that the service uses.
type Reference struct {
	Field, Name string
	// Regex says that the name is a pattern, and Entrance that it is the name of a context, not of a resource.
	Regex, Entrance bool
}

// References returns the names of resources and contexts on which the rule depends.
func References(kind Kind, r Rule) []Reference {
	if kind == System || kind == API {
		return nil
	}
	all := []Reference{{Field: "resource", Name: Subject(kind, r), Regex: kind != Gateway && string(r["regex"]) == "true"}}
	if kind == Flow && string(r["strategy"]) != "0" {
		const callChain = 2
		f := FlowOf(r)
		all = append(all, Reference{Field: "refResource", Name: f.RefResource, Entrance: f.Strategy == callChain})
	}
	return all
}

// Logged returns a resource's name as the metric log has it. The log separates its fields by "|".
func Logged(resource string) string { return strings.ReplaceAll(resource, "|", "_") }
