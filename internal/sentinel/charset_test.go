package sentinel

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"
)

func TestNamesAreDoubtedUntilTheMachineRepeatsOneUnchanged(t *testing.T) {
	const (
		servlet = "HTTP/1.1 200 \r\n\r\n"
		typed   = "HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset=utf-8\r\n\r\n"
		echo    = servlet + "Not find cNode with id muster-charset-"
	)
	for name, c := range map[string]struct {
		header, resource, origin string
		garbled                  bool
		probes                   int64
	}{
		"Chinese in Latin-1":             {servlet, "??", echo + "?\xe9", true, 1},
		"behind a proxy that sets types": {typed, "??", echo + "?\xe9", true, 1},
		"Latin-1 in Latin-1":             {servlet, "caf\xe9", "", true, 0},
		"through a JVM in GBK":           {servlet, "涓嬪崟", echo + "涓嬅\ufffd", true, 1},
		"the check is out of reach":      {servlet, "??", "HTTP/1.1 403 \r\n\r\n", true, 1},
		"a servlet in UTF-8":             {servlet, "/a?b", echo + "下é", false, 1},
		"a Go service":                   {typed, "/a?b", "HTTP/1.1 400 \r\n\r\nUnknown command `origin`", false, 1},
		"Chinese from Netty":             {typed, "下单", "", false, 0},
		"simple-http":                    {okHeader, "/a?b", "", false, 0},
		"plain ASCII":                    {servlet, "/a", "", false, 0},
	} {
		t.Run(name, func(t *testing.T) {
			machine := serve(t, "127.0.0.1", func(conn net.Conn, r *http.Request) {
				if strings.HasPrefix(r.URL.Path, "/origin") {
					fmt.Fprint(conn, c.origin)
				} else {
					fmt.Fprintf(conn, "%s5000|%s|1|0|1|0|0\n", c.header, c.resource)
				}
			})
			client := NewClient(Guard{Allowed: []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")}}, longTimeout)
			const pulls = 3
			for range pulls {
				reply, err := client.Metrics(t.Context(), At(machine.address), 0, 10)
				if err != nil || reply.Garbled != c.garbled {
					t.Fatalf("got %+v, %v", reply, err)
				}
				reply.Release()
			}
			if probes := machine.calls.Load() - pulls; probes != c.probes {
				t.Errorf("it was checked %d times, want %d", probes, c.probes)
			}
			if _, err := client.Call(t.Context(), At(machine.address), "1.8.9", Command{Name: "getRules"}); errors.Is(err, ErrGarbled) != c.garbled || (err != nil) != c.garbled {
				t.Errorf("a command gives %v", err)
			}
		})
	}
}
