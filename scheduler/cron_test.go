package scheduler

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestCronFirings(t *testing.T) {
	check := func(expression, after string, want ...string) {
		t.Helper()
		schedule, err := ParseCron(expression)
		must(t, err)
		at, err := time.Parse(time.RFC3339, after)
		must(t, err)
		for _, firing := range want {
			at = schedule.Next(at)
			if at.UTC().Format(time.RFC3339) != firing {
				t.Errorf("%q: got %s, want %s", expression, at.UTC(), firing)
			}
		}
	}
	check("2/5 * * * * *", "2026-01-01T00:00:55Z", "2026-01-01T00:00:57Z", "2026-01-01T00:01:02Z")
	check(" 0/5  * * * * ? ", "2026-01-01T00:00:00Z", "2026-01-01T00:00:05Z")
	check("0 0 3 * * *", "2026-01-01T08:00:00+08:00", "2026-01-01T03:00:00Z")
	check("CRON_TZ=Asia/Shanghai 0 0 3 * * *", "2026-01-01T00:00:00Z", "2026-01-01T19:00:00Z")
	check("TZ=Asia/Shanghai @daily", "2026-01-01T00:00:00Z", "2026-01-01T16:00:00Z")
	check("0 0 0 ? JUN-JUL wed-fri", "2026-01-01T00:00:00Z", "2026-06-03T00:00:00Z")
	check("0 0 0 ? * 1", "2026-01-01T00:00:00Z", "2026-01-05T00:00:00Z")
	check("0 0 0 2 * MON", "2026-01-01T00:00:00Z", "2026-01-02T00:00:00Z", "2026-01-05T00:00:00Z")
	check("@every 90s", "2026-01-01T00:00:07Z", "2026-01-01T00:01:30Z", "2026-01-01T00:03:00Z")
	check("TZ=Europe/Berlin 0 30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-30T00:30:00Z")
	check("TZ=Europe/Berlin 0 30 2 * * *", "2026-10-24T12:00:00Z", "2026-10-25T00:30:00Z", "2026-10-25T01:30:00Z")
}

func TestCronRefusals(t *testing.T) {
	for expression, want := range map[string]string{
		"0 0 0 L * ?":            `"L" (the last day) is Quartz-only`,
		"0 0 0 L-3 * ?":          `"L" (the last day) is Quartz-only`,
		"0 0 0 ? * 6L":           `"L" (the last day) is Quartz-only`,
		"0 0 0 ? * fril":         `"L" (the last day) is Quartz-only`,
		"0 0 0 15W * ?":          `"W" (the nearest weekday) is Quartz-only`,
		"0 0 0 ? * 6#3":          `"#" (the nth weekday of the month) is Quartz-only`,
		"0 0 0 * * ? 2030":       "the year field is Quartz-only",
		"0 0 0 ? * 1-7":          "day of week 7 is Quartz-only",
		"0 0 22-2 * * ?":         "the wrapping range 22-2 is Quartz-only",
		"0 0 0 ? * FRI-MON":      "the wrapping range FRI-MON is Quartz-only",
		"0 0 0 ? NOV-2 *":        "the wrapping range NOV-2 is Quartz-only",
		"*/5 * * * *":            "it has 5 fields and needs 6",
		"":                       "it has 0 fields",
		"TZ=UTC":                 "it has 0 fields",
		"CRON_TZ=UTC":            "it has 0 fields",
		"TZ=Mars/Olympus @daily": "Mars/Olympus",
		"TZ=Local @daily":        "may differ between workers",
		"0 0 0 30 2 ?":           "it never fires",
		", * * * * *":            "a list has an empty item",
		"60 * * * * *":           "above maximum",
		"@every":                 "unrecognized descriptor",
		"@every 500ms":           "whole number of seconds",
		"@every -1s":             "whole number of seconds",
	} {
		_, err := ParseCron(expression)
		wantText(t, err, want)
	}
}

func TestLatestFiringAgreesWithWalking(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for _, expression := range []string{"*/7 * * * * *", "0 0,1 */5 * * *", "@every 13s", "@daily"} {
		schedule, err := ParseCron(expression)
		must(t, err)
		for range 30 {
			after := time.UnixMilli(random.Int64N(2e12))
			now := after.Add(time.Duration(random.Int64N(int64(3 * time.Hour))))
			var want time.Time
			for at := schedule.Next(after); !at.After(now); at = schedule.Next(at) {
				want = at
			}
			if got := schedule.latest(after, now); !got.Equal(want) {
				t.Fatalf("%q from %s to %s: got %s, want %s", expression, after, now, got, want)
			}
			if got := schedule.latest(time.Time{}, now); !want.IsZero() && !got.Equal(want) {
				t.Fatalf("%q up to %s: got %s, want %s", expression, now, got, want)
			}
		}
	}
}
