package elastic

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/elastic/elastic-transport-go/v8/elastictransport"
	"github.com/elastic/go-elasticsearch/v8/esapi"
	fastjson "github.com/segmentio/encoding/json"

	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/internal/util/tlsfile"
)

const (
	dialTimeout = 5 * time.Second
	// serverTimeout is how long the cluster may wait for a master or a shard.
	serverTimeout = 10 * time.Second
	// nodeTimeout leaves time to try another node within requestTimeout.
	nodeTimeout    = 30 * time.Second
	requestTimeout = time.Minute

	// connectionsPerNode keeps a burst of calls out of the server's bounded queues.
	connectionsPerNode = 32
	maxReplyBytes      = 256 << 20

	maxAttempts = 7
	firstPause  = 50 * time.Millisecond
)

type client struct {
	transport   *elastictransport.Client
	connections *http.Transport
	urls        []string
	firstPause  time.Duration
}

func newClient(cfg Config) (*client, error) {
	urls, urlErr := cfg.parseURLs()
	tlsConfig, tlsErr := tlsfile.Files{CA: cfg.CAFile}.Config()
	if err := errors.Join(cfg.validate(), urlErr, tlsErr); err != nil {
		return nil, err
	}
	// Unlike http.DefaultTransport, this takes no proxy from the environment.
	connections := &http.Transport{
		DialContext:           (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSClientConfig:       tlsConfig,
		TLSHandshakeTimeout:   dialTimeout,
		ResponseHeaderTimeout: nodeTimeout,
		MaxConnsPerHost:       connectionsPerNode,
		MaxIdleConnsPerHost:   connectionsPerNode,
		IdleConnTimeout:       time.Minute,
		DisableCompression:    true, // packed blocks barely shrink
	}
	transport, err := elastictransport.NewClient(
		elastictransport.WithURLs(urls...),
		elastictransport.WithTransport(connections),
		elastictransport.WithUserAgent("muster"),
		elastictransport.WithBasicAuth(cfg.Username, cfg.Password),
		elastictransport.WithAPIKey(cfg.APIKey),
		elastictransport.WithMaxRetries(len(urls)),
		elastictransport.WithRetryOnError(func(r *http.Request, _ error) bool { return r.Context().Err() == nil }),
	)
	return &client{transport: transport, connections: connections, urls: cfg.URLs, firstPause: firstPause}, err
}

func (c *client) close() error {
	defer c.connections.CloseIdleConnections()
	return c.transport.Close(context.Background())
}

// A reply is the body of a successful response. A search server also answers 200 when a request has partly
// failed, so each kind of reply must check that it is complete.
type reply interface{ check() error }

var replyBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// send makes one request, on whichever node answers.
func send[R reply](ctx context.Context, c *client, request esapi.Request) (R, error) {
	var decoded R
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	response, err := request.Do(ctx, c.transport)
	if err != nil {
		return decoded, fmt.Errorf("reach Elasticsearch at %v: %w", c.urls, err)
	}
	defer response.Body.Close()
	body := replyBuffers.Get().(*bytes.Buffer)
	defer replyBuffers.Put(body)
	body.Reset()
	if _, err := body.ReadFrom(http.MaxBytesReader(nil, response.Body, maxReplyBytes)); err != nil {
		return decoded, fmt.Errorf("read Elasticsearch's reply: %w", err)
	}
	if response.IsError() {
		return decoded, parseServerError(response.StatusCode, body.Bytes())
	}
	// Most of a reply is base64, which this decoder reads over ten times as fast as the standard one. It copies what it keeps.
	if fastjson.Unmarshal(body.Bytes(), &decoded) != nil {
		return decoded, errUnexpectedReply
	}
	return decoded, decoded.check()
}

// call is send with retries. Each attempt needs a new request, for a new body.
func call[R reply](ctx context.Context, c *client, request func() esapi.Request) (decoded R, err error) {
	err = c.retry(ctx, func() error {
		decoded, err = send[R](ctx, c, request())
		return err
	})
	return decoded, err
}

// retry repeats attempt while it fails in a way that may pass, with jittered
// pauses that double and add up to a few seconds.
func (c *client) retry(ctx context.Context, attempt func() error) error {
	pause := c.firstPause
	for attempts := 1; ; attempts++ {
		err := attempt()
		if !errors.Is(err, errTransient) {
			return err
		}
		if attempts == maxAttempts {
			return fmt.Errorf("gave up after %d attempts: %s", attempts, err.Error()) // unwrapped, so that no outer retry goes on
		}
		if !sleep.For(ctx, pause/2+rand.N(pause)) {
			return fmt.Errorf("%w while waiting to retry: %w", ctx.Err(), err)
		}
		pause *= 2
	}
}

// encode marshals one of this package's request types, which cannot fail.
func encode[T any](value T) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic("bug: " + err.Error())
	}
	return encoded
}
