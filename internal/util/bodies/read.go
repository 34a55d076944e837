package bodies

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
)

// A Limit says what a route takes.
type Limit struct {
	MaxBytes int64
	// Cost returns the bytes of memory that serving a body takes.
	Cost func(body []byte) int64
	// Anonymous says that the sender has shown no credentials.
	Anonymous bool
}

// A Refusal says why a body is not served.
type Refusal struct {
	// Status is for HTTP.
	Status int
	Cause  string
}

func (r *Refusal) Error() string { return r.Cause }

var busy = &Refusal{http.StatusServiceUnavailable, "the node has no memory for this body while it serves other large ones: send it again in a moment"}

// Read returns a request's whole body, which it also leaves in r.Body. The body is charged
// as it arrives, whatever its Content-Length, and then at its cost until release is called.
func Read(w http.ResponseWriter, r *http.Request, limit Limit) (body []byte, release func(), refusal *Refusal) {
	if r.ContentLength == 0 && r.Body == http.NoBody {
		return nil, func() {}, nil
	}
	if coding := r.Header.Get("Content-Encoding"); coding != "" && !strings.EqualFold(coding, "identity") {
		return nil, nil, &Refusal{http.StatusUnsupportedMediaType, fmt.Sprintf("the body has the Content-Encoding %.32q: send it uncompressed", coding)}
	}
	c := &charge{budget: budgetOf(r.Context()), allowance: knownAllowance}
	if limit.Anonymous {
		c.allowance = anonymousAllowance
	}
	if body, refusal = limit.receive(r, c); refusal == nil {
		refusal = limit.admit(body, c)
	}
	if refusal != nil {
		c.release()
		if refusal == busy {
			// Many clients read no reply until they have sent all.
			_, _ = io.CopyN(io.Discard, r.Body, limit.MaxBytes)
			w.Header().Set("Retry-After", "1")
		}
		return nil, nil, refusal
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	return body, c.release, nil
}

func (l Limit) receive(r *http.Request, c *charge) (body []byte, _ *Refusal) {
	const firstRead = 512
	for r.ContentLength <= l.MaxBytes && int64(len(body)) <= l.MaxBytes {
		if len(body) == cap(body) {
			size := min(max(2*int64(len(body)), firstRead), l.MaxBytes+1)
			if !c.raise(size, l.ceiling(largeCeiling)) {
				return nil, busy
			}
			body = append(make([]byte, 0, size), body...)
		}
		n, err := r.Body.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		switch {
		case err == nil, int64(len(body)) > l.MaxBytes:
		case errors.Is(err, io.EOF):
			return body, nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			return nil, &Refusal{http.StatusRequestTimeout, "the body did not arrive in time"}
		default:
			return nil, &Refusal{http.StatusBadRequest, fmt.Sprintf("cannot read the body: %v", err)}
		}
	}
	return nil, &Refusal{http.StatusRequestEntityTooLarge, "the body is too large: the limit is " + size(l.MaxBytes)}
}

func (l Limit) admit(body []byte, c *charge) *Refusal {
	cost, ceiling := l.Cost(body), l.ceiling(largeCeiling)
	if cost > ceiling {
		return &Refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf(
			"the body is too large: it has so many values that it would take %s of memory, and the limit is %s", size(cost), size(ceiling))}
	}
	if cost <= ordinaryCost {
		ceiling = l.ceiling(ordinaryCeiling)
	}
	if !c.raise(cost, ceiling) {
		return busy
	}
	return nil
}

func (l Limit) ceiling(ofKnown int64) int64 {
	if l.Anonymous {
		return anonymousCeiling
	}
	return ofKnown
}

func size(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprint(bytes>>10, " KiB")
	}
	return fmt.Sprint(bytes>>20, " MiB")
}
