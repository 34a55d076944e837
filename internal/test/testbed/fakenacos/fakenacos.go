// Package fakenacos stands in for Nacos. It is written from the makers' source, and shares no code with Muster's
// client. Its methods name a config as Muster does: nacos://NAMESPACE/GROUP/DATAID, where the default namespace is empty.
package fakenacos

import (
	"crypto/md5"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"sync"
	"syscall"
)

// A Version is a range of releases that behave alike.
type Version string

// The versions.
const (
	// V1 has the v1 routes, and ignores casMd5. As 0.8.0 does, it keeps the addresses of a beta that is replaced.
	V1 Version = "1.4"
	// V2 has the v1 routes, with compare-and-set.
	V2 Version = "2.5"
	// V30 has the v3 routes, whose lists have no MD5. Of v1 it has only what clients use.
	V30 Version = "3.0"
	// V32 has only the v3 routes, and the v1 login.
	V32 Version = "3.2"
)

// Versions lists them all.
var Versions = []Version{V1, V2, V30, V32}

const (
	// ContextPath precedes every route.
	ContextPath = "/nacos"
	// URL is an address for a client that has the Server as its transport. Nothing listens there.
	URL = "http://127.0.0.1:8848" + ContextPath
)

// Config sets up a server. Without a user or an access key, anyone may call it.
type Config struct {
	// Version is V2 if empty.
	Version              Version
	Username, Password   string
	AccessKey, SecretKey string
	// Namespaces has the display names, by id. The default namespace is always there.
	Namespaces map[string]string
	// Closed are the namespaces for which the caller has no permission.
	Closed []string
	// NoPolls turns off the v1 route that clients poll, as an operator can in 3.0.
	NoPolls bool
}

// Details are what a config has besides its content.
type Details struct{ Type, Desc, Tags, AppName string }

type config struct {
	content string
	Details
}

type beta struct {
	content string
	ips     []string
}

// A Server is an http.Handler. It is also an http.RoundTripper that needs no network, and whose caller has the
// address 127.0.0.1. It is safe for concurrent use.
type Server struct {
	config Config

	mu                  sync.Mutex
	configs             map[string]config
	betas               map[string]beta
	listeners           map[string]map[netip.Addr]string
	tokens              map[string]bool
	down                bool
	requests, publishes int
	watchers            []func(location string)
	beforePublish       func()
	// changed is closed and replaced at each change.
	changed chan struct{}
}

// New returns a server without configs.
func New(c Config) *Server {
	if c.Version == "" {
		c.Version = V2
	}
	return &Server{
		config: c, configs: map[string]config{}, betas: map[string]beta{}, listeners: map[string]map[netip.Addr]string{},
		tokens: map[string]bool{}, changed: make(chan struct{}),
	}
}

// MD5 returns the revision of some content.
func MD5(content string) string { return fmt.Sprintf("%x", md5.Sum([]byte(content))) }

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	r, recorder := r.Clone(r.Context()), httptest.NewRecorder()
	r.RemoteAddr = "127.0.0.1:1"
	if s.ServeHTTP(recorder, r); recorder.Code == http.StatusServiceUnavailable {
		return nil, syscall.ECONNREFUSED
	}
	return recorder.Result(), nil
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

// change runs edit under the lock. If that reports a change, it tells the polls and the watchers.
func (s *Server) change(location string, edit func() bool) (changed bool) {
	var watchers []func(string)
	s.locked(func() {
		if changed = edit(); changed {
			close(s.changed)
			s.changed, watchers = make(chan struct{}), s.watchers
		}
	})
	for _, watcher := range watchers {
		watcher(location)
	}
	return changed
}

// Put creates or edits a config, as a person in the console of Nacos would. It works while the server is down.
func (s *Server) Put(location, content string) {
	s.change(location, func() bool { s.configs[location] = config{content, s.configs[location].Details}; return true })
}

// Delete removes a config, and leaves its beta.
func (s *Server) Delete(location string) {
	s.change(location, func() bool { delete(s.configs, location); return true })
}

// Get returns the main content, which is empty if there is no such config.
func (s *Server) Get(location string) (content string) {
	s.locked(func() { content = s.configs[location].content })
	return content
}

// SetDetails describes a config that exists.
func (s *Server) SetDetails(location string, details Details) {
	s.locked(func() { s.configs[location] = config{s.configs[location].content, details} })
}

// Details returns a config's description.
func (s *Server) Details(location string) (details Details) {
	s.locked(func() { details = s.configs[location].Details })
	return details
}

// PutBeta starts or replaces a beta. Without addresses, it stops it.
func (s *Server) PutBeta(location, content string, ips ...string) {
	s.change(location, func() bool {
		if s.betas[location] = (beta{content, ips}); len(ips) == 0 {
			delete(s.betas, location)
		}
		return true
	})
}

// Beta returns a beta's content and addresses, or nothing.
func (s *Server) Beta(location string) (content string, ips []string) {
	s.locked(func() { content, ips = s.betas[location].content, slices.Clone(s.betas[location].ips) })
	return content, ips
}

// Received returns what a client at the address gets. It is empty if there is no such config.
func (s *Server) Received(location string, ip netip.Addr) (content string) {
	s.locked(func() { content = s.received(location, ip) })
	return content
}

func (s *Server) received(location string, ip netip.Addr) string {
	if b := s.betas[location]; slices.Contains(b.ips, ip.String()) {
		return b.content
	}
	return s.configs[location].content
}

// SetListeners replaces a config's listeners, each with the MD5 that it holds.
func (s *Server) SetListeners(location string, listeners map[netip.Addr]string) {
	s.locked(func() { s.listeners[location] = maps.Clone(listeners) })
}

// AddListener adds or replaces one listener.
func (s *Server) AddListener(location string, ip netip.Addr, md5 string) {
	s.locked(func() { s.addListener(location, ip, md5) })
}

func (s *Server) addListener(location string, ip netip.Addr, md5 string) {
	if s.listeners[location] == nil {
		s.listeners[location] = map[netip.Addr]string{}
	}
	s.listeners[location][ip] = md5
}

// OnChange calls f after each change of a config or its beta, in the goroutine that made it. F may call the server.
func (s *Server) OnChange(f func(location string)) {
	s.locked(func() { s.watchers = append(s.watchers, f) })
}

// BeforeNextPublish calls f once, just before a publish over HTTP is applied. F may call the server.
func (s *Server) BeforeNextPublish(f func()) { s.locked(func() { s.beforePublish = f }) }

// SetDown makes RoundTrip fail as a closed port does, and ServeHTTP answer 503.
func (s *Server) SetDown(down bool) { s.locked(func() { s.down = down }) }

// ExpireTokens ends all logins.
func (s *Server) ExpireTokens() { s.locked(func() { clear(s.tokens) }) }

// Requests counts the requests so far, also those that came while it was down.
func (s *Server) Requests() (n int) {
	s.locked(func() { n = s.requests })
	return n
}

// Publishes counts the configs and betas that it has stored over HTTP.
func (s *Server) Publishes() (n int) {
	s.locked(func() { n = s.publishes })
	return n
}
