package sentinel

import (
	"bytes"
	"regexp"
)

// logName is "<app>-metrics.log[.pid<N>].<yyyy-MM-dd>[.<n>]", with any ending.
var logName = regexp.MustCompile(`^(.+)-metrics\.log(?:\.pid(\d+))?`)

// ParseLogName reads the name of a metric log file. The app is "" for any other
// name, and has "-" wherever the real one has ".".
func ParseLogName(name string) (app, pid string) {
	if parts := logName.FindStringSubmatch(name); parts != nil {
		return parts[1], parts[2]
	}
	return "", ""
}

// LogSecond returns the Unix second that a line of a log file starts with, or 0.
func LogSecond(raw []byte) int64 {
	const earliest, latest = 9e8, 1e10 // the years 1998 and 2286; a cut time has too few digits
	if millis, rest, ok := cutNumber(raw); ok && rest != nil && earliest <= millis/1000 && millis/1000 < latest {
		return millis / 1000
	}
	return 0
}

// ParseLogLine is ParseLine for a line of a log file, Java's or Go's, which has
// the local date and time as its second field.
func ParseLogLine(raw []byte) Line {
	line := Line{Second: LogSecond(raw), Raw: raw}
	_, rest, _ := bytes.Cut(raw, []byte("|"))
	local, rest, _ := bytes.Cut(rest, []byte("|"))
	line.Broken = line.Second == 0 || bytes.Count(local, []byte(":")) != 2 || !line.parseMeasures(rest)
	return line
}
