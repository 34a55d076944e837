package peer

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/util/bodies"
)

// PathPrefix starts the routes of calls between nodes.
const PathPrefix = "/internal/v1/"

const (
	maxMessageBytes = 256 << 20
	// eagerBodyBytes is the most that is sent before the node has accepted the call. A server
	// that refuses a much longer one unread closes the connection, and its reply can be lost.
	eagerBodyBytes        = 64 << 10
	defaultCallAllTimeout = 2 * time.Second
)

var errTooLarge = fmt.Errorf("a message between nodes may not be over %d MiB", maxMessageBytes>>20)

// A Method is a call that any node can answer.
type Method[In, Out any] struct {
	network *Network
	path    string
	answer  func(context.Context, In) (Out, error)
	// timeout is how long CallAll waits for the slowest node.
	timeout time.Duration
}

// Define makes this node answer a call, and returns the Method for calling it on any node.
func Define[In, Out any](n *Network, name string, answer func(context.Context, In) (Out, error)) Method[In, Out] {
	m := Method[In, Out]{network: n, path: PathPrefix + name, answer: answer, timeout: defaultCallAllTimeout}
	n.routes.HandleFunc("POST "+m.path, m.serve)
	return m
}

func (m Method[In, Out]) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set(ticketHeader, m.network.tickets.current())
	if err := m.network.verify(r); errors.Is(err, errOldTicket) {
		http.Error(w, err.Error(), http.StatusPreconditionFailed)
		return
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusForbidden)
		return
	}
	body, release, refusal := bodies.Read(w, r, bodies.Limit{MaxBytes: maxMessageBytes, Cost: bodies.TypedJSON})
	if refusal != nil {
		http.Error(w, refusal.Cause, refusal.Status)
		return
	}
	defer release()
	var in In
	err := errors.New("the body is not the one that was signed")
	if digest(body) == r.Header.Get(digestHeader) {
		err = json.Unmarshal(body, &in)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	out, err := m.answer(r.Context(), in)
	if err == nil {
		body, err = json.Marshal(out)
	}
	if err == nil && len(body) > maxMessageBytes {
		err = errTooLarge
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write(body) // the caller sees a cut reply
}

// Call asks one node. The caller sets the deadline.
func (m Method[In, Out]) Call(ctx context.Context, node string, in In) (out Out, err error) {
	if node == m.network.self {
		out, err = m.answer(ctx, in)
	} else {
		err = m.post(ctx, node, in, &out)
	}
	if err != nil {
		return out, fmt.Errorf("node %s: %w", node, err)
	}
	return out, nil
}

func (m Method[In, Out]) post(ctx context.Context, node string, in In, out *Out) error {
	body, err := json.Marshal(in)
	if err != nil {
		return err
	}
	// Both tries have one nonce, so a forged refusal of the first cannot make the call run twice.
	nonce := rand.Text()
	response, err := m.send(ctx, node, nonce, body)
	if err == nil && response.StatusCode == http.StatusPreconditionFailed {
		_, _ = io.CopyN(io.Discard, response.Body, 1024) // keeps the connection
		_ = response.Body.Close()
		response, err = m.send(ctx, node, nonce, body)
	}
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 1024))
		return fmt.Errorf("HTTP %d: %s", response.StatusCode, bytes.TrimSpace(reason))
	}
	return json.NewDecoder(io.LimitReader(response.Body, maxMessageBytes)).Decode(out)
}

// send keeps the ticket in the node's reply for the next call.
func (m Method[In, Out]) send(ctx context.Context, node, nonce string, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.network.origin(node)+m.path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if len(body) > eagerBodyBytes {
		request.Header.Set("Expect", "100-continue")
	}
	request.Header.Set(nonceHeader, nonce)
	request.Header.Set(ticketHeader, m.network.ticketOf(node))
	if err := m.network.sign(request, body, time.Now()); err != nil {
		return nil, err
	}
	response, err := m.network.client.Do(request)
	if err == nil {
		m.network.keepTicket(node, response.Header.Get(ticketHeader))
	}
	return response, err
}

// Within returns a copy of the method whose CallAll waits for timeout, in place of two seconds.
func (m Method[In, Out]) Within(timeout time.Duration) Method[In, Out] {
	m.timeout = timeout
	return m
}

// CallAll asks every node with any of the roles at once. It returns the answers
// that came in time, and the errors of the others.
func (m Method[In, Out]) CallAll(ctx context.Context, in In, roles ...Role) ([]Out, error) {
	ctx, cancel := context.WithTimeout(ctx, m.timeout)
	defer cancel()
	var (
		calls   sync.WaitGroup
		mu      sync.Mutex
		answers []Out
		errs    []error
	)
	for _, node := range m.network.Nodes(roles...) {
		calls.Go(func() {
			out, err := m.Call(ctx, node, in)
			mu.Lock()
			defer mu.Unlock()
			errs = append(errs, err)
			if err == nil {
				answers = append(answers, out)
			}
		})
	}
	calls.Wait()
	return answers, errors.Join(errs...)
}
