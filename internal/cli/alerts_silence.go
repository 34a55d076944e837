package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/when"
)

type addSilence struct {
	Alert    string `arg:"" optional:"" help:"The alert (default: all)."`
	App      string `short:"a" predictor:"app" help:"Only this app."`
	Resource string `help:"Only this resource, by its whole name."`
	Machine  string `placeholder:"IP:PORT" help:"Only incidents that are about this machine."`
	All      bool   `env:"-" help:"Silence everything."`
	For      string `xor:"end" placeholder:"LENGTH" help:"How long, such as 30m, 2h or 1d."`
	Until    string `xor:"end" placeholder:"TIME" help:"Until when: 09:00 (the next), '2026-01-31 09:00' or RFC 3339."`
	Zone
	Reason string `short:"m" required:"" help:"Why, for the others on call."`
}

var timeOfDay = regexp.MustCompile(`^\s*\d+:\d+(:\d+)?\s*$`)

// silenceEnd reads --until. Other flags take a time of day for the last such time, and this one for the next.
func silenceEnd(text string, now time.Time) (time.Time, error) {
	if _, err := when.Length(text); err == nil {
		return time.Time{}, BadUsage.Errorf("--until takes a time: for a length, give --for")
	}
	end, err := when.Local(text, now)
	if err != nil {
		return end, BadUsage.Errorf("--until: %.64q is not a time such as 09:00, '2026-01-31 09:00' or 2026-01-31T09:00:00Z", text)
	}
	if timeOfDay.MatchString(text) {
		end = end.AddDate(0, 0, 1)
	}
	return end, nil
}

func (s addSilence) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	request := api.NewSilence{Target: alertbook.Target{Alert: s.Alert, App: s.App, Resource: s.Resource, Machine: s.Machine}, For: s.For, Reason: s.Reason}
	now, err := s.now()
	switch everything := request.Target == (alertbook.Target{}); {
	case err != nil:
	case everything && !s.All:
		err = BadUsage.Errorf("name an alert, --app, --resource or --machine, or give --all to silence everything")
	case !everything && s.All:
		err = BadUsage.Errorf("--all silences everything, so it goes with no alert, --app, --resource or --machine")
	case s.Until != "":
		request.Until, err = silenceEnd(s.Until, now)
	case s.For == "":
		err = BadUsage.Errorf("a silence needs an end: give --for or --until")
	}
	if err != nil {
		return err
	}
	silence, err := submit[alertbook.Silence](ctx, alerts.Node, http.MethodPost, "alerts/silences", nil, request)
	if err != nil {
		return err
	}
	return printLines(command.Stdout, []string{
		fmt.Sprintf("Silenced %s until %s.", targetText(silence.Target), localCell(silence.Until, now.Location())),
		"To end it sooner: muster alerts unsilence " + printable(silence.ID),
	})
}

func targetText(t alertbook.Target) string {
	var parts []string
	for _, part := range [][2]string{{"alert", t.Alert}, {"app", t.App}, {"resource", t.Resource}, {"machine", t.Machine}} {
		if part[1] != "" {
			parts = append(parts, part[0]+" "+printable(part[1]))
		}
	}
	return cmp.Or(strings.Join(parts, ", "), "everything")
}

type endSilence struct {
	ID string `arg:"" help:"The silence, as muster alerts list shows it."`
	ReasonFlag
}

func (e endSilence) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	reply, err := call[api.Copying](ctx, alerts.Node, http.MethodDelete, "alerts/silences/"+url.PathEscape(e.ID), parameters("reason", e.Reason))
	if err != nil {
		return err
	}
	defer warnIfNotCopied(command, reply)
	return printLines(command.Stdout, []string{"The silence has ended."})
}
