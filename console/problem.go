package console

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
)

const problemType = "application/problem+json"

// A problem is an error with an HTTP status.
type problem struct {
	status int
	error
}

func badRequest(format string, values ...any) error {
	return problem{http.StatusBadRequest, fmt.Errorf(format, values...)}
}

// asProblem chooses an error's HTTP status. An unknown error is taken to mean that a back end is unavailable.
func asProblem(err error) problem {
	if p, own := errors.AsType[problem](err); own {
		return p
	}
	if refusal, refused := errors.AsType[query.Refusal](err); refused {
		return problem{http.StatusBadRequest, refusal}
	}
	if status := access.Status(err); status != 0 {
		return problem{status, err}
	}
	_, mistaken := errors.AsType[*rule.Mistake](err)
	_, refused := errors.AsType[rulebook.Refusal](err)
	_, slipped := errors.AsType[*expr.Mistake](err)
	switch _, conflict := errors.AsType[*rulebook.Conflict](err); {
	case mistaken, refused, slipped, errors.Is(err, tokenserver.ErrInvalid):
		return problem{http.StatusBadRequest, err}
	case conflict:
		return problem{http.StatusConflict, err}
	case errors.Is(err, rulebook.ErrNoVersion), errors.Is(err, relay.ErrNoMachine), errors.Is(err, plan.ErrNoPlan):
		return problem{http.StatusNotFound, err}
	case errors.Is(err, context.DeadlineExceeded):
		err = fmt.Errorf("%w: if /readyz names no fault, ask for less at a time", err)
	}
	return problem{http.StatusServiceUnavailable, err}
}

// GetStatus implements huma.StatusError.
func (p problem) GetStatus() int { return p.status }

// GetHeaders implements huma.HeadersError.
func (p problem) GetHeaders() http.Header { return access.Headers(p.error) }

func (p problem) MarshalJSON() ([]byte, error) {
	body := api.ProblemDetails{Title: http.StatusText(p.status), Status: p.status, Detail: p.Error()}
	if mistake, has := errors.AsType[*expr.Mistake](p.error); has {
		body.Position = mistake.Position
	}
	if _, refused := errors.AsType[query.Refusal](p.error); refused {
		body.Code = api.CodeLimit
	}
	if mistake, has := errors.AsType[*rule.Mistake](p.error); has {
		body.Rule, body.Field = mistake.Rule, mistake.Field
	}
	if conflict, has := errors.AsType[*rulebook.Conflict](p.error); has {
		body.CurrentVersion, body.Field = conflict.Current, conflict.Field
	}
	if part, has := errors.AsType[*plan.PartError](p.error); has {
		body.Part = part.Number
	}
	if item, has := errors.AsType[*alertbook.ItemError](p.error); has && item.Receiver {
		body.Receiver = item.Number
	} else if has {
		body.Alert = item.Number
	}
	return json.Marshal(body)
}

// rewordProblem converts huma's validation errors to our problem format.
func rewordProblem(_ huma.Context, _ string, body any) (any, error) {
	refusal, is := body.(*huma.ErrorModel)
	if !is {
		return body, nil
	}
	var causes []string
	for _, detail := range refusal.Errors[:min(len(refusal.Errors), 5)] {
		name := strings.TrimPrefix(strings.TrimPrefix(detail.Location, "query."), "body.")
		if strings.HasPrefix(detail.Message, "required") {
			causes = append(causes, name+" is missing")
		} else {
			causes = append(causes, fmt.Sprintf("%.64s: %s", name, detail.Message))
		}
	}
	if len(causes) == 0 {
		causes = []string{refusal.Detail}
	}
	return problem{normalizeStatus(refusal.Status), errors.New(strings.Join(causes, "; "))}, nil
}

// normalizeStatus turns huma's 422 into 400, so that every bad parameter gets the same status.
func normalizeStatus(status int) int {
	if status == http.StatusUnprocessableEntity {
		return http.StatusBadRequest
	}
	return status
}

// A problemWriter sets a problem's status and type, whatever the request accepts.
type problemWriter struct{ http.ResponseWriter }

func (w problemWriter) WriteHeader(status int) {
	if status >= http.StatusBadRequest {
		w.Header().Set("Content-Type", problemType)
	}
	w.ResponseWriter.WriteHeader(normalizeStatus(status))
}

// Unwrap is for http.ResponseController.
func (w problemWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// noRoute turns the router's plain refusal into a problem.
type noRoute struct {
	http.ResponseWriter
	basePath string
}

func (w noRoute) WriteHeader(status int) {
	writeProblem(w.ResponseWriter, problem{status, fmt.Errorf("no route has this method and path: see %s%s/openapi.json", w.basePath, apiPrefix)})
}

func (w noRoute) Write(text []byte) (int, error) { return len(text), nil }

func writeProblem(w http.ResponseWriter, p problem) { writeJSON(w, problemType, p.status, p) }

func writeJSON[T any](w http.ResponseWriter, contentType string, status int, value T) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // only a client that has left can fail this
}
