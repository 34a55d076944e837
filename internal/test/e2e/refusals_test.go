package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
)

// beat posts a heartbeat, and returns the answer.
func (s *site) beat(app, ip, port string) string {
	s.t.Helper()
	response, err := http.PostForm("http://"+s.Addr+"/registry/machine", url.Values{"app": {app}, "ip": {ip}, "port": {port}})
	s.must(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	s.must(err)
	return string(answer)
}

func TestNothingOutsideAllowTargetsIsDialled(t *testing.T) {
	s := serve(t, "--allow-targets", "127.0.0.1/32")
	healthy := s.ordinary("healthy")
	outside := s.prepare(simulator.Spec{App: "outside", Listen: "127.0.0.2:0"}, healthy.traffic, 0)
	number := int(outside.Address.Port())
	port := strconv.Itoa(number)

	for _, odd := range [][2]string{
		{outside.Address.String() + "#", "1"}, {"127.0.0.1@127.0.0.2", port}, {"127.0.0.2/", port}, {"0177.0.0.2", port},
		{"2130706434", port}, {"127.0.0.1", "1@" + outside.Address.String()}, {"127.0.0.2", strconv.Itoa(number + 65536)},
	} {
		if answer := s.beat("odd", odd[0], odd[1]); !strings.Contains(answer, `"success":false`) {
			t.Errorf("ip %q and port %q got %s", odd[0], odd[1], answer)
		}
	}
	for app, ip := range map[string]string{"plain": "127.0.0.2", "mapped": "::ffff:127.0.0.2"} {
		s.beat(app, ip, port)
		s.awaitTarget(app, failing("forbidden", "--allow-targets"))
	}
	_, own, _ := strings.Cut(s.Addr, ":")
	s.beat("ourselves", "127.0.0.1", own)
	s.awaitTarget("ourselves", failing("forbidden", "belongs to Muster"))

	redirecting := s.prepare(simulator.Spec{App: "redirecting"}, healthy.traffic, 0)
	redirecting.SetFault(simulator.Raw(fmt.Sprintf("HTTP/1.1 302 Found\r\nLocation: http://%s/metric\r\n\r\n", outside.Address)))
	s.announce(redirecting)
	s.awaitTarget("redirecting", failing("not_sentinel", "redirects are not followed"))

	s.exact(healthy)
	if count := outside.Requests(); count > 0 {
		t.Errorf("the machine outside --allow-targets got %d requests", count)
	}
}

func TestHugeInputIsRefusedWhileOthersStayExact(t *testing.T) {
	s := serve(t)
	healthy := s.ordinary("healthy")
	if answer := s.beat(strings.Repeat("x", 4<<20), "127.0.0.1", "8719"); !strings.Contains(answer, `"success":false`) || !strings.Contains(answer, "KiB") || len(answer) > 500 {
		t.Errorf("a 4 MB app name got %.500s", answer)
	}
	for cause, fault := range map[string]simulator.Fault{"lines at which Sentinel stops": simulator.EndlessReply, "a line is longer": simulator.EndlessLine} {
		v := s.prepare(simulator.Spec{App: cause}, healthy.traffic, time.Minute)
		v.SetFault(fault)
		s.announce(v)
		s.awaitTarget(cause, failing("too_large", cause))
		defer func() {
			v.SetFault(nil)
			s.exact(v)
		}()
	}
	s.exact(healthy)
	apps, err := muster.Stock[[]string](s.ctx, s.Client, "/app/names.json")
	if err != nil || len(apps) != 3 {
		t.Errorf("the apps are %.100q (%v), want three", apps, err)
	}
}
