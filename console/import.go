package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/history/logimport"
)

const importPath = "/import"

type importInput struct {
	App       string `query:"app" maxLength:"256" doc:"By default from the file's name"`
	File      string `query:"file" maxLength:"1024" doc:"The file's name, without its directory"`
	Machine   string `query:"machine" maxLength:"256" doc:"An ip or ip:port; by default the app's machine on the host"`
	Hostname  string `query:"hostname" doc:"By default that of the machine"`
	FirstLine int    `query:"firstLine" minimum:"1" maximum:"1000000000" doc:"The number in its file of the body's first line"`
	After     int64  `query:"after" minimum:"0" maximum:"9999999999" doc:"The Unix second of the line before that one"`
	Partial   bool   `query:"partial" doc:"Leave out lines that are too old, in the future or differ from stored ones, in place of refusing the body"`
	RawBody   []byte `contentType:"text/plain"`
}

func (c console) registerImport(v1 routes) {
	serve(v1, appAdmin, huma.Operation{
		Method: http.MethodPost, Path: importPath, OperationID: "importLog", Summary: "Load a metric log file, or a piece of one",
		Description:  "The body is up to 8 MiB and 48 hours of whole lines. A line that is stored already is not stored again.",
		MaxBodyBytes: logimport.MaxBytes,
	}, queryTimeout, c.importLog)
}

func (c console) importLog(ctx context.Context, in *importInput) (*jsonResponse[logimport.Report], error) {
	// The app is derived from the file's name later, in the importer, so its role cannot be checked here.
	if in.App == "" && access.Require(ctx, access.Admin, "") != nil {
		return nil, fmt.Errorf("%w: only an admin of all apps may leave the app to the file's name: give --app", access.ErrForbidden)
	}
	entry := audit.Entry{Action: "metrics.import", App: in.App, Subject: in.File, Machine: in.Machine}
	if in.FirstLine <= 1 {
		if err := c.Rules.Audit.Note(ctx, entry); err != nil {
			return nil, err
		}
	}
	result, err := c.Importer.Import(ctx, logimport.Request{
		Text: in.RawBody, App: in.App, File: in.File, Machine: strings.TrimSpace(in.Machine), Hostname: strings.TrimSpace(in.Hostname),
		FirstLine: in.FirstLine, After: in.After, Partial: in.Partial,
	})
	if err != nil {
		// The import may have failed because its time is up.
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), apiTimeout)
		defer cancel()
		entry.Action = "metrics.import_failed"
		err = errors.Join(err, c.Rules.Audit.Note(ctx, entry))
	}
	if refusal, refused := errors.AsType[logimport.Refusal](err); refused {
		err = problem{http.StatusBadRequest, refusal}
	}
	return &jsonResponse[logimport.Report]{"application/json", result}, err
}
