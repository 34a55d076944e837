package api

import (
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/review"
)

// A Review is the findings on one app or all, and one page of their resources.
type Review struct {
	Period
	Paging
	Findings        []review.Finding  `json:"findings" nullable:"false" doc:"The worst first, up to 1,000. Only on the first page"`
	FindingsOmitted int               `json:"findingsOmitted,omitempty" doc:"How many are left out; review one app to see them"`
	Apps            []review.App      `json:"apps" nullable:"false" doc:"Those that had a machine in the range"`
	Resources       []review.Resource `json:"resources" nullable:"false"`
}

// Records implements Table.
func (r Review) Records() [][]string {
	records := [][]string{{
		"app", "resource", "state", "stored", "findings", "calls", "blocked", "demand", "demand_at_most", "at", "within_seconds", "machine",
		"limit", "shared_demand", "headroom", "change", "change_at_most",
	}}
	apps := map[string]review.App{}
	for _, a := range r.Apps {
		apps[a.App] = a
	}
	present := func(n int64) string {
		if n == 0 {
			return ""
		}
		return strconv.FormatInt(n, 10)
	}
	for _, row := range r.Resources {
		var findings []string
		for _, kind := range row.Findings {
			findings = append(findings, string(kind))
		}
		app, at, limit := apps[row.App], "", optional(row.Limit)
		if !row.At.IsZero() {
			at = instant(row.At)
		}
		if !app.RulesKnown {
			limit = "unknown"
		}
		records = append(records, []string{
			CSVText(row.App), CSVText(row.Resource), app.Data.State, number(app.Data.Stored), strings.Join(findings, " "),
			strconv.FormatInt(row.Calls, 10), strconv.FormatInt(row.Blocked, 10), strconv.FormatInt(row.Demand, 10), present(row.DemandAtMost),
			at, present(row.WithinSeconds), CSVText(row.Machine), limit, present(row.SharedDemand), optional(row.Headroom), optional(row.Change), optional(row.ChangeAtMost),
		})
	}
	return records
}

// A Suggestion is a count for a flow rule, with its replay. It saves nothing.
type Suggestion struct {
	Period
	review.Suggestion
	Replay   *RuleReplay `json:"replay,omitempty" doc:"Of the count on the traffic as it was, without growth. Its range may be shorter"`
	NoReplay string      `json:"noReplay,omitempty" doc:"Why there is no replay"`
}
