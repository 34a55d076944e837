// Package stockdashboard reads the machine list of Sentinel's own dashboard. It
// changes nothing there.
package stockdashboard

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/util/textfile"
)

const (
	// DefaultUser is the name of a stock dashboard's one account, unless that was changed.
	DefaultUser = "sentinel"
	// defaultMaxReplyBytes holds about 250,000 machines. A dashboard keeps dead ones until it restarts.
	defaultMaxReplyBytes = 64 << 20
	callTimeout          = 15 * time.Second
)

// Why the list could not be read. No error quotes the password or a reply.
var (
	ErrNoPassword   = errors.New("it asks for a login, and no password was given")
	ErrLogin        = errors.New("it refuses the user name or the password")
	ErrNotDashboard = errors.New("the reply is not a Sentinel dashboard's: check the URL and its context path")
	errNoSession    = errors.New("it answers HTTP 401 even after a login: a proxy may drop its cookie, or balance between several dashboards")
)

// Config says where a dashboard is, and how to log in.
type Config struct {
	// URL ends in the context path, if there is one. It may hold the user and password.
	URL      string
	User     string // DefaultUser if empty
	Password string
	// PasswordFile stands in for Password. It is read again at each login.
	PasswordFile string
	// MaxReplyBytes is 64 MiB if zero.
	MaxReplyBytes int
}

// A Client reads one dashboard. It uses no proxy and follows no redirect. It is
// safe for concurrent use.
type Client struct {
	maxReplyBytes                int
	base                         *url.URL
	user, password, passwordFile string
	http                         *http.Client

	mu      sync.Mutex
	session []*http.Cookie
}

// New checks the config, and calls nothing.
func New(config Config) (*Client, error) {
	given, err := url.Parse(strings.TrimSpace(config.URL))
	if err != nil || given.Scheme != "http" && given.Scheme != "https" || given.Host == "" {
		return nil, errors.New("the dashboard's URL must look like http://10.0.0.9:8080 or https://host/context-path")
	}
	if config.Password != "" && config.PasswordFile != "" {
		return nil, errors.New("give the dashboard's password or a file that holds it, not both")
	}
	passwordInURL, _ := given.User.Password()
	c := &Client{
		// A URL that was copied from a browser ends in "/#/dashboard/home".
		base:     &url.URL{Scheme: given.Scheme, Host: given.Host, Path: strings.TrimRight(strings.TrimSuffix(given.Path, "/index.htm"), "/")},
		user:     cmp.Or(strings.TrimSpace(config.User), given.User.Username(), DefaultUser),
		password: cmp.Or(config.Password, passwordInURL), passwordFile: config.PasswordFile, maxReplyBytes: cmp.Or(config.MaxReplyBytes, defaultMaxReplyBytes),
		http: &http.Client{
			Transport: &http.Transport{DisableKeepAlives: true}, Timeout: callTimeout,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if _, err := c.readPassword(); err != nil {
		return nil, err
	}
	return c, nil
}

// String returns the dashboard's URL, without credentials.
func (c *Client) String() string { return c.base.String() }

// List returns every machine that the dashboard knows, dead ones too. It logs
// in when the dashboard asks for that.
func (c *Client) List(ctx context.Context) (Listing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	listing, err := c.list(ctx)
	if errors.Is(err, errNoSession) {
		if err = c.login(ctx); err == nil {
			listing, err = c.list(ctx)
		}
	}
	if err != nil {
		return Listing{}, fmt.Errorf("read the dashboard at %s: %w", c, err)
	}
	return listing, nil
}

func (c *Client) list(ctx context.Context) (Listing, error) {
	answer, err := call[[]listedApp](ctx, c, http.MethodGet, "app/briefinfos.json", nil)
	if err != nil {
		return Listing{}, err
	}
	if !*answer.Success {
		return Listing{}, errors.New("it could not list its machines: see its log")
	}
	return newListing(answer.Data, answer.ahead), nil
}

func (c *Client) login(ctx context.Context) error {
	password, err := c.readPassword()
	if err != nil {
		return err
	}
	if password == "" {
		return ErrNoPassword
	}
	answer, err := call[json.RawMessage](ctx, c, http.MethodPost, "auth/login", url.Values{"username": {c.user}, "password": {password}})
	switch {
	case errors.Is(err, errNoSession), err == nil && !*answer.Success:
		return ErrLogin
	case err != nil:
		return err
	}
	c.session = answer.cookies
	return nil
}

func (c *Client) readPassword() (string, error) {
	if c.passwordFile == "" {
		return c.password, nil
	}
	password, err := textfile.Secret(c.passwordFile)
	if err != nil {
		return "", fmt.Errorf("read the dashboard's password: %w", err)
	}
	return password, nil
}

type envelope[T any] struct {
	Success *bool `json:"success"` // never nil when call succeeds
	Data    T     `json:"data"`

	ahead   time.Duration // of the dashboard's clock
	cookies []*http.Cookie
}

func call[T any](ctx context.Context, c *Client, method, path string, form url.Values) (answer envelope[T], err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.base.JoinPath(path).String(), strings.NewReader(form.Encode()))
	if err != nil {
		return answer, err
	}
	if form != nil {
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8")
	}
	for _, cookie := range c.session {
		request.AddCookie(cookie)
	}
	response, err := c.http.Do(request)
	if err != nil {
		return answer, errors.Unwrap(err) // the wrapper only repeats the URL
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusUnauthorized:
		return answer, errNoSession
	case status/100 == 3:
		return answer, fmt.Errorf("it answers HTTP %d, and redirects are not followed: give the URL that a browser ends up at", status)
	case status/100 == 5:
		return answer, fmt.Errorf("it answers HTTP %d", status)
	case status != http.StatusOK:
		return answer, fmt.Errorf("HTTP %d: %w", status, ErrNotDashboard)
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		answer.ahead = time.Until(date.Add(time.Second / 2)) // the header is rounded down
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(c.maxReplyBytes)+1))
	switch {
	case err != nil:
		return answer, err
	case len(body) > c.maxReplyBytes:
		return answer, fmt.Errorf("its reply is over %d MiB: restart it, or set sentinel.dashboard.autoRemoveMachineMillis, to clear its dead machines", c.maxReplyBytes>>20)
	case json.Unmarshal(body, &answer) != nil || answer.Success == nil:
		return answer, ErrNotDashboard
	}
	answer.cookies = response.Cookies()
	return answer, nil
}
