package api

import (
	"strconv"
	"time"

	"github.com/muster-metrics/muster/internal/access/audit"
)

// An AuditPage is entries of the audit log, the latest first.
type AuditPage struct {
	Entries []audit.Entry `json:"entries" nullable:"false"`
	Next    string        `json:"next,omitempty" doc:"The cursor of the next page"`
}

// Paged returns the cursor.
func (p AuditPage) Paged() Paging { return Paging{Next: p.Next} }

// Records implements Table.
func (p AuditPage) Records() [][]string {
	records := [][]string{{"time", "actor", "action", "app", "subject", "machine", "version", "reason", "before", "after", "count", "last"}}
	for _, e := range p.Entries {
		record := []string{e.Time.Format(time.RFC3339Nano), e.Actor, e.Action, e.App, e.Subject, e.Machine, "", e.Reason, string(e.Before), string(e.After), "", ""}
		if e.Version != 0 {
			record[6] = strconv.FormatInt(e.Version, 10)
		}
		if e.Count != 0 {
			record[10], record[11] = strconv.Itoa(e.Count), e.Last.Format(time.RFC3339Nano)
		}
		for i, cell := range record {
			record[i] = CSVText(cell)
		}
		records = append(records, record)
	}
	return records
}
