package sentinel

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

func TestCensus(t *testing.T) {
	const (
		ok   = "HTTP/1.0 200 OK\r\n\r\n"
		root = `[{"id":"r","resource":"machine-root"},`
	)
	check := func(answer behaviour, want string, wantErr error) {
		t.Helper()
		client := newClient()
		client.maxTreeBytes = 256 << 10
		census, err := client.Census(t.Context(), At(serve(t, "127.0.0.1", answer).address))
		if !errors.Is(err, wantErr) || err == nil && fmt.Sprint(census) != want || err != nil && strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v (%v), want %s (%v)", census, err, want, wantErr)
		}
	}
	check(sends(ok+root+`{"id":"1","parentId":"r","resource":"sentinel_default_context"},{"id":"2","parentId":"1","resource":"a"},{"id":"3","parentId":"2","resource":"b"},
		{"id":"4","parentId":"r","resource":"web"},{"id":"5","parentId":"4","resource":"a"}]`), "{[a b] 2 true}", nil)
	check(sends(ok+root+`{"id":"1","parentId":"r","resource":"of a Go service"}]`), "{[] 1 false}", nil)
	check(sends(ok+root+`{"id":"1"}`), "", ErrCutShort)
	check(sends(ok+root+`{"id":"1`), "", ErrCutShort)
	check(sends(ok+`{"secret":1}`), "", ErrNotSentinel)
	check(sends(ok+`[{"secret":1}]`), "", ErrNotSentinel)
	check(floods(ok+root, strings.Repeat(" ", 1000)+`{"id":"1"},`), "", ErrTooLarge)
}
