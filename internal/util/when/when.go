// Package when reads times and lengths of time as people write them.
package when

import (
	"fmt"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// Length reads a length such as 90s, 1h30m, 7d or 2w.
func Length(text string) (time.Duration, error) {
	length, err := model.ParseDuration(strings.ToLower(strings.TrimSpace(text)))
	if err != nil {
		return 0, fmt.Errorf("%.64q is not a length of time such as 30s, 15m, 1h30m or 7d", text)
	}
	return time.Duration(length), nil
}

// Time reads RFC 3339, "now", or a length of time before now.
func Time(text string, now time.Time) (time.Time, error) {
	if strings.EqualFold(strings.TrimSpace(text), "now") {
		return now, nil
	}
	if ago, err := Length(strings.TrimPrefix(text, "-")); err == nil {
		return now.Add(-ago), nil
	}
	parsed, err := time.Parse(time.RFC3339, strings.ToUpper(strings.TrimSpace(text)))
	if err != nil {
		return parsed, fmt.Errorf("%.64q is not a time such as 15m (ago), now or 2026-01-31T03:00:00Z", text)
	}
	return parsed, nil
}

// Future reads RFC 3339, or + and a length of time after now.
func Future(text string, now time.Time) (time.Time, error) {
	if length, ahead := strings.CutPrefix(strings.TrimSpace(text), "+"); ahead {
		if after, err := Length(length); err == nil {
			return now.Add(after), nil
		}
	} else if parsed, err := time.Parse(time.RFC3339, strings.ToUpper(length)); err == nil {
		return parsed, nil
	}
	return time.Time{}, fmt.Errorf("%.64q is not a time such as +10m or 2026-01-31T23:50:00+08:00", text)
}
