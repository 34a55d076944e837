package cli

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"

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
		for _, want := range []string{"read at " + timeCell(read), "up to 3s, until " + timeCell(read) + "  ", "up to 11s, until " + timeCell(read) + " *", "* Longer if"} {
			if !strings.Contains(out.String(), want) {
				t.Errorf("%q is not in:\n%s", want, out.String())
			}
		}
	}
}

func TestVanishedMachinesAreANoteThatDoesNotFailTheStatus(t *testing.T) {
	node := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, `{"kinds":[{"kind":"flow","verified":1,"expected":1,"summary":"1 of 1 verified"}],
			"vanished":{"count":1,"until":"2026-01-02T03:04:05Z","message":"set eager","machines":[{"machine":"127.0.0.2:8719"}]}}`)
	}))
	defer node.Close()
	var out strings.Builder
	command, err := kong.Must(&Rules{}, kong.Writers(&out, &out)).Parse([]string{"--url", node.URL, "status", "shop"})
	if err != nil {
		t.Fatal(err)
	}
	command.BindTo(t.Context(), (*context.Context)(nil))
	status := StatusOf(command.Run())
	result{t: t, out: out.String(), status: status}.has(OK, "1 of 1 verified", "shown until", "set eager", "127.0.0.2:8719")
}
