package robots

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// post returns the code with which the robot refuses the request, or 0.
func post(b *Robot, query, body string) int {
	before := len(b.Refused())
	r := httptest.NewRequest(http.MethodPost, "/?"+query, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	b.ServeHTTP(httptest.NewRecorder(), r)
	if refused := b.Refused(); len(refused) > before {
		return refused[before].Code
	}
	return 0
}

func TestRobotsEnforceSigningSizeAndRate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const (
			text   = `{"msgtype":"text","text":{"content":"Muster"}}`
			signed = "timestamp=1700000001000&sign=ePDU1zw9CusT%2FW%2FgcXI%2F3zoidn6WeysxoYtW87%2Bn1y4%3D"
			card   = `{"timestamp":"1700000001","sign":"HxVSbG1s5aDW6DkoYQsPqeBsvAuTGI95HEbG0bLHppI=",
				"msg_type":"post","content":{"post":{"en_us":{"title":"Muster"}}}}`
		)
		want := func(what string, got, want int) {
			t.Helper()
			if got != want {
				t.Errorf("%s: got the code %d, want %d", what, got, want)
			}
		}
		time.Sleep(time.Until(time.Unix(1700000001, 0)))
		want("DingTalk, another secret", post(DingTalk("SECother"), signed, text), 310000)
		want("Feishu", post(Feishu("SECexample"), "", card), 0)
		want("Feishu, another secret", post(Feishu("SECother"), "", card), 19021)
		want("WeCom, too long", post(WeCom(), "", strings.Replace(text, "Muster", strings.Repeat("字", 683), 1)), 40058)
		ding := DingTalk("SECexample")
		for range 20 {
			want("DingTalk", post(ding, signed, text), 0)
		}
		want("DingTalk, one more", post(ding, signed, text), 410100)
		time.Sleep(9 * time.Minute)
		want("DingTalk, blocked", post(ding, signed, text), 410100)
		time.Sleep(time.Minute)
		want("DingTalk, free again", post(ding, signed, text), 0)
		time.Sleep(time.Hour)
		want("DingTalk, an old signature", post(ding, signed, text), 310000)
		want("Feishu, an old signature", post(Feishu("SECexample"), "", card), 19021)
	})
}
