package cli

import (
	"context"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

func TestAMergedAuditEntryShowsItsCountAndBothTimes(t *testing.T) {
	server := serving(t, `{"entries":[{"time":"2026-01-15T01:00:00Z","actor":"@muster","reason":"left so","count":7,"last":"2026-01-15T07:00:00Z"}]}`)
	for flag, want := range map[string]string{
		"--zone=UTC": "2026-01-15 01:00:00 +00:00 @muster - - - - left so (7 times, the last at 2026-01-15 07:00:00 +00:00)",
		"--csv":      ",after,count,last 2026-01-15T01:00:00Z,'@muster,,,,,,left so,,,7,2026-01-15T07:00:00Z",
	} {
		var out strings.Builder
		command, err := kong.Must(&Audit{}, kong.Writers(&out, &out)).Parse([]string{"--url", server.URL, flag})
		if err == nil {
			command.BindTo(t.Context(), (*context.Context)(nil))
			err = command.Run()
		}
		if err != nil || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("%s: got %s%v", flag, &out, err)
		}
	}
}
