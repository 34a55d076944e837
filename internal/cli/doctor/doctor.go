// Package doctor finds what is wrong with a node, its back ends and its fleet,
// and says how to fix each thing. It only reads.
package doctor

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/transport"
)

// A Severity says how soon to act.
type Severity string

// The severities, the most severe first.
const (
	Error   Severity = "error"   // something is not collected, or not protected
	Warning Severity = "warning" // numbers are wrong, or trouble is near
	Note    Severity = "note"    // worth knowing, or not checked
)

// An Area is a part of an installation.
type Area string

// The areas.
const (
	NodeArea     Area = "node"
	Dashboard    Area = "dashboard"
	Coordinator  Area = "coordinator"
	Store        Area = "store"
	Fleet        Area = "fleet"
	ConfigCentre Area = "centre"
)

// CodeNoAnswer is the code of a finding that the node or dashboard could not list the machines.
const CodeNoAnswer = "no_answer"

// A Finding is one problem. Its texts can hold untrusted names.
type Finding struct {
	Severity Severity `json:"severity"`
	Area     Area     `json:"area"`
	App      string   `json:"app,omitempty"`
	Machine  string   `json:"machine,omitempty"`
	fetcher.Problem
}

// A Report is the result of some checks.
type Report struct {
	// Checked says in words what was looked at.
	Checked []string `json:"checked"`
	// Findings are sorted by severity, and those with the same fix are adjacent.
	Findings []Finding `json:"findings"`
}

// A Check looks at one thing, and adds to a report. It returns soon after its context ends.
type Check func(context.Context, *Report)

// Run runs the checks concurrently, and merges their reports.
func Run(ctx context.Context, checks ...Check) Report {
	parts := make([]Report, len(checks))
	var running sync.WaitGroup
	for i, check := range checks {
		running.Go(func() { check(ctx, &parts[i]) })
	}
	running.Wait()
	all := Report{Checked: []string{}, Findings: []Finding{}}
	for _, part := range parts {
		all.Checked, all.Findings = append(all.Checked, part.Checked...), append(all.Findings, part.Findings...)
	}
	severityOrder := []Severity{Error, Warning, Note}
	slices.SortStableFunc(all.Findings, func(a, b Finding) int {
		return cmp.Or(slices.Index(severityOrder, a.Severity)-slices.Index(severityOrder, b.Severity),
			cmp.Compare(a.Area, b.Area), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Fix, b.Fix), cmp.Compare(a.App, b.App))
	})
	return all
}

// Count returns how many findings have a severity.
func (r Report) Count(severity Severity) (count int) {
	for _, f := range r.Findings {
		if f.Severity == severity {
			count++
		}
	}
	return count
}

func (r *Report) checked(format string, values ...any) {
	r.Checked = append(r.Checked, fmt.Sprintf(format, values...))
}

func (r *Report) add(severity Severity, area Area, code, message, fix string) {
	r.Findings = append(r.Findings, Finding{Severity: severity, Area: area, Problem: fetcher.Problem{Code: code, Message: message, Fix: fix}})
}

// addForMachine adds a finding about a machine, or about its app if it has no address.
func (r *Report) addForMachine(machine transport.Machine, severity Severity, code, message, fix string) {
	r.add(severity, Fleet, code, message, fix)
	added := &r.Findings[len(r.Findings)-1]
	added.App = machine.App
	if machine.IP.IsValid() {
		added.Machine = machine.Address().String()
	}
}
