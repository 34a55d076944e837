package receiver

import (
	"context"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"syscall"
	"time"

	"golang.org/x/net/http/httpproxy"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

const (
	sendTimeout = 10 * time.Second
	replyBytes  = 64 << 10
)

// A Client sends messages. It is safe for concurrent use.
type Client struct {
	dial func(ctx context.Context, network, address string) (net.Conn, error)
	http *http.Client
	// mailRoots is nil for the system's authorities.
	mailRoots *x509.CertPool
}

// NewClient returns a client. Dial, if set, replaces the system's network, and with it the environment's proxy.
func NewClient(dial func(ctx context.Context, network, address string) (net.Conn, error)) *Client {
	c := &Client{dial: dial}
	transport := &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			return c.dial(ctx, network, address)
		},
		// Messages are rare, and a connection that went stale between two would lose an attempt.
		DisableKeepAlives:      true,
		TLSHandshakeTimeout:    sendTimeout,
		MaxResponseHeaderBytes: replyBytes,
		OnProxyConnectResponse: func(_ context.Context, _ *url.URL, _ *http.Request, response *http.Response) error {
			if response.StatusCode != http.StatusOK {
				return failf("the proxy refused the connection with HTTP %d", response.StatusCode)
			}
			return nil
		},
	}
	if dial == nil {
		c.dial = (&net.Dialer{Timeout: sendTimeout, Control: guard}).DialContext
		proxy := httpproxy.FromEnvironment().ProxyFunc()
		transport.Proxy = func(r *http.Request) (*url.URL, error) { return proxy(r.URL) }
	}
	c.http = &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return c
}

// guard sees each address after its name was resolved, and before the connection is made.
func guard(_, address string, _ syscall.RawConn) error {
	if to, err := netip.ParseAddrPort(address); err != nil || forbidden(to.Addr()) {
		return errForbidden
	}
	return nil
}

// A delivery is one call of Send.
type delivery struct {
	Batch
	client   *Client
	receiver string
	service  service
	words    notice.Writer
}

// Send sends one message, and returns how many of the batch's first groups it accounted for: at least one, if there is any.
// After a failure it has accounted for none.
func (c *Client) Send(ctx context.Context, r Receiver, batch Batch) (groups int, failure *Failure) {
	if err := r.Check(); err != nil {
		return 0, &Failure{Message: err.Error(), Permanent: true}
	}
	if len(batch.Groups) == 0 && !batch.Test && r.Heartbeat == nil {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	zone, _ := r.zone() // it was checked
	_, s := r.service()
	words := notice.Writer{Chinese: r.Language == "zh", Zone: zone, Console: batch.Console, WithoutNames: batch.WithoutNames}
	groups, failure = s.send(ctx, delivery{Batch: batch, client: c, receiver: r.Name, service: s, words: words})
	if failure != nil || batch.Test {
		return 0, failure
	}
	return groups, nil
}

// notice returns the message for a service that people read, and how many groups it accounts for.
func (d delivery) notice(fits func(notice.Notice) bool) (notice.Notice, int) {
	if d.Test {
		return d.words.Test(), 0
	}
	groups := make([]notice.Group, len(d.Groups))
	for i, g := range d.Groups {
		groups[i] = notice.Group(g)
	}
	return d.words.Batch(groups, fits)
}
