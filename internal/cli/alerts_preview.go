package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/suggest"
)

type previewAlerts struct {
	Source string `arg:"" name:"file-or-name" help:"A file, - for standard input, or else a saved alert."`
	Zone
	Limit uint `short:"n" default:"20" help:"Most incidents to list for each alert, up to 200."`
	JSON  bool `name:"json" help:"Print the API's replies, as a list."`
}

// A namedPreview is one entry of the JSON of "muster alerts preview".
type namedPreview struct {
	Name string `json:"name"`
	api.AlertPreview
}

// read returns the file's alerts, or the saved one without a place.
func (p previewAlerts) read(ctx context.Context, alerts *Alerts) (input alertInput, err error) {
	if info, missing := os.Stat(p.Source); p.Source == "-" || missing == nil && !info.IsDir() {
		// A preview sends nothing, so it needs no secret.
		if input, err = readAlerts([]string{p.Source}, func(string) string { return receiver.Kept }); err == nil && len(input.Alerts) == 0 {
			err = NotFound.Errorf("%s has no alert", printable(p.Source))
		}
		return input, err
	}
	list, err := alerts.list(ctx, "")
	at := slices.Index(alertNames(list), p.Source)
	if at < 0 {
		return input, cmp.Or(err, NotFound.Errorf("there is no file or alert %q%s", p.Source, suggest.Instead(p.Source, alertNames(list))))
	}
	input.Alerts = []alertbook.Alert{list.Alerts[at].Alert}
	return input, nil
}

func (p previewAlerts) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	now, err := p.now()
	if err != nil {
		return err
	}
	input, err := p.read(ctx, alerts)
	if err != nil {
		return err
	}
	var (
		previews []namedPreview
		periods  []api.Period
	)
	for i, alert := range input.Alerts {
		reply, err := submit[api.AlertPreview](ctx, alerts.Node, http.MethodPost, "alerts/preview", nil, alert)
		if status := StatusOf(err); input.alertPlaces != nil && (status == BadUsage || status == Denied) {
			return input.alertPlaces[i].blame(err, alert.When)
		} else if err != nil {
			return err
		}
		if previews = append(previews, namedPreview{alert.Name, reply}); reply.Available {
			periods = append(periods, reply.Period)
		}
		if !p.JSON {
			if i > 0 {
				fmt.Fprintln(command.Stdout)
			}
			if err := printLines(command.Stdout, p.lines(previews[i], now.Location())); err != nil {
				return err
			}
		}
	}
	if p.JSON {
		err = printJSON(command.Stdout, previews)
	}
	return cmp.Or(err, coverageError(len(previews), periods...))
}

func (p previewAlerts) lines(preview namedPreview, zone *time.Location) []string {
	name := printable(preview.Name)
	if !preview.Available {
		return []string{name + ": no preview, since there is no history of what it watches"}
	}
	lines := []string{fmt.Sprintf("%s: incidents: %d; messages to each receiver: at most %d", name, preview.Total, preview.Messages)}
	if preview.ReadAs != "" {
		lines = append(lines, "  Read as: "+printable(preview.ReadAs))
	}
	shown := preview.Incidents[:min(uint(len(preview.Incidents)), p.Limit)]
	lines = append(lines, incidentTable(shown, zone).indented()...)
	if len(shown) < preview.Total {
		lines = append(lines, fmt.Sprintf("  and %d earlier ones", preview.Total-len(shown)))
	}
	return append(lines, coverageLines(preview.Period, zone)...)
}
