package console_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/api"
)

func TestARefusalHasACodeAndItsChinese(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		var refusal api.ProblemDetails
		s.Must(json.Unmarshal(s.get("/api/v1/resources?from=40d").Body.Bytes(), &refusal))
		request, err := json.Marshal(api.MessageTexts{Texts: []string{refusal.Detail, "limit: expected number <= 10000"}})
		s.Must(err)
		got := decode[api.Translations](s.send("POST", "/api/v1/messages", string(request), "Content-Type: application/json")).Messages
		s.want("Chinese", []string{got[0].Chinese, got[1].Chinese}, "[时间范围有 40 天，而跨所有应用的上限为 31 天：请缩短，或指定一个应用 limit：应为不大于 10000 的数字]")
		s.want("code and limit", []any{len(got[0].Code), got[0].Parameters[1].Text}, "[6 31]")
		s.send("POST", "/api/v1/messages", `{"texts":["`+strings.Repeat("a", 17<<10)+`"]}`, "Content-Type: application/json").has(413, "the limit is 16 KiB")
	})
}

func TestOnlyCSVThatAsksForItHasABOM(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		s.shop()
		for query, start := range map[string]string{"format=csv": "app,", "format=csv&bom=true": "\ufeffapp,", "bom=true": "{", "format=csv&bom=true&q=(": "{"} {
			if got := s.get("/api/v1/resources?" + query).Body.String(); !strings.HasPrefix(got, start) || strings.LastIndex(got, "\ufeff") > 0 {
				t.Errorf("%s: got %.40q", query, got)
			}
		}
	})
}
