package when

import (
	"cmp"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // containers and Windows have no zone files
)

// Zone reads a name such as Asia/Shanghai, an offset such as +08:00, UTC or local.
func Zone(text string) (*time.Location, error) {
	text = strings.TrimSpace(text)
	switch strings.ToLower(text) {
	case "", "local":
		return time.Local, nil
	case "utc", "z":
		return time.UTC, nil
	}
	for _, layout := range []string{"-07:00", "-0700", "-07"} {
		if at, err := time.Parse(layout, text); err == nil {
			_, offset := at.Zone()
			return time.FixedZone("", offset), nil
		}
	}
	zone, err := time.LoadLocation(text)
	if err != nil {
		return nil, fmt.Errorf("%.64q is not a zone such as Asia/Shanghai (letter case counts), +08:00 or UTC", text)
	}
	return zone, nil
}

// Midnight returns the start of a time's day in its own zone.
func Midnight(t time.Time) time.Time {
	return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, t.Location())
}

// Day reads "today", "yesterday" or a date, and returns its start in the zone of now.
func Day(text string, now time.Time) (time.Time, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	switch text {
	case "today":
		return Midnight(now), nil
	case "yesterday":
		return Midnight(now).AddDate(0, 0, -1), nil
	}
	day, err := time.ParseInLocation("2006-1-2", strings.ReplaceAll(text, "/", "-"), now.Location())
	if err != nil {
		return day, fmt.Errorf("%.64q is not a day such as today, yesterday or 2026-01-31", text)
	}
	return day, nil
}

// Local reads what Time does, and in the zone of now also a day, a time of day, or
// both. A time of day alone is the latest such time that has passed.
func Local(text string, now time.Time) (time.Time, error) {
	if t, err := Time(text, now); err == nil {
		return t.In(now.Location()), nil
	}
	if day, err := Day(text, now); err == nil {
		return day, nil
	}
	trimmed := strings.TrimSpace(text)
	cut := strings.LastIndexAny(trimmed, " Tt")
	day, err := Day(cmp.Or(trimmed[:max(0, cut)], "today"), now)
	for _, layout := range []string{"15:04", "15:04:05"} {
		if clock, bad := time.Parse(layout, trimmed[cut+1:]); err == nil && bad == nil {
			t := time.Date(day.Year(), day.Month(), day.Day(), clock.Hour(), clock.Minute(), clock.Second(), 0, now.Location())
			if cut < 0 && t.After(now) {
				t = t.AddDate(0, 0, -1)
			}
			return t, nil
		}
	}
	return now, fmt.Errorf(`%.64q is not a time such as 15m (ago), 03:00, yesterday, "2026-01-31 03:00" or 2026-01-31T03:00:00Z`, text)
}

// Ahead reads what Future does, and in the zone of now also a time of day, with or without a day, which may be
// tomorrow. A time of day alone is the next such time.
func Ahead(text string, now time.Time) (time.Time, error) {
	if t, err := Future(text, now); err == nil {
		return t, nil
	}
	trimmed, shift := strings.ToLower(strings.TrimSpace(text)), 0
	if clock, has := strings.CutPrefix(trimmed, "tomorrow"); has {
		trimmed, shift = "today"+clock, 1
	} else if !strings.ContainsAny(trimmed, " t") {
		shift = 1 // Local gives the last such time
	}
	if t, err := Local(trimmed, now); err == nil && strings.Contains(trimmed, ":") {
		return t.AddDate(0, 0, shift), nil
	}
	return now, fmt.Errorf(`%.64q is not a time such as +10m, 23:50, "tomorrow 00:00", "2026-11-10 23:50" or 2026-11-10T23:50:00+08:00`, text)
}
