package evaluator

import (
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/store"
)

// isFault reports whether a missing range means that one machine is not being collected.
func isFault(m query.Missing) bool { return m.Machine != "" && m.Cause != string(store.GapFirstSecond) }

// collectionStep takes what is missing in the window that ends at the given time.
func collectionStep(at time.Time, missing []query.Missing, expected int) step {
	s := step{at: at}
	for _, m := range missing {
		subject := incident.Subject{Machine: m.Machine}
		if isFault(m) && !slices.ContainsFunc(s.findings, func(f finding) bool { return f.Subject == subject }) {
			s.findings = append(s.findings, finding{subject, expr.True, incident.Facts{Expected: expected, Cause: m.Cause}})
		}
	}
	for i := range s.findings {
		s.findings[i].facts.Affected = len(s.findings)
	}
	return s
}
