package sentinel

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
)

func TestRulesTravelInABodyWhereTheClientTakesOne(t *testing.T) {
	seen := make(chan string, 1)
	machine := serve(t, "127.0.0.1", func(conn net.Conn, r *http.Request) {
		seen <- fmt.Sprint(r.Method, " ", r.Header.Get("Content-Type"), " ", r.ContentLength, " ", len(r.FormValue("data")))
		sends(okHeader+"success")(conn, r)
	})
	write := func(version string, size int) error {
		command := Command{Name: "setRules", Parameters: url.Values{"data": {strings.Repeat("x", size)}}, Write: true}
		_, err := newClient().Call(t.Context(), At(machine.address), version, command)
		return err
	}
	const post = "POST application/x-www-form-urlencoded 105 100"
	for version, want := range map[string]string{"1.8.9": post, "1.6.0": post, "1.0.4-go": post, "1.10.0": post, "1.5.2": "GET  0 100"} {
		if err := write(version, 100); err != nil {
			t.Fatal(err)
		}
		if got := <-seen; got != want {
			t.Errorf("%s: got %s, want %s", version, got, want)
		}
	}
	if err := write("1.5.2", 5000); !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "1.6.0 or later") || len(seen) > 0 {
		t.Errorf("a long list for an old client gave %v", err)
	}
}

func TestAPortThatClosesOnALongListNamesNettysLimit(t *testing.T) {
	machine := serve(t, "127.0.0.1", func(conn net.Conn, _ *http.Request) { _ = conn.Close() })
	for size, want := range map[int]error{100: ErrHungUp, maxNettyBodyBytes: ErrRefused} {
		command := Command{Name: "setRules", Parameters: url.Values{"data": {strings.Repeat("x", size)}}, Write: true}
		_, err := newClient().Call(t.Context(), At(machine.address), "1.8.9", command)
		if !errors.Is(err, want) || strings.Contains(err.Error(), "1 MiB") != (size > 100) {
			t.Errorf("%d bytes gave %v, want %v", size, err, want)
		}
	}
}

func TestACommandsFailureIsNamedAndAStrangeReplyNeverQuoted(t *testing.T) {
	check := func(answer behaviour, write bool, want error, text string) {
		t.Helper()
		client := newClient()
		_, err := client.Call(t.Context(), At(serve(t, "127.0.0.1", answer).address), "1.8.9", Command{Name: "x", Write: write})
		if got := fmt.Sprint(err); !errors.Is(err, want) || !strings.Contains(got, text) || strings.Contains(got, "SECRET") || holdsMemory(client) {
			t.Errorf("got %v, want %v with %q", err, want, text)
		}
	}
	const refused = "HTTP/1.0 400 Bad Request\r\n\r\n"
	check(sends(okHeader+strings.Repeat("x", 3*unchargedReplyBytes)), false, nil, "")
	check(sends(refused+"Unknown command `x`"), false, ErrUnsupported, "")
	check(sends(refused+`rule 2 ("a") is refused: no call chains`), true, ErrRefused, "no call chains")
	check(sends(refused+"SECRET"), true, ErrRefused, "sentinel-record.log")
	check(sends("HTTP/1.1 413 Request Entity Too Large\r\nContent-Length: 0\r\n\r\n"), true, ErrRefused, "netty-http transport takes 1 MiB")
	check(sends(okHeader+"SECRET"), true, ErrNotSentinel, "")
	check(sends(okHeader+"partial success (write data source failed)"), true, ErrNotSaved, "")
	check(sends("HTTP/1.0 200 OK\r\nContent-Length: 4\r\n\r\n[\"查询\"]"), false, ErrGarbled, "")
	check(floods(okHeader, "x"), false, ErrTooLarge, "8 MiB")
}
