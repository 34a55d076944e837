package receiver

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// longestWait bounds how long a service can make a receiver wait.
const longestWait = 10 * time.Minute

// object is a JSON object in a service's own format.
type object = map[string]any

func encode(body any) []byte {
	text, _ := json.Marshal(body) // every body is made of strings, numbers and times
	return text
}

// fitted returns the body of the longest notice that has at most limit bytes as JSON, and how many groups it accounts for.
func (d delivery) fitted(limit int, body func(notice.Notice) object) (object, int) {
	n, groups := d.notice(func(n notice.Notice) bool { return len(encode(body(n))) <= limit })
	return body(n), groups
}

// post sends JSON, and fails unless the status is 2xx. It returns the start of the reply even then.
func (d delivery) post(ctx context.Context, address, token string, body any) ([]byte, *Failure) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(encode(body)))
	if err != nil {
		return nil, networkFailure(ctx, err)
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", "Muster")
	if token != "" {
		request.Header.Set("Authorization", "Bearer "+token)
	}
	response, err := d.client.http.Do(request)
	if err != nil {
		return nil, networkFailure(ctx, err)
	}
	defer response.Body.Close()
	// A reply that breaks off does not undo its status. A service that needs the reply finds it incomplete.
	reply, _ := io.ReadAll(io.LimitReader(response.Body, replyBytes))
	return reply, statusFailure(response.StatusCode, response.Header.Get("Retry-After"))
}

func statusFailure(status int, retryAfter string) *Failure {
	failure := failf("the service answered HTTP %d", status)
	switch {
	case status/100 == 2:
		return nil
	case status/100 == 3:
		return failf("the service answered HTTP %d, and Muster follows no redirect", status).permanent()
	case status == http.StatusTooManyRequests:
		if seconds, err := strconv.ParseUint(retryAfter, 10, 64); err == nil {
			failure.Wait = time.Duration(min(seconds, uint64(longestWait.Seconds()))) * time.Second
		} else if until, err := http.ParseTime(retryAfter); err == nil {
			failure.Wait = min(max(time.Until(until), 0), longestWait)
		}
	case status == http.StatusRequestEntityTooLarge:
		failure.Content = true
	case status/100 == 4 && status != http.StatusRequestTimeout:
		failure.Permanent = true
	}
	return failure
}

// postToRobot is post for a service that reports errors as a code inside HTTP 200. Codes says what the known ones mean.
// Any other is worth another attempt.
func (d delivery) postToRobot(ctx context.Context, address string, body object, codes map[int]Failure) *Failure {
	text, failure := d.post(ctx, address, "", body)
	var reply struct {
		Errcode, Code *int
		Errmsg, Msg   string
	}
	err := json.Unmarshal(text, &reply)
	if reply.Errcode != nil {
		reply.Code, reply.Msg = reply.Errcode, reply.Errmsg
	}
	switch hasCode := err == nil && reply.Code != nil; {
	case !hasCode && failure == nil:
		return notTheService()
	case !hasCode || *reply.Code == 0:
		return failure
	}
	refusal, isKnown := codes[*reply.Code]
	if failure != nil && (!isKnown || failure.Wait > 0) {
		refusal = *failure
	}
	refusal.Message = failf("the robot refused the message with code %d: %q", *reply.Code, scrub(reply.Msg, d.service)).Message
	return &refusal
}

func notTheService() *Failure {
	return failf("the reply is not that of this service: check the url, and any proxy")
}
