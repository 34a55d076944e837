package sentinel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/go-resty/resty/v2"
	"golang.org/x/sync/semaphore"

	"github.com/muster-metrics/muster/internal/sentinel/commandtoken"
)

// DefaultTimeout leaves room for the longest reply, which takes a service seconds to make.
const DefaultTimeout = 10 * time.Second

// A Client calls command ports. It uses no proxy, follows no redirect, keeps no
// connection, and bounds the memory of all its replies together. It is safe for
// concurrent use.
type Client struct {
	http     *resty.Client
	dialer   commandTransport
	memory   *semaphore.Weighted
	token    string
	charsets *charsetChecks
	// maxTreeBytes bounds a reply that lists nodes.
	maxTreeBytes int64
}

// NewClient returns a client that dials only what guard allows, and gives each
// call the time-out, or DefaultTimeout if that is 0.
func NewClient(guard Guard, timeout time.Duration) *Client { return NewClientOn(nil, guard, timeout) }

// NewClientOn is NewClient on another network than the system's, unless dial is nil.
func NewClientOn(dial Dialer, guard Guard, timeout time.Duration) *Client {
	dialer := commandTransport{guard: guard, timeout: cmp.Or(timeout, DefaultTimeout), dial: dial}
	client := resty.NewWithClient(&http.Client{
		Transport:     dialer,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	})
	client.SetDoNotParseResponse(true).SetHeader("User-Agent", userAgent)
	return &Client{
		http: client, dialer: dialer, memory: semaphore.NewWeighted(sharedReplyBytes), maxTreeBytes: defaultMaxTreeBytes,
		charsets: &charsetChecks{byEndpoint: map[Endpoint]charsetCheck{}},
	}
}

// WithToken returns a client that proves to each command port that it knows the
// token, unless that is empty. The two clients share their bound on memory.
func (c *Client) WithToken(token string) *Client {
	withToken := *c
	withToken.token = token
	return &withToken
}

func (c *Client) request(ctx context.Context, target Endpoint) *resty.Request {
	request := c.http.R().SetContext(ctx)
	if proof := c.authorization(target); proof != "" {
		request.SetHeader("Authorization", proof)
	}
	return request
}

func (c *Client) authorization(target Endpoint) string {
	if c.token == "" {
		return ""
	}
	return commandtoken.Header(c.token, cmp.Or(target.Announced, target.Address))
}

// Metrics reads the Unix seconds first to last, both included, on the
// machine's clock. The caller must Release the reply. The error is the
// context's, or wraps one of this package's, or names a known HTTP status.
func (c *Client) Metrics(ctx context.Context, target Endpoint, first, last int64) (*Reply, error) {
	return c.metrics(ctx, target, fmt.Sprintf("metric?startTime=%d&endTime=%d", first*1000, last*1000))
}

var versionText = regexp.MustCompile(`^[\w.+-]{1,64}$`)

// Version returns what the machine calls its Sentinel's version. Errors are as for Metrics.
func (c *Client) Version(ctx context.Context, target Endpoint) (string, error) {
	response, err := c.get(ctx, target, "version")
	if err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, 128))
	if err != nil {
		return "", cmp.Or(ctx.Err(), err)
	}
	text = bytes.TrimSpace(text)
	if !versionText.Match(text) {
		return "", ErrNotSentinel
	}
	return string(text), nil
}

// send makes a request. Its error does not repeat the URL.
func send(request *resty.Request, method, address string) (*resty.Response, error) {
	response, err := request.Execute(method, address)
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	return response, err
}

// get runs a command, whose query must be escaped. It returns a response only if its status is 200.
func (c *Client) get(ctx context.Context, target Endpoint, command string) (*http.Response, error) {
	prefix := url.URL{Path: target.Prefix}
	response, err := c.dialer.get(ctx, target.Address, prefix.EscapedPath()+"/"+command, c.authorization(target))
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		defer response.Body.Close()
		start, _ := io.ReadAll(io.LimitReader(response.Body, 64)) // the status is enough, even if the body cannot be read
		return nil, statusError(response.StatusCode, string(start))
	}
	return response, nil
}

func (c *Client) metrics(ctx context.Context, target Endpoint, command string) (*Reply, error) {
	sent := time.Now()
	response, err := c.get(ctx, target, command)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	received, body := time.Now(), response.Body
	defer body.Close()

	buffer := newReplyBuffer(c.memory)
	reply := &Reply{Sent: sent, Received: received, release: buffer.release}
	if err = buffer.fill(body); err == nil {
		reply.Lines = buffer.lines
		err = reply.parse(buffer.bytes)
	}
	if err != nil {
		reply.Release()
		return nil, cmp.Or(ctx.Err(), err)
	}
	// A JVM with the wrong charset sends valid UTF-8, but more of it than it declares.
	if declared := response.ContentLength; 0 <= declared && declared < int64(len(buffer.bytes)) {
		reply.Garbled = true
	}
	if !reply.Garbled && mayBeGarbled(response, buffer.bytes) {
		reply.Garbled = c.charsets.isGarbled(target, func() error { return c.checkCharset(ctx, target, response, buffer.bytes) })
	}
	return reply, nil
}
