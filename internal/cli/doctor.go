package cli

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/cli/doctor"
)

// Console returns the node as the doctor reads it.
func (n Node) Console() (doctor.Console, error) { return nodeConsole{n}, n.check() }

type nodeConsole struct{ node Node }

func (c nodeConsole) String() string { return c.node.URL.Redacted() }

func (c nodeConsole) Unready(ctx context.Context) (string, error) {
	response, err := c.node.send(ctx, http.MethodGet, "readyz", nil, payload{})
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	switch text := strings.TrimSpace(string(body)); {
	case err == nil && response.StatusCode == http.StatusOK && text == "ready":
		return "", nil
	case err == nil && response.StatusCode == http.StatusOK && strings.HasPrefix(text, "ready, but "):
		return strings.TrimPrefix(text, "ready, but "), nil
	case err == nil && response.StatusCode == http.StatusServiceUnavailable && text != "" && strings.HasPrefix(response.Header.Get("Content-Type"), "text/plain"):
		return text, nil
	}
	return "", c.node.notMuster(response)
}

func (c nodeConsole) Jobs(ctx context.Context) ([]api.Job, error) {
	list, err := get[api.JobList](ctx, c.node, "jobs", nil)
	return list.Jobs, err
}

func (c nodeConsole) FailedShards(ctx context.Context, job string) ([]api.Shard, error) {
	page, err := get[api.ShardPage](ctx, c.node, jobPath(job)+"/shards", parameters("failed", "true", "limit", "1000"))
	return page.Shards, err
}

func (c nodeConsole) Targets(ctx context.Context, app string) (api.TargetList, error) {
	return get[api.TargetList](ctx, c.node, "targets", parameters("app", app))
}

func (c nodeConsole) Resources(ctx context.Context, app string, limit int) (api.ResourcePage, error) {
	// Ask for the least busy resources, since names with an id in them have few calls each.
	page, err := get[api.ResourcePage](ctx, c.node, resourcePages.route, parameters("app", app, "limit", strconv.Itoa(limit), "sort", "pass", "order", "asc"))
	if StatusOf(err) == NotFound { // announced, but not yet collected
		err = nil
	}
	return page, err
}

// shownFindings is how many findings with the same fix the text report lists.
const shownFindings = 10

// PrintReport prints the doctor's report, and returns an error with the exit status that it calls for.
func PrintReport(out io.Writer, report doctor.Report, asJSON bool) (err error) {
	if asJSON {
		err = printJSON(out, report)
	} else {
		err = printLines(out, reportLines(report))
	}
	errors, warnings := report.Count(doctor.Error), report.Count(doctor.Warning)
	status := Unhealthy
	switch {
	case err != nil || errors+warnings == 0:
		return err
	case slices.ContainsFunc(report.Findings, func(f doctor.Finding) bool { return f.Code == doctor.CodeNoAnswer }):
		status = Unreachable
	case errors == 0:
		status = Warned
	}
	return status.Errorf("errors: %d, warnings: %d", errors, warnings)
}

func reportLines(report doctor.Report) (lines []string) {
	for _, checked := range report.Checked {
		lines = append(lines, said(checked+"."))
	}
	for rest := report.Findings; len(rest) > 0; {
		first := rest[0]
		alike := slices.IndexFunc(rest, func(f doctor.Finding) bool {
			return f.Severity != first.Severity || f.Area != first.Area || f.Code != first.Code || f.Fix != first.Fix
		})
		if alike < 0 {
			alike = len(rest)
		}
		lines = append(lines, "", fmt.Sprintf("%s: %s (%s)", strings.ToUpper(string(first.Severity)), printable(first.Code), first.Area))
		for _, f := range rest[:min(alike, shownFindings)] {
			line := said(f.Message)
			if f.App != "" {
				line = strings.TrimSpace(printable(f.App)+" "+f.Machine) + ": " + line
			}
			lines = append(lines, "  "+line)
		}
		if alike > shownFindings {
			lines = append(lines, "  "+said(fmt.Sprintf("and %d more: see --json", alike-shownFindings)))
		}
		lines, rest = append(lines, fixLine(first.Fix)), rest[alike:]
	}
	if report.Count(doctor.Error)+report.Count(doctor.Warning) == 0 {
		lines = append(lines, "", said("Nothing is wrong."))
	}
	if lines[0] == "" {
		return lines[1:]
	}
	return lines
}
