package stockapi

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/util/bodies"
)

const (
	// maxFormBytes is ten times the largest valid heartbeat.
	maxFormBytes = 100 << 10
	// maxBodyBytes holds an assignment of the largest fleet.
	maxBodyBytes = 4 << 20
	// codeUnsupported is the stock dashboard's code for a machine that lacks a Sentinel module.
	codeUnsupported = 4041
	// answerTimeout ends a query of a store that hangs.
	answerTimeout = time.Minute
)

type envelope[T any] struct {
	Success bool   `json:"success"`
	Code    int    `json:"code"`
	Message string `json:"msg"`
	Data    *T     `json:"data"`
}

// nothing is the data of a route that has none: JSON's null.
type nothing *struct{}

// A failure is an error with its own HTTP status or code. Any other error is
// sent as the stock dashboard sends it: HTTP 200 and code -1.
type failure struct {
	error
	status, code int
}

func withStatus(status int, err error) error { return failure{err, status, -1} }

func (f failure) Unwrap() error { return f.error }

// handle makes a handler of a function that takes form parameters. It refuses a form that cannot be parsed.
func handle[T any](answer func(*request) (T, error)) http.Handler {
	return handleAny(func(r *request) (data T, err error) {
		if r.err != nil {
			return data, r.err
		}
		return answer(r)
	})
}

// handleAny is like handle, but calls answer even if the form cannot be parsed, with the request's err set.
func handleAny[T any](answer func(*request) (T, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		r = r.WithContext(ctx)
		release, err := readBody(w, r, maxFormBytes, bodies.Form)
		if err == nil {
			defer release()
			err = parseForm(r)
		}
		data, err := answer(&request{Request: r, header: w.Header(), err: err})
		respond(w, data, err)
	})
}

func respond[T any](w http.ResponseWriter, data T, err error) {
	reply, status := envelope[T]{Success: true, Message: "success", Data: &data}, http.StatusOK
	if err != nil {
		reply = envelope[T]{Code: -1, Message: err.Error()}
	}
	switch f, isFailure := errors.AsType[failure](err); {
	case isFailure:
		reply.Code, status = f.code, f.status
	case errors.Is(err, sentinel.ErrUnsupported):
		reply.Code = codeUnsupported
	case access.Status(err) != 0:
		status = access.Status(err)
	}
	maps.Copy(w.Header(), access.Headers(err))
	w.Header().Set("Content-Type", "application/json;charset=UTF-8")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(reply) // only a client that has left can fail this
}

// Refuse answers a request that its route's policy does not admit.
func Refuse(w http.ResponseWriter, err error) {
	if errors.Is(err, access.ErrNoLogin) {
		maps.Copy(w.Header(), access.Headers(err))
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	respond[nothing](w, nil, withStatus(cmp.Or(access.Status(err), http.StatusServiceUnavailable), err))
}

// handleJSON makes a handler of a function that takes a JSON body. It ignores the Content-Type.
func handleJSON[In, Out any](answer func(*request, In) (Out, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), answerTimeout)
		defer cancel()
		var in In
		var out Out
		r = r.WithContext(ctx)
		release, err := readBody(w, r, maxBodyBytes, bodies.JSON)
		if err != nil {
			respond(w, out, err)
			return
		}
		defer release()
		if err = json.NewDecoder(r.Body).Decode(&in); err != nil {
			err = withStatus(http.StatusBadRequest, fmt.Errorf("the body is not this route's JSON: %.200w", err))
		} else {
			out, err = answer(&request{Request: r, header: w.Header()}, in)
		}
		respond(w, out, err)
	})
}

// readBody is bodies.Read, with the refusal as a failure.
func readBody(w http.ResponseWriter, r *http.Request, maxBytes int64, cost func([]byte) int64) (release func(), err error) {
	_, release, refusal := bodies.Read(w, r, bodies.Limit{MaxBytes: maxBytes, Cost: cost, Anonymous: access.CallerOf(r.Context()).Name == ""})
	if refusal != nil {
		return nil, withStatus(refusal.Status, refusal)
	}
	return release, nil
}

func parseForm(r *http.Request) error {
	if err := r.ParseForm(); err != nil {
		return withStatus(http.StatusBadRequest, fmt.Errorf("cannot read the parameters: %w", err))
	}
	return nil
}

// A request has methods that parse parameters. They report a bad one in err.
type request struct {
	*http.Request
	// header is the header of the response.
	header http.Header
	err    error
}

func (r *request) integer(name string, absent int64) int64 {
	text := strings.TrimSpace(r.Form.Get(name))
	if text == "" {
		return absent
	}
	number, err := strconv.ParseInt(text, 10, 64)
	if err != nil && r.err == nil {
		r.err = withStatus(http.StatusBadRequest, fmt.Errorf("%s %.64q is %w", name, text, sentinel.ErrNotNumber))
	}
	return number
}

// boolean accepts the same spellings as Spring, on which the stock dashboard is built.
func (r *request) boolean(name string, absent bool) bool {
	switch text := strings.TrimSpace(r.Form.Get(name)); strings.ToLower(text) {
	case "":
		return absent
	case "true", "on", "yes", "1":
		return true
	case "false", "off", "no", "0":
	default:
		r.err = withStatus(http.StatusBadRequest, fmt.Errorf("%s %.64q is neither true nor false", name, text))
	}
	return false
}
