package searchserver

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// verdict records how Require would end a test.
type verdict struct {
	testing.TB
	text string
}

func (v *verdict) Skip(args ...any)  { v.text = "skip: " + fmt.Sprint(args...) }
func (v *verdict) Fatal(args ...any) { v.text = "fail: " + fmt.Sprint(args...) }

func TestMissingServerFailsOnlyInCI(t *testing.T) {
	t.Setenv(URLVariable, "")
	t.Setenv("MUSTER_TEST_TOOLS", t.TempDir())
	_, err := Start(t.Context(), OpenSearch)
	for ci, want := range map[string]string{"": "skip: ", "true": "fail: "} {
		t.Setenv("CI", ci)
		got := &verdict{TB: t}
		daemon.Require(got, err)
		if !strings.HasPrefix(got.text, want) || !strings.Contains(got.text, "scripts/install-test-tools") {
			t.Errorf("with CI=%q got %q, want %q and what to run", ci, got.text, want)
		}
	}
}

func TestExistingServerTakesThePlaceOfBoth(t *testing.T) {
	t.Setenv(URLVariable, "http://127.0.0.1:9200/")
	server := StartFor(t, OpenSearch)
	if server.URL != "http://127.0.0.1:9200" || !server.External {
		t.Errorf("got %+v, want the server from the environment", server)
	}
}

func TestFailedStartShowsTheOutput(t *testing.T) {
	t.Setenv(URLVariable, "")
	_, err := Start(t.Context(), OpenSearch, "-XX:+NoSuchOption")
	if errors.Is(err, daemon.ErrNotInstalled) || errors.Is(err, daemon.ErrShort) {
		daemon.Require(t, err)
	}
	if err == nil || !strings.Contains(err.Error(), "NoSuchOption") {
		t.Errorf("Start = %v, want the JVM's complaint", err)
	}
}
