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
	"unicode/utf8"
)

// Why a command failed, besides the reasons that any call has.
var (
	ErrUnsupported = errors.New("the service lacks the module for this command")
	ErrRefused     = errors.New("the service refused the command")
	ErrGarbled     = errors.New("the service garbles names that are not ASCII: start it with " + CharsetSettings)
	// ErrNotSaved means that the change is in force, but will be lost when the service restarts.
	ErrNotSaved = errors.New("the service applied the change, but could not write it to its own data source")
)

const (
	maxCommandReplyBytes = 8 << 20
	// maxQueryBytes keeps a request line under Netty's 4 KiB.
	maxQueryBytes = 4000
	// maxNettyBodyBytes is the longest request that the netty-http transport takes.
	maxNettyBodyBytes = 1 << 20
	nettyLimit        = "Sentinel's netty-http transport takes 1 MiB at most, with the rules URL-encoded: send fewer, or use simple-http"
)

// A Command is any call but for metrics.
type Command struct {
	Name       string     `json:"name"`
	Parameters url.Values `json:"parameters,omitempty"`
	// Write marks one that changes the service.
	Write bool `json:"write,omitempty"`
}

var (
	// takesNoPost matches the releases of the Java client before 1.6.0.
	takesNoPost = regexp.MustCompile(`^(0\.\d+|1\.[0-5])\.\d+(-[A-Z]+)?$`)
	// knownRefusal matches the start of the error replies that are safe to show to a user.
	knownRefusal = regexp.MustCompile(`^(rule \d+ \(".*"\) is refused: |the rule in force for "|The "fastjson-[\w.]+" introduced|decode [\w ]+ error$|invalid type)`)
)

// Call runs a command on a machine with the given version of Sentinel. A read returns
// the reply, which is untrusted. Errors are as for Metrics.
func (c *Client) Call(ctx context.Context, target Endpoint, version string, command Command) ([]byte, error) {
	request, method, address := c.request(ctx, target), http.MethodGet, target.url(command.Name)
	form := command.Parameters.Encode()
	switch {
	case command.Write && !takesNoPost.MatchString(version):
		// Up to 1.7.0 a client ignores the body if the type names a charset.
		method, request = http.MethodPost, request.SetHeader("Content-Type", "application/x-www-form-urlencoded").SetBody(form)
	case len(form) > maxQueryBytes:
		return nil, fmt.Errorf("%w: Sentinel %s takes %d bytes of rules at most, and these have %d: upgrade it to 1.6.0 or later", ErrRefused, version, maxQueryBytes, len(form))
	case form != "":
		address += "?" + form
	}
	response, err := send(request, method, address)
	var reply []byte
	if err == nil {
		reply, err = c.commandReply(response.RawResponse)
	} else if errors.Is(err, ErrHungUp) && len(form) > maxNettyBodyBytes {
		// Netty answers 413 and closes while the request is still being sent, so that the answer can be lost.
		err = fmt.Errorf("%w: it closed the connection on a request of %d bytes. %s", ErrRefused, len(form), nettyLimit)
	}
	if err == nil && command.Write {
		reply, err = nil, writeResult(string(bytes.TrimSpace(reply)))
	} else if err == nil && mayBeGarbled(response.RawResponse, reply) {
		err = c.checkCharset(ctx, target, response.RawResponse, reply) // each time, since the reply may be written back
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return reply, nil
}

func (c *Client) commandReply(response *http.Response) ([]byte, error) {
	defer response.Body.Close()
	reply, err := io.ReadAll(io.LimitReader(response.Body, unchargedReplyBytes))
	if response.StatusCode != http.StatusOK {
		return nil, commandError(response.StatusCode, bytes.TrimSpace(reply))
	}
	for charged := int64(0); err == nil && int64(len(reply)) == unchargedReplyBytes+charged; charged += unchargedReplyBytes {
		if len(reply) >= maxCommandReplyBytes {
			return nil, fmt.Errorf("%w: it is longer than %d MiB", ErrTooLarge, maxCommandReplyBytes>>20)
		}
		if !c.memory.TryAcquire(unchargedReplyBytes) {
			return nil, ErrBusy
		}
		defer c.memory.Release(unchargedReplyBytes)
		var more []byte
		more, err = io.ReadAll(io.LimitReader(response.Body, unchargedReplyBytes))
		reply = append(reply, more...)
	}
	if declared := response.ContentLength; err == nil && (0 <= declared && declared < int64(len(reply)) || !utf8.Valid(reply)) {
		err = ErrGarbled
	}
	return reply, err
}

func commandError(status int, body []byte) error {
	const shown = 2000
	switch {
	// A command port inside the service's own server passes an unknown command to that server, which answers 404.
	case status == http.StatusNotFound, status == http.StatusBadRequest && bytes.HasPrefix(body, []byte("Unknown command")):
		return ErrUnsupported
	case status == http.StatusRequestEntityTooLarge:
		return fmt.Errorf("%w: the request is too large (HTTP 413). %s", ErrRefused, nettyLimit)
	case status == http.StatusBadRequest && knownRefusal.Match(body):
		return fmt.Errorf("%w: %s", ErrRefused, bytes.ToValidUTF8(body[:min(len(body), shown)], nil))
	case status == http.StatusBadRequest:
		return fmt.Errorf("%w (HTTP 400): its sentinel-record.log says why", ErrRefused)
	}
	return statusError(status, string(body[:min(len(body), 64)]))
}

func writeResult(reply string) error {
	switch reply {
	case "success":
		return nil
	case "partial success (write data source failed)":
		return ErrNotSaved
	}
	return ErrNotSentinel
}
