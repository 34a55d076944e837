package elastic

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
)

var (
	// errTransient marks failures that a short wait may cure.
	errTransient       = errors.New("the cluster is busy or not whole")
	errUnexpectedReply = errors.New("the reply is not one of Elasticsearch's: check the URL, and any proxy on the way")
)

// The server's error types that we act on.
const (
	typeNoIndex       = "index_not_found_exception"
	typeIndexExists   = "resource_already_exists_exception"
	typeIndexClosed   = "index_closed_exception"
	typeConflict      = "version_conflict_engine_exception"
	typeBlocked       = "cluster_block_exception"
	typeCreateBlocked = "index_create_block_exception"
	typeIllegalState  = "illegal_state_exception"
	typeNoShard       = "no_shard_available_action_exception"
	typeShardNotReady = "illegal_index_shard_state_exception"
)

// A serverError is the server's answer to a failed request, or to one item of it.
type serverError struct {
	Type     string       `json:"type"`
	Reason   string       `json:"reason"`
	Index    string       `json:"index"`
	CausedBy *serverError `json:"caused_by"`
	status   int          // 0 where the server gives none
}

// parseServerError parses an error response. If the body is not the server's JSON, such as a proxy's page, only
// the status is kept.
func parseServerError(status int, body []byte) *serverError {
	var parsed struct {
		Error serverError `json:"error"`
	}
	if json.Unmarshal(body, &parsed) != nil {
		return &serverError{status: status}
	}
	parsed.Error.status = status
	return &parsed.Error
}

func (r *serverError) Error() string {
	switch {
	case r.status == http.StatusUnauthorized: // the reason may quote what was sent
		return "the cluster refused the login: check the user name and password, or the API key"
	case r.Type == typeCreateBlocked: // OpenSearch's, once every node is past the high watermark
		return "no index can be created because a disk of the cluster is nearly full: free space or shorten retention, " +
			"and the cluster lifts the block (" + r.Reason + ")"
	case r.diskFull():
		return "an index is read-only because a disk of the cluster is nearly full: free space or shorten retention, " +
			"and the cluster lifts the block (" + r.Reason + ")"
	case r.Type == typeIndexClosed:
		return fmt.Sprintf("index %s is closed: open it or delete it", r.Index)
	case r.status == http.StatusForbidden && r.Type != typeBlocked:
		return r.describe() + ": grant the privileges in docs/elasticsearch.md"
	}
	return r.describe()
}

func (r *serverError) describe() string {
	var parts []string
	if r.status != 0 {
		parts = append(parts, fmt.Sprintf("status %d", r.status))
	}
	for cause := r; cause != nil && cause.Type != ""; cause = cause.CausedBy {
		parts = append(parts, cause.Type, cause.Reason)
	}
	return strings.Join(parts, ": ")
}

// diskFull recognises the flood-stage block. It has the status of an overload,
// but waiting does not help.
func (r *serverError) diskFull() bool {
	return r.Type == typeBlocked && r.status == http.StatusTooManyRequests
}

func (r *serverError) Is(target error) bool {
	return target == errTransient && !r.diskFull() &&
		(r.status == http.StatusTooManyRequests || r.status == http.StatusServiceUnavailable ||
			r.Type == typeNoShard || r.Type == typeShardNotReady)
}

func hasType(err error, errorType string) bool {
	refused, ok := errors.AsType[*serverError](err)
	return ok && refused.Type == errorType
}

// isMissing reports whether the error says that one of exactly these indices does not exist. It is false for an
// index that vanished while a wildcard was searched, since the other indices were then not searched.
func isMissing(err error, names ...string) bool {
	refused, ok := errors.AsType[*serverError](err)
	return ok && refused.Type == typeNoIndex && slices.Contains(names, refused.Index)
}
