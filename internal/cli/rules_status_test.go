package cli

import (
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

func TestTheStatusShowsTheLastReadAndTheTimeUnprotectedAndSaysWhatToDo(t *testing.T) {
	read := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	for state, advice := range map[publish.State]string{
		publish.Unreachable: "goes on trying", publish.Drift: "muster rules republish", publish.NotInForce: "until the cause is mended",
	} {
		var out strings.Builder
		err := printPublication(&out, "shop", publish.Publication{Kind: rule.Flow, Verified: 1, Expected: 2, Checked: read, Machines: []publish.Result{
			{Machine: "m1", State: state},
			{Machine: "m2", State: publish.Verified, Unprotected: &publish.Span{From: read.Add(-2300 * time.Millisecond), To: read}},
			{Machine: "m3", State: publish.Verified, Unprotected: &publish.Span{From: read.Add(-11 * time.Second), To: read, BeforeArrival: true}},
		}}, true)
		if StatusOf(err) != Incomplete || !strings.Contains(err.Error(), advice) {
			t.Errorf("%s: got %v, want %q", state, err, advice)
		}
		for _, want := range []string{"read at " + timeCell(read), "up to 3s, until " + timeCell(read) + "\n", "up to 11s, until " + timeCell(read) + " (longer if"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%q is not in:\n%s", want, out.String())
			}
		}
	}
}
