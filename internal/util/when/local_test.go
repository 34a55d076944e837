package when

import (
	"strings"
	"testing"
	"time"
)

func TestLocalTimes(t *testing.T) {
	// In New York the clocks went forward at 02:00 on the day before.
	now := time.Date(2026, 3, 9, 14, 30, 0, 0, time.UTC)
	check := func(zoneName, text, want string) {
		t.Helper()
		zone, err := Zone(zoneName)
		var got time.Time
		if err == nil {
			got, err = Local(text, now.In(zone))
		}
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && got.Format(time.RFC3339) != want {
			t.Errorf("%q in %q: got %s (%v), want %s", text, zoneName, got, err, want)
		}
	}
	check("Asia/Shanghai", "15m", "2026-03-09T22:15:00+08:00")
	check("+08:00", " Yesterday ", "2026-03-08T00:00:00+08:00")
	check("+0530", "today", "2026-03-09T00:00:00+05:30")
	check("-03", "2026/1/31", "2026-01-31T00:00:00-03:00")
	check("America/New_York", "yesterday", "2026-03-08T00:00:00-05:00")
	check("America/New_York", "yesterday  14:00", "2026-03-08T14:00:00-04:00")
	check("utc", "3:05", "2026-03-09T03:05:00Z")
	check("utc", "23:00:30", "2026-03-08T23:00:30Z")
	check("utc", "today 23:00", "2026-03-09T23:00:00Z")
	check("+08:00", "2026-01-31T03:00", "2026-01-31T03:00:00+08:00")
	check("+08:00", "2026-01-31T03:00:00Z", "2026-01-31T11:00:00+08:00")
	check("utc", "2026-02-30", "is not a time")
	check("utc", "25:00", "is not a time")
	check("utc", "", "is not a time")
	check("Mars/Olympus", "now", "is not a zone")
}
