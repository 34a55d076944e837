package rule

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// clients is a set of groups of releases. The releases of one group treat rules alike.
type clients uint16

// Each Java group is named after its first release. The first has all older ones too.
const (
	java160 clients = 1 << iota
	java170
	java180
	java181
	java183
	java186
	java187
	java1810
	golang

	before180 = java160 | java170
	before183 = before180 | java180 | java181
	before187 = before183 | java183 | java186
	since187  = java187 | java1810
	java      = before187 | since187
	all       = java | golang
)

// groupStarts has the minor and the patch number of the first release of each Java group after the first.
var groupStarts = [...][]int{{7, 0}, {8, 0}, {8, 1}, {8, 3}, {8, 6}, {8, 7}, {8, 10}}

// clientOf returns the group of an announced version, or 0 if that is not known.
func clientOf(version string) clients {
	if strings.HasSuffix(version, "-go") {
		return golang
	}
	var major, minor, patch int
	// The previews of 2.0 branch from the middle of 1.8, so their number says nothing about their rules.
	if _, err := fmt.Sscanf(version, "%d.%d.%d", &major, &minor, &patch); err != nil || major > 1 {
		return 0
	}
	client := java160
	for _, start := range groupStarts {
		if major == 1 && slices.Compare([]int{minor, patch}, start) >= 0 {
			client <<= 1
		}
	}
	return client
}

// clients returns those that have the commands for a kind.
func (k Kind) clients() clients {
	if k == Gateway || k == API {
		return java
	}
	return all
}

// lacking lists the fields that old clients do not have, with the value that Read gives when one is absent.
var lacking = []struct {
	on          clients
	name, value string
	inCluster   bool
}{
	{on: before187, name: "regex", value: "false"},
	{on: java160, name: "minRequestAmount", value: "5"},
	{on: before180, name: "slowRatioThreshold", value: "1"},
	{on: before180, name: "statIntervalMs", value: "1000"},
	{before180 | java180, "resourceTimeout", "2000", true},
	{before180 | java180, "clientOfflineTime", "2000", true},
	{before180 | java180, "resourceTimeoutStrategy", "0", true},
	{before180 | java180, "acquireRefuseStrategy", "0", true},
}

// HeldBy returns the list that a machine of that version hands back after it has taken the rules. Compare
// its reply with this list, since an old client drops the fields that it lacks, and a Java client keeps one of
// two equal rules. Flaws says where a dropped field matters.
func HeldBy(kind Kind, rules []Rule, version string) []Rule {
	client := clientOf(version)
	if client&java == 0 || kind == System || kind == API {
		return rules
	}
	held, seen := make([]Rule, 0, len(rules)), map[string]bool{}
	for _, r := range rules {
		r = maps.Clone(r)
		for _, field := range lacking {
			var config Rule
			switch {
			case field.on&client == 0:
			case !field.inCluster && r[field.name] != nil:
				r[field.name] = json.RawMessage(field.value)
			case field.inCluster && json.Unmarshal(r["clusterConfig"], &config) == nil && config[field.name] != nil:
				config[field.name] = json.RawMessage(field.value)
				r["clusterConfig"] = marshal(config)
			}
		}
		// No two gateway rules with a paramItem are equal to a client.
		if key := string(marshal(r.WithID(0))); !seen[key] || r["paramItem"] != nil {
			held, seen[key] = append(held, r), true
		}
	}
	return held
}
