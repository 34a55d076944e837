package cli

import (
	"strings"
	"testing"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/cli/doctor"
)

func TestAReportGivesEachFixOnceAndStaysText(t *testing.T) {
	var report doctor.Report
	for range shownFindings + 2 {
		report.Findings = append(report.Findings, doctor.Finding{
			Severity: doctor.Warning, Area: doctor.Fleet, App: controlCharacters, Problem: fetcher.Problem{Code: "noisy", Message: controlCharacters, Fix: "Hush."},
		})
	}
	var out strings.Builder
	status, text := StatusOf(PrintReport(&out, report, false)), out.String()
	if status != Warned || !strings.HasPrefix(text, "WARNING: noisy (fleet)\n") || !strings.HasSuffix(text, "  and 2 more: see --json\n  Fix: Hush.\n") ||
		strings.Count(text, "\n") != shownFindings+3 || strings.ContainsFunc(strings.ReplaceAll(text, "\n", ""), unprintable) {
		t.Errorf("got status %d and %q", status, text)
	}
}
