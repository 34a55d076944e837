package sentinel

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"testing"
)

// Check is a pure function: nothing here is dialled.
func TestGuardCheck(t *testing.T) {
	check := func(guard Guard, reason string, targets ...string) {
		t.Helper()
		for _, target := range targets {
			err := guard.Check(netip.MustParseAddrPort(target))
			if reason == "" && err != nil || reason != "" && (!errors.Is(err, ErrForbidden) || !strings.Contains(err.Error(), reason)) {
				t.Errorf("%s: got %v, want %q", target, err, reason)
			}
		}
	}
	const allowed, outside, never = "", "outside --allow-targets", "link-local"
	loopback := []string{"127.0.0.1:1", "127.255.0.9:1", "[::1]:1", "[::ffff:127.0.0.1]:1"}

	private := Guard{Allowed: DefaultTargets(false)}
	check(private, allowed, "10.0.0.5:1", "172.16.0.1:1", "172.31.255.254:1", "192.168.1.1:1", "[fd12::1]:1", "[::ffff:10.0.0.5]:1")
	check(private, outside, "172.15.255.254:1", "172.32.0.1:1", "100.64.0.1:1", "192.0.2.1:1", "[2001:db8::1]:1", "[::ffff:192.0.2.1]:1")
	check(private, outside, loopback...)
	check(Guard{Allowed: DefaultTargets(true)}, allowed, loopback...)
	check(Guard{}, outside, "10.0.0.5:1", "127.0.0.1:1")

	own := netip.MustParseAddrPort("127.0.0.1:8080")
	everything := Guard{
		Allowed:  []netip.Prefix{netip.MustParsePrefix("0.0.0.0/0"), netip.MustParsePrefix("::/0")},
		Reserved: func(target netip.AddrPort) bool { return target == own },
	}
	check(everything, never, "169.254.0.1:1", "[::ffff:169.254.0.1]:1", "[fe80::1]:1", "[fd12::1%eth0]:1",
		"0.0.0.0:1", "[::]:1", "224.0.0.1:1", "255.255.255.255:1", "10.0.0.5:0")
	check(everything, "belongs to Muster", "127.0.0.1:8080", "[::ffff:127.0.0.1]:8080")
	check(everything, allowed, "127.0.0.1:8081", "192.0.2.1:1")
}

func TestAMockOutsideTheAllowListReceivesNothing(t *testing.T) {
	outside := serve(t, "127.0.0.2", sends(okHeader))
	client := NewClient(allow("127.0.0.1/32"), longTimeout)

	for _, status := range []int{301, 302, 303, 307, 308} {
		inside := serve(t, "127.0.0.1", sends(fmt.Sprintf("HTTP/1.1 %d Moved\r\nLocation: http://%s/metric\r\n\r\n", status, outside.address)))
		wantFailure(t, client, inside.address, ErrNotSentinel, "redirects are not followed")
	}
	mapped := netip.AddrPortFrom(netip.MustParseAddr("::ffff:127.0.0.2"), outside.address.Port())
	wantFailure(t, client, outside.address, ErrForbidden, "outside --allow-targets")
	wantFailure(t, client, mapped, ErrForbidden, "outside --allow-targets")

	port := strconv.Itoa(int(outside.address.Port()))
	for _, announced := range [][2]string{
		{outside.address.String() + "#", "1"}, {outside.address.String() + "/?", "1"}, {"127.0.0.1@127.0.0.2", port},
		{"127.2", port}, {"127.0.0.02", port}, {"0x7f000002", port}, {"127.0.0.2 ", port},
		{"127.0.0.1", "1@" + outside.address.String()}, {"127.0.0.2", strconv.Itoa(int(outside.address.Port()) + 65536)},
	} {
		if beat, err := ParseHeartbeat(url.Values{"ip": {announced[0]}, "port": {announced[1]}}); err == nil {
			t.Errorf("%q was taken for %s", announced, beat.Address)
		}
	}

	// Connections are accepted in order, so any earlier one is counted by now.
	read(t, NewClient(allow("127.0.0.2/32"), longTimeout), mapped).Release()
	if calls := outside.calls.Load(); calls != 1 {
		t.Errorf("the mock got %d calls besides the one that was allowed", calls-1)
	}
}

func TestAnUnknownReplyIsNeverQuoted(t *testing.T) {
	client := newClient()
	for _, reply := range []string{
		"SECRET\r\n\r\n",
		"HTTP/1.1 SECRET\r\n\r\n",
		"HTTP/1.1 403 SECRET\r\n\r\nSECRET",
		"HTTP/1.1 400 Bad Request\r\n\r\nUnknown command SECRET",
		"HTTP/1.1 302 Found\r\nLocation: http://127.0.0.1:SECRET/\r\n\r\n",
		"HTTP/1.1 200 OK\r\nSECRET\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: SECRET\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: SECRET\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nSECRET\r\n\r\n",
		okHeader + "SECRET\n",
	} {
		_, err := client.Metrics(t.Context(), At(serve(t, "127.0.0.1", sends(reply)).address), 1, 2)
		if err == nil || strings.Contains(strings.ToUpper(err.Error()), "SECRET") {
			t.Errorf("%q: got %v", reply, err)
		}
	}
}
