package remote

import (
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// hosts is a transport on which the port of an address says how it behaves. It records the ports that were called.
type hosts struct{ called string }

const closed, hanging, failing, working, redirecting, endless = "1", "2", "3", "4", "5", "6"

type zeros struct{}

func (zeros) Read(p []byte) (int, error) { return len(p), nil }

func (h *hosts) RoundTrip(r *http.Request) (*http.Response, error) {
	h.called += r.URL.Port()
	response := &http.Response{StatusCode: http.StatusOK, Body: http.NoBody}
	switch r.URL.Port() {
	case closed:
		return nil, errors.New("connection refused")
	case hanging:
		<-r.Context().Done()
		return nil, r.Context().Err()
	case failing:
		response.StatusCode = http.StatusServiceUnavailable
	case redirecting:
		response.StatusCode, response.Header = http.StatusTemporaryRedirect, http.Header{"Location": {"http://127.0.0.1:" + working}}
	case endless:
		response.Body = io.NopCloser(zeros{})
	}
	return response, nil
}

func clientOf(t *testing.T, ports ...string) (*Client, *hosts) {
	var urls []string
	for _, port := range ports {
		urls = append(urls, "http://127.0.0.1:"+port)
	}
	h := &hosts{}
	c, err := New("Nacos", urls, h)
	if err != nil {
		t.Fatal(err)
	}
	return c, h
}

func TestItStaysWithTheAddressThatAnswers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, h := clientOf(t, closed, hanging, failing, working)
		for range 2 {
			if reply, err := c.Do(t.Context(), Request{}); err != nil || reply.Status != http.StatusOK {
				t.Errorf("got %d (%v)", reply.Status, err)
			}
		}
		if h.called != "12344" {
			t.Errorf("it called %s", h.called)
		}
	})
}

func TestTheNextCallGoesElsewhereAfterALostWriteOrADeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, h := clientOf(t, closed, hanging, working)
		_, lost := c.Do(t.Context(), Request{Once: true})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, late := c.Do(ctx, Request{})
		if _, err := c.Do(t.Context(), Request{}); lost == nil || !errors.Is(late, context.DeadlineExceeded) || err != nil || h.called != "124" {
			t.Errorf("it called %s, and got %v, %v and %v", h.called, lost, late, err)
		}
	})
}

func TestAnErrorNamesEachAddressAndItsCause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, h := clientOf(t, closed, redirecting, endless)
		c.maxReplyMiB = 1
		_, err := c.Do(t.Context(), Request{})
		for _, want := range []string{":1 does not answer: connection refused", ":5 answers HTTP 307, and redirects are not followed", ":6 sent a reply of over 1 MiB"} {
			if err == nil || !strings.Contains(err.Error(), want) || h.called != "156" {
				t.Errorf("it called %s and got %v, want %q", h.called, err, want)
			}
		}
	})
}

func TestABadURLIsRefusedAndNotShown(t *testing.T) {
	for url, want := range map[string]string{
		"http://u:s3cret@127.0.0.1": "password", "http://u:1/s3cret@127.0.0.1": "password", "u:s3cret@127.0.0.1": "password",
		"http://127.0.0.1/?accessToken=s3cret": `no "?"`, "127.0.0.1:8848": "http://", "http://:1": "a host",
	} {
		if _, err := New("Nacos", []string{url}, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s gives %v", url, err)
		}
	}
}
