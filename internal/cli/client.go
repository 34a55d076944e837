// Package cli has the commands that talk to a running node.
package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/api"
)

const (
	// requestTimeout is longer than the node's own, whose error says more.
	requestTimeout = 70 * time.Second
	maxReplyBytes  = 64 << 20
)

// A payload is a request's body. The zero value means no body.
type payload struct {
	contentType string
	data        []byte
}

// send makes a request to an escaped path below the base path.
func (n Node) send(ctx context.Context, method, path string, query url.Values, sent payload) (*http.Response, error) {
	if err := n.check(); err != nil {
		return nil, err
	}
	address := strings.TrimRight(n.URL.String(), "/") + "/" + path + "?" + query.Encode()
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(address, "?"), bytes.NewReader(sent.data))
	if err != nil {
		return nil, err
	}
	n.authorize(request)
	if sent.contentType != "" {
		request.Header.Set("Content-Type", sent.contentType)
	}
	client := http.Client{Transport: n.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if !n.noTimeout {
		client.Timeout = requestTimeout
	}
	response, err := client.Do(request)
	if err != nil {
		return nil, Unreachable.Errorf("no answer from the node (set --url): %s: %w", n.URL.Redacted(), errors.Unwrap(err))
	}
	return response, nil
}

// call makes a request to an escaped path below /api/v1/, and decodes the reply.
func call[T any](ctx context.Context, node Node, method, path string, query url.Values) (T, error) {
	return exchange[T](ctx, node, method, path, query, payload{})
}

// upload posts text.
func upload[T any](ctx context.Context, node Node, path string, query url.Values, text []byte) (T, error) {
	return exchange[T](ctx, node, http.MethodPost, path, query, payload{"text/plain; charset=utf-8", text})
}

// submit sends JSON.
func submit[T, Body any](ctx context.Context, node Node, method, path string, query url.Values, body Body) (reply T, err error) {
	data, err := json.Marshal(body)
	if err != nil {
		return reply, err
	}
	return exchange[T](ctx, node, method, path, query, payload{"application/json", data})
}

func exchange[T any](ctx context.Context, node Node, method, path string, query url.Values, sent payload) (reply T, err error) {
	response, err := node.send(ctx, method, "api/v1/"+path, query, sent)
	if ctx.Err() != nil && err != nil {
		return reply, Interrupted.Errorf("interrupted")
	} else if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		err = node.responseError(response)
	} else if json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&reply) != nil {
		err = node.notMuster(response)
	}
	if ctx.Err() != nil && err != nil {
		return reply, Interrupted.Errorf("interrupted")
	}
	return reply, err
}

// responseError returns the error that a response other than 200 stands for.
func (n Node) responseError(response *http.Response) error {
	var problem apiError
	if json.NewDecoder(io.LimitReader(response.Body, maxReplyBytes)).Decode(&problem) == nil && problem.Detail != "" && problem.Status == response.StatusCode {
		return statusError{problem.exit(), problem}
	}
	return n.notMuster(response)
}

func (n Node) notMuster(response *http.Response) error {
	return Unreachable.Errorf("%s gave HTTP %d and no reply of Muster's API: check that --url names a node with the console role, and its base path",
		n.URL.Redacted(), response.StatusCode)
}

func get[T any](ctx context.Context, node Node, path string, query url.Values) (T, error) {
	return call[T](ctx, node, http.MethodGet, path, query)
}

// parameters takes names and values in turn, and leaves out those that are empty.
func parameters(pairs ...string) url.Values {
	query := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			query.Set(pairs[i], pairs[i+1])
		}
	}
	return query
}

// An apiError is an error reply of the node's API.
type apiError api.ProblemDetails

func (r apiError) Error() string {
	if r.Status == http.StatusUnauthorized {
		return printable(r.Detail) + " (see --token-file and --user)"
	}
	return printable(r.Detail)
}

func (r apiError) exit() Status {
	switch {
	case r.Status == http.StatusBadRequest:
		return BadUsage
	case r.Status == http.StatusUnauthorized, r.Status == http.StatusForbidden:
		return Denied
	case r.Status == http.StatusConflict:
		return Conflict
	case r.Status == http.StatusNotFound && !strings.HasPrefix(r.Detail, "no route"):
		return NotFound
	case r.Status == http.StatusNotFound, r.Status == http.StatusTooManyRequests, r.Status >= http.StatusInternalServerError:
		return Unreachable
	}
	return Failed
}

// exceedsLimit reports whether the node refused a query as too large, so that a shorter range may work.
func exceedsLimit(err error) bool {
	problem, _ := errors.AsType[apiError](err)
	return problem.Code == api.CodeLimit
}
