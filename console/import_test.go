package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/history/logimport"
)

const textType = "Content-Type: text/plain"

var logLine = fmt.Sprintf("%d|1999-12-31 23:59:00|GET:/a|3|1|3|0|7|0|0|1\n", (began-60)*1000)

func TestImportLoadsALogAndRefusesBadRequests(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		const route = "/api/v1/import?file=shop-metrics.log.1999-12-31"
		s.send(http.MethodPost, route, logLine+"oops\n", textType).is(`{"app":"shop","machine":"127.0.0.1:8719","hostname":"",
			"first":"1999-12-31T23:59:00Z","last":"1999-12-31T23:59:00Z","added":1,"known":0,"elsewhere":0,"bad":1,"tooOld":0,"tooNew":0,"differing":0,
			"badLines":[{"line":2,"reason":"it does not start with a time in milliseconds"}]}`)
		s.get("/api/v1/resources?app=shop").has(200, `"resource":"GET:/a"`)
		s.get("/api/v1/presence?app=shop").has(200, `"cause":"log_file"`)

		s.send(http.MethodPost, route+"&machine=x", logLine, textType).has(400, "is not an IP address")
		s.send(http.MethodPost, route, logLine, textType, "Origin: http://other.example").has(403, "another site")
		s.send(http.MethodPost, route+"&machine=127.0.0.1", strings.Repeat("\n", logimport.MaxBytes), textType).has(200, `"added":0`)
		s.send(http.MethodPost, route, strings.Repeat("\n", logimport.MaxBytes+1), textType).has(413, "too large")
		s.breakStore()
		s.send(http.MethodPost, route, logLine, textType).has(503, errDown.Error())
	})
}
