package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/cli/doctor"
)

// The tests read English, whatever the developer's locale is.
func init() { _ = os.Setenv("LANGUAGE", "en") }

func TestAReportIsInTheLocalesLanguageButItsJSONIsNot(t *testing.T) {
	t.Setenv("LC_ALL", "zh_CN.UTF-8")
	t.Setenv("LANGUAGE", "")
	report := doctor.Report{Checked: []string{"It has 3 jobs"}, Findings: []doctor.Finding{{
		Severity: doctor.Error, Area: doctor.Fleet, App: "not found",
		Problem: fetcher.Problem{Code: "no_worker", Message: "the job fetch has no worker", Fix: fetcher.FixNoWorker},
	}}}
	var text, asJSON strings.Builder
	_, _ = PrintReport(&text, report, false), PrintReport(&asJSON, report, true)
	const want = "共有 3 个任务。\n\nERROR: no_worker (fleet)\n  not found: 任务 fetch 没有工作节点\n  处理方法：请启动一个带 fetcher 角色的节点，或对某个节点取消排空。\n"
	if text.String() != want || !strings.Contains(asJSON.String(), fetcher.FixNoWorker) {
		t.Errorf("got\n%s\n%s", text.String(), asJSON.String())
	}
}

func TestAnEmptySearchSaysHowItWasRead(t *testing.T) {
	s := newSite(t)
	s.shop()
	s.ask("search --app shop blok 0").has(NotFound, `nothing found; the search was read as: resource ~ "*blok*" and resource ~ "*0*"`)
	s.ask("compare --app cart rt>9 s").has(Incomplete, "; the search was read as: rt > 9s")
}
