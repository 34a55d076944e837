package sentinel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"
	"unicode/utf8"
)

// CharsetSettings are those with which a Java service sends its names in UTF-8.
const CharsetSettings = "-Dfile.encoding=UTF-8, and for the spring-mvc transport also server.servlet.encoding.force-response=true"

// The command "origin" echoes a name that it does not know. probeName comes back unchanged only through UTF-8.
const (
	probeName   = "muster-charset-\u4e0b\u00e9"
	probeAnswer = "Not find cNode with id "
)

// mayBeGarbled reports a reply in valid UTF-8 whose names may have gone through another charset. A servlet container
// prints "?" for what its charset lacks, and no header tells which that is. Only the simple-http transport speaks
// HTTP/1.0, and there a wrong Content-Length already reveals a wrong charset.
func mayBeGarbled(response *http.Response, body []byte) bool {
	return response.ProtoAtLeast(1, 1) &&
		(bytes.IndexByte(body, '?') >= 0 || !declaresUTF8(response) && utf8.RuneCount(body) < len(body))
}

func declaresUTF8(response *http.Response) bool {
	return strings.Contains(strings.ToLower(response.Header.Get("Content-Type")), "utf-8")
}

// checkCharset asks a machine to echo probeName, after it sent the suspect response with the body names. It returns
// ErrGarbled if the name comes back changed, or if the machine cannot echo it and names has a "?".
func (c *Client) checkCharset(ctx context.Context, target Endpoint, suspect *http.Response, names []byte) error {
	_ = suspect.Body.Close() // a machine has one request at a time
	response, err := send(c.request(ctx, target), http.MethodGet, target.url("origin?id="+url.QueryEscape(probeName)))
	if err != nil {
		return err
	}
	defer response.RawBody().Close()
	body, err := io.ReadAll(io.LimitReader(response.RawBody(), 128))
	switch status, text := response.StatusCode(), string(body); {
	case err != nil:
		return err
	case status >= http.StatusInternalServerError:
		return statusError(status, text)
	case text == probeAnswer+probeName:
		return nil
	case strings.HasPrefix(text, probeAnswer):
		return ErrGarbled
	// A Go service lacks the command, and no servlet container says so in these words.
	case strings.HasPrefix(text, "Unknown command"), declaresUTF8(suspect):
		return nil
	case bytes.IndexByte(names, '?') < 0: // nothing shows that a character was lost
		return nil
	}
	return fmt.Errorf("%w; or let Muster reach its command /origin, which would show that it does not", ErrGarbled)
}

// How long the outcome of a check is cached for a machine's metrics.
const (
	trustedFor = 5 * time.Minute
	garbledFor = time.Minute
)

// charsetChecks cache the outcomes of checkCharset, so that most pulls need no second request. They are safe for
// concurrent use.
type charsetChecks struct {
	mu         sync.Mutex
	byEndpoint map[Endpoint]charsetCheck
	pruned     time.Time
}

type charsetCheck struct {
	garbled bool
	expires time.Time
}

// isGarbled returns the cached outcome, or calls check if that has expired. A check that gets no answer is not cached.
func (c *charsetChecks) isGarbled(target Endpoint, check func() error) bool {
	c.mu.Lock()
	last := c.byEndpoint[target]
	c.mu.Unlock()
	now := time.Now()
	if now.Before(last.expires) {
		return last.garbled
	}
	switch err := check(); {
	case err == nil:
		last = charsetCheck{false, now.Add(trustedFor)}
	case errors.Is(err, ErrGarbled):
		last = charsetCheck{true, now.Add(garbledFor)}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.pruned) > trustedFor {
		maps.DeleteFunc(c.byEndpoint, func(_ Endpoint, old charsetCheck) bool { return now.After(old.expires) })
		c.pruned = now
	}
	c.byEndpoint[target] = last
	return last.garbled
}
