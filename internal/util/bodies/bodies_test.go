package bodies

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
)

var (
	rules     = Limit{MaxBytes: 8 << 20, Cost: JSON}
	heartbeat = Limit{MaxBytes: 100 << 10, Cost: Form, Anonymous: true}
)

// send returns the status of a body of unknown length. One that is taken stays charged until release.
func send(budget *Budget, limit Limit, body io.Reader, headers ...string) (status int, release func()) {
	r := httptest.NewRequest(http.MethodPost, "/", io.MultiReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Set(name, value)
	}
	budget.Share(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var refusal *Refusal
		if _, release, refusal = Read(w, r, limit); refusal != nil {
			status = refusal.Status
		} else {
			status = http.StatusOK
		}
	})).ServeHTTP(httptest.NewRecorder(), r)
	return status, release
}

func want(t *testing.T, budget *Budget, limit Limit, body string, status int, headers ...string) (release func()) {
	t.Helper()
	got, release := send(budget, limit, strings.NewReader(body), headers...)
	if got != status {
		t.Fatalf("%.30s… of %d bytes: got %d, want %d", body, len(body), got, status)
	}
	return release
}

var (
	longText     = `"` + strings.Repeat("a,{", 2_500_000) + `"`
	ordinaryList = strings.Repeat(`{"resource":"GET:/orders/{id}","count":100,"grade":1,"limitApp":"default"},`, 2000)
)

func TestALargeBodyIsRefusedWhileOthersHoldTheBudget(t *testing.T) {
	budget := new(Budget)
	release := want(t, budget, rules, longText, http.StatusOK)
	want(t, budget, rules, longText, http.StatusServiceUnavailable)
	want(t, budget, rules, ordinaryList, http.StatusOK)()
	release()
	want(t, budget, rules, longText, http.StatusOK)()
	if budget.used != 0 {
		t.Errorf("%d bytes stay charged", budget.used)
	}
}

func TestABodyThatCouldNeverBeServedIsToldSo(t *testing.T) {
	budget := new(Budget)
	want(t, budget, rules, strings.Repeat(`{},`, 1<<20), http.StatusRequestEntityTooLarge)
	want(t, budget, rules, strings.Repeat(" ", 8<<20+1), http.StatusRequestEntityTooLarge)
	want(t, budget, rules, "{}", http.StatusUnsupportedMediaType, "Content-Encoding: gzip")
	if budget.used != 0 {
		t.Errorf("%d bytes stay charged", budget.used)
	}
}

func TestStalledSendersStarveNeitherHeartbeatsNorOrdinaryChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The budget starts nearly full, and has room for just one sender of each size.
		budget := &Budget{used: largeCeiling - 16<<20 + 256<<10}
		for size := 4 << 20; size >= 256<<10; size /= 2 {
			for range 2 {
				stalled, sender := io.Pipe()
				defer sender.CloseWithError(io.ErrUnexpectedEOF)
				go send(budget, rules, io.MultiReader(strings.NewReader(longText[:size]), stalled))
				synctest.Wait()
			}
		}
		if budget.used > largeCeiling || budget.used < largeCeiling-1<<20 {
			t.Fatalf("the senders hold %d bytes", budget.used)
		}
		want(t, budget, heartbeat, "app=shop&ip=127.0.0.1&port=8719", http.StatusOK)()
		want(t, budget, rules, ordinaryList, http.StatusOK)()
	})
}

func TestAnonymousSendersLeaveRoomForTheLargestBody(t *testing.T) {
	budget, status := new(Budget), 0
	for range 100 {
		status, _ = send(budget, heartbeat, strings.NewReader(strings.Repeat("a", 100<<10)))
	}
	if status != http.StatusServiceUnavailable {
		t.Errorf("the last got %d", status)
	}
	want(t, budget, heartbeat, "app=shop&ip=127.0.0.1&port=8719", http.StatusOK)
	want(t, budget, rules, longText, http.StatusOK)
}
