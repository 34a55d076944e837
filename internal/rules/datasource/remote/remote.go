// Package remote has what the config centres share: calls over HTTP to one of several addresses, and the means to
// keep those calls few.
package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = 3 * time.Second
	callTimeout = 15 * time.Second
)

// A Client calls one server that has several addresses. It uses no proxy, and follows no redirect.
// It is safe for concurrent use.
type Client struct {
	server    string
	addresses []string
	transport http.RoundTripper
	// maxReplyMiB bounds a reply, after decompression.
	maxReplyMiB int
	// current is the index of the address that is tried first.
	current atomic.Int64
}

// New checks the URLs, and calls nothing. Server is the name in messages. A nil transport means the network.
func New(server string, urls []string, transport http.RoundTripper) (*Client, error) {
	c := &Client{server: server, transport: transport, maxReplyMiB: 32}
	for _, text := range urls {
		// No error quotes the URL, since it may hold a password.
		u, err := url.Parse(text)
		switch {
		case strings.Contains(text, "@"):
			return nil, errors.New("a URL may not hold a user or a password: they have flags of their own")
		case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "":
			return nil, errors.New("a URL must start with http:// or https://, and a host")
		case u.RawQuery != "":
			return nil, errors.New(`a URL must end with its context path, and have no "?"`)
		}
		c.addresses = append(c.addresses, u.Scheme+"://"+u.Host+strings.TrimRight(u.EscapedPath(), "/"))
	}
	if transport == nil {
		c.transport = &http.Transport{
			DialContext: (&net.Dialer{Timeout: dialTimeout}).DialContext, MaxIdleConnsPerHost: 4,
			IdleConnTimeout: 15 * time.Second, // Tomcat closes an idle connection after 20 s at the earliest
		}
	}
	return c, nil
}

// Disconnect closes the idle connections. A nil Client has none.
func (c *Client) Disconnect() {
	if c != nil {
		(&http.Client{Transport: c.transport}).CloseIdleConnections()
	}
}

// A Request is one call.
type Request struct {
	Method string
	// Path follows the context path, and is already escaped.
	Path   string
	Query  url.Values
	Header http.Header
	Body   []byte
	// Once says that the request must not be sent to a second address, since the first may have acted on it.
	Once bool
	// Secrets are taken out of all text that comes from the server.
	Secrets []string
}

// A Reply is the server's answer.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
	// From names the server and its address, for messages.
	From    string
	secrets []string
}

// Do tries each address until one answers with a status below 500. If none does, it returns a reply with a
// higher status if there was one, and otherwise an error.
func (c *Client) Do(ctx context.Context, request Request) (Reply, error) {
	var failed Reply
	var causes error
	first, count := c.current.Load(), int64(len(c.addresses))
	for i := range count {
		at := (first + i) % count
		reply, err := c.send(ctx, c.addresses[at], request)
		switch {
		case err == nil && reply.Status < http.StatusInternalServerError:
			return reply, nil
		case err == nil:
			failed = reply
		case causes == nil:
			causes = err
		default:
			causes = fmt.Errorf("%w; %w", causes, err)
		}
		// An address that used up the caller's time is left too, or else the next one would never be tried.
		if !errors.Is(ctx.Err(), context.Canceled) {
			c.current.CompareAndSwap(at, (at+1)%count)
		}
		if request.Once || ctx.Err() != nil {
			break
		}
	}
	if failed.Status != 0 {
		return failed, nil
	}
	return Reply{}, causes
}

func (c *Client) send(ctx context.Context, address string, r Request) (Reply, error) {
	reply := Reply{From: c.server + " at " + address, secrets: r.Secrets}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	noAnswer := func(err error) error {
		return fmt.Errorf("%s does not answer: %w", reply.From, cmp.Or(ctx.Err(), errors.New(reply.Hide(err.Error()))))
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, address+r.Path, bytes.NewReader(r.Body))
	if err != nil {
		return Reply{}, noAnswer(err)
	}
	request.URL.RawQuery = r.Query.Encode()
	if r.Header != nil {
		request.Header = r.Header
	}
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return Reply{}, noAnswer(err)
	}
	defer response.Body.Close()
	reply.Status, reply.Header = response.StatusCode, response.Header
	reply.Body, err = io.ReadAll(io.LimitReader(response.Body, int64(c.maxReplyMiB)<<20+1))
	switch {
	case err != nil:
		return Reply{}, noAnswer(err)
	case len(reply.Body) > c.maxReplyMiB<<20:
		return Reply{}, fmt.Errorf("%s sent a reply of over %d MiB", reply.From, c.maxReplyMiB)
	case reply.Status/100 == 3:
		return Reply{}, fmt.Errorf("%s answers HTTP %d, and redirects are not followed: check the URL and its context path", reply.From, reply.Status)
	}
	return reply, nil
}

// Hide returns text from the server without the request's secrets.
func (r Reply) Hide(text string) string {
	for _, secret := range r.secrets {
		if secret != "" {
			text = strings.ReplaceAll(text, secret, "[secret]")
		}
	}
	return text
}

// A Refusal is a reply that reports a failure.
type Refusal struct {
	Status int
	text   string
}

func (r *Refusal) Error() string { return r.text }

// Refusal returns the reply as a *Refusal that quotes the server's message. The advice may be empty.
func (r Reply) Refusal(advice string) error {
	message := string(bytes.TrimSpace(r.Body))
	var fields struct {
		Message string
		Data    any
	}
	if json.Unmarshal(r.Body, &fields) == nil {
		detail, _ := fields.Data.(string)
		message = strings.TrimSpace(fields.Message + " " + detail)
	} else if strings.ContainsAny(message[:min(1, len(message))], "<{[") {
		message = "" // a page for browsers, or broken JSON
	}
	text := fmt.Sprintf("%s answers HTTP %d", r.From, r.Status)
	if message != "" {
		text += fmt.Sprintf(", %.300q", r.Hide(message))
	}
	if advice != "" {
		text += ": " + advice
	}
	return &Refusal{Status: r.Status, text: text}
}

// Status returns the HTTP status of the Refusal in an error, or 0.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		return refusal.Status
	}
	return 0
}
