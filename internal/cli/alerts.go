package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/alertfile"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/suggest"
)

// Alerts is the command "muster alerts".
type Alerts struct {
	Node

	List      listAlerts    `cmd:"" default:"withargs" help:"Show the alerts, what is firing, the silences and the receivers."`
	Get       getAlerts     `cmd:"" help:"Print the alerts and receivers as a file, with (kept) for each secret."`
	Diff      diffAlerts    `cmd:"" help:"Show what applying files would change."`
	Apply     applyAlerts   `cmd:"" help:"Save the files' alerts and receivers, all or none."`
	Remove    removeAlert   `cmd:"" help:"Remove an alert or a receiver."`
	Preview   previewAlerts `cmd:"" help:"Show when alerts would have fired in the last seven days."`
	Test      testReceivers `cmd:"" help:"Send a test message."`
	History   alertHistory  `cmd:"" help:"List what has fired (default: in the last week)."`
	Silence   addSilence    `cmd:"" help:"Stop messages for a time."`
	Unsilence endSilence    `cmd:"" help:"End a silence now."`
}

func (a *Alerts) list(ctx context.Context, app string) (api.AlertList, error) {
	return get[api.AlertList](ctx, a.Node, "alerts", parameters("app", app))
}

func alertNames(list api.AlertList) (names []string) {
	for _, entry := range list.Alerts {
		names = append(names, entry.Alert.Name)
	}
	return names
}

type getAlerts struct {
	Defaults bool `help:"Add the built-in default alerts. Applying them saves them as your own."`
	JSON     bool `name:"json" help:"Print JSON in place of YAML."`
}

func (g getAlerts) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	list, err := alerts.list(ctx, "")
	if err != nil {
		return err
	}
	file := alertfile.Contents{Alerts: []alertbook.Alert{}}
	for _, entry := range list.Alerts {
		if g.Defaults || !entry.Default {
			file.Alerts = append(file.Alerts, entry.Alert)
		}
	}
	for _, entry := range list.Receivers {
		if entry.Settings != nil {
			file.Receivers = append(file.Receivers, *entry.Settings)
		}
	}
	if len(file.Receivers) < len(list.Receivers) {
		fmt.Fprintln(command.Stderr, "The receivers are left out: only an admin of all apps gets their settings.")
	}
	if g.JSON {
		return printJSON(command.Stdout, file)
	}
	text, err := file.YAML()
	if err == nil {
		_, err = command.Stdout.Write(text)
	}
	return err
}

type testReceivers struct {
	Name string `arg:"" help:"A receiver, or else an alert, to test all its receivers."`
}

func (t testReceivers) receivers(list api.AlertList) ([]string, error) {
	var names []string
	for _, entry := range list.Receivers {
		names = append(names, entry.Name)
	}
	switch at := slices.Index(alertNames(list), t.Name); {
	case slices.Contains(names, t.Name):
		return []string{t.Name}, nil
	case at < 0:
		return nil, NotFound.Errorf("there is no receiver or alert %q%s", t.Name, suggest.Instead(t.Name, append(names, alertNames(list)...)))
	case len(list.Alerts[at].Receivers) == 0:
		return nil, NotFound.Errorf("alert %q has no receiver, so it shows only in the console", t.Name)
	default:
		return list.Alerts[at].Receivers, nil
	}
}

func (t testReceivers) Run(ctx context.Context, command *kong.Context, alerts *Alerts) error {
	list, err := alerts.list(ctx, "")
	if err != nil {
		return err
	}
	names, err := t.receivers(list)
	for _, name := range names {
		result, callErr := call[api.TestResult](ctx, alerts.Node, http.MethodPost, "alerts/receivers/"+url.PathEscape(name)+"/test", nil)
		switch status := StatusOf(callErr); {
		case status == Denied, status == Interrupted:
			return callErr
		case callErr != nil:
			fmt.Fprintf(command.Stdout, "%s: not tested: %s\n", printable(name), said(callErr.Error()))
			err = cmp.Or(err, status.Errorf("not every receiver was tested"))
		case !result.Accepted:
			fmt.Fprintf(command.Stdout, "%s: failed: %s\n", printable(name), said(result.Failure))
			err = Failed.Errorf("not every test message was accepted")
		default:
			fmt.Fprintf(command.Stdout, "%s: accepted\n", printable(name))
		}
	}
	return err
}
