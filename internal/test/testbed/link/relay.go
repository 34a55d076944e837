package link

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"
)

// A relay is one client's connection and its twin to the target.
type relay struct {
	link      *Link
	ctx       context.Context
	end       context.CancelFunc
	lostBytes bool // guarded by link.mu
}

// A chunk is the result of one read, on its way to the other side.
type chunk struct {
	data []byte
	err  error
	due  time.Time
}

func (l *Link) serve(client *net.TCPConn) {
	defer client.Close()
	r := &relay{link: l}
	r.ctx, r.end = context.WithCancel(context.Background())
	defer r.end()

	l.mu.Lock()
	l.relays[r] = struct{}{}
	if l.fault == cut {
		r.end()
	}
	l.mu.Unlock()
	defer func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.relays, r)
	}()

	conn, err := new(net.Dialer).DialContext(r.ctx, "tcp", l.target)
	if err != nil {
		r.passes(true)
		_ = client.SetLinger(0) // to reset, as a closed port would
		return
	}
	target := conn.(*net.TCPConn)
	var directions sync.WaitGroup
	directions.Go(func() { r.pump(target, client, false) })
	directions.Go(func() { r.pump(client, target, true) })
	l.tasks.Go(func() {
		directions.Wait()
		r.end()
	})
	<-r.ctx.Done()
	target.Close()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.changed.Broadcast()
}

// pump reads apart from writing, so that a delay does not limit throughput.
func (r *relay) pump(dst, src *net.TCPConn, replies bool) {
	queue := make(chan chunk, 64)
	r.link.tasks.Go(func() { r.read(src, queue) })
	for c := range queue {
		select {
		case <-time.After(time.Until(c.due)):
		case <-r.ctx.Done():
		}
		if !r.passes(replies) {
			continue
		}
		_, err := dst.Write(c.data)
		if err == nil && errors.Is(c.err, io.EOF) {
			err = dst.CloseWrite()
		} else if err == nil {
			err = c.err
		}
		if err != nil {
			r.end()
		}
	}
}

func (r *relay) read(src net.Conn, queue chan<- chunk) {
	defer close(queue)
	buf := make([]byte, 32<<10)
	for {
		n, err := src.Read(buf)
		r.link.mu.Lock()
		due := time.Now().Add(r.link.delay)
		r.link.mu.Unlock()
		queue <- chunk{data: bytes.Clone(buf[:n]), err: err, due: due}
		if err != nil {
			return
		}
	}
}

// passes waits while the direction is held, then reports whether to deliver.
func (r *relay) passes(replies bool) bool {
	l := r.link
	l.mu.Lock()
	defer l.mu.Unlock()
	for r.ctx.Err() == nil && (l.fault == blackhole || (l.fault == holdRequests && !replies)) {
		l.changed.Wait()
	}
	if replies && l.fault == dropReplies {
		r.lostBytes = true
		return false
	}
	return r.ctx.Err() == nil
}
