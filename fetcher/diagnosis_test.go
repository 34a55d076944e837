package fetcher

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/muster-metrics/muster/internal/sentinel"
)

func TestAPortThatAnsweredAndNowRefusesIsExplainedAsARestart(t *testing.T) {
	inWorld(t, func(w *world) {
		fail := func(s *service, cause error) {
			s.fault = func([]byte) ([]byte, error) { return nil, fmt.Errorf("%w: %w", sentinel.ErrUnreachable, cause) }
			w.run(2, s)
		}
		want := func(s *service, advice, not string) {
			t.Helper()
			if p := w.diagnosis(s).Error; p == nil || p.Code != "unreachable" || !strings.Contains(p.Fix, advice) || strings.Contains(p.Fix, not) {
				w.Errorf("got %+v, want advice on %q and none on %q", p, advice, not)
			}
		}
		const restart, network = "spring.cloud.sentinel.eager=true", "container"
		never, restarted := w.announce("shop", 1, busy(1)), w.announce("shop", 2, busy(1))
		fail(never, syscall.ECONNREFUSED)
		want(never, network, restart)

		w.run(3, restarted)
		fail(restarted, os.ErrDeadlineExceeded)
		want(restarted, network, restart)
		fail(restarted, syscall.ECONNREFUSED)
		want(restarted, restart, network)
		w.crash(0)
		w.run(2, restarted)
		want(restarted, restart, network)
	})
}
