package stockapi

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/machines/calltree"
	"github.com/muster-metrics/muster/internal/sentinel"
)

func TestErrorsGetTheStockDashboardsStatusAndCode(t *testing.T) {
	for _, test := range []struct {
		err    error
		status int
		body   string
	}{
		{nil, 200, `{"success":true,"code":0,"msg":"success","data":7}`},
		{errors.New("no"), 200, `{"success":false,"code":-1,"msg":"no","data":null}`},
		{withStatus(400, errors.New("bad")), 400, `"code":-1,"msg":"bad"`},
		{fmt.Errorf("read: %w", sentinel.ErrUnsupported), 200, `"code":4041`},
		{access.ErrForbidden, 403, `"code":-1`},
	} {
		w := httptest.NewRecorder()
		respond(w, 7, test.err)
		if w.Code != test.status || !strings.Contains(w.Body.String(), test.body) {
			t.Errorf("%v: got %d %s", test.err, w.Code, w.Body)
		}
	}
}

func TestASpanHasTheWholeSecondsBetweenItsEnds(t *testing.T) {
	for form, want := range map[string]string{
		"app=a&startTime=1000&endTime=3000":  "1 4 <nil>",
		"app=a&startTime=1001&endTime=3999":  "2 4 <nil>",
		"app=a&endTime=100000":               "40 101 <nil>",
		"app=a&startTime=-5&endTime=0":       "0 1 <nil>",
		"app=a&startTime=0&endTime=3600001":  "more than 1h apart",
		"app=a&startTime=soon&endTime=10000": `startTime "soon"`,
		"endTime=1":                          "app is missing",
	} {
		r := &request{Request: httptest.NewRequestWithContext(access.WithCaller(t.Context(), access.Anyone()), http.MethodGet, "/?"+form, nil)}
		r.err = parseForm(r.Request)
		span, err := r.span(time.Minute)
		if got := fmt.Sprint(span.From, span.To, err); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", form, got, want)
		}
	}
}

func TestSearchKeepsThePathToAMatchAndWhatIsBelowIt(t *testing.T) {
	calls := []calltree.Call{
		{ID: "1", ParentID: "0", Resource: "web"}, {ID: "2", ParentID: "1", Resource: "/Order"}, {ID: "3", ParentID: "2", Resource: "db"},
		{ID: "4", ParentID: "0", Resource: "rpc"},
	}
	var got []string
	for _, row := range search(calls, "order") {
		got = append(got, fmt.Sprint(row.Resource, " ", row.Visible))
	}
	if want := []string{"web true", "/Order true", "db false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhichHeartbeatsAreVouchedFor(t *testing.T) {
	for name, test := range map[string]struct {
		vouchers            Vouchers
		token, forwardedFor string
		want                bool
	}{
		"nothing set":           {},
		"the token":             {Vouchers{Token: "t"}, "t", "", true},
		"a wrong token":         {Vouchers{Token: "t"}, "x", "", false},
		"loopback":              {Vouchers{Loopback: true}, "", "", true},
		"loopback from a proxy": {Vouchers{Loopback: true}, "", "127.0.0.5", false},
	} {
		r := httptest.NewRequest(http.MethodPost, "/", nil)
		r.RemoteAddr = "127.0.0.1:1"
		r.SetPathValue("token", test.token)
		r.Header.Set("X-Forwarded-For", test.forwardedFor)
		if got := test.vouchers.vouch(&request{Request: r}); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAMachineIDIsAnIPAndAPort(t *testing.T) {
	for text, valid := range map[string]bool{"127.0.0.1@8719": true, "::1@1": true, "127.0.0.1:8719": false, "host@1": false, "127.0.0.1@65536": false, "127.0.0.1@": false} {
		var id machineID
		err := id.UnmarshalText([]byte(text))
		if back, _ := id.MarshalText(); (err == nil) != valid || valid && string(back) != text {
			t.Errorf("%s: got %s (%v)", text, back, err)
		}
	}
}
