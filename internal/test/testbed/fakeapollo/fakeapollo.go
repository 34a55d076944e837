// Package fakeapollo stands in for the Open API of Apollo's portal. It is written from the makers' source, and shares
// no code with Muster's client. Its methods name a key as Muster does: apollo://ENV/APPID/CLUSTER/NAMESPACE/KEY.
// A method that changes a key also creates its namespace.
package fakeapollo

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"
)

const (
	// URL is an address for a client that has the Server as its transport. Nothing listens there.
	URL = "http://127.0.0.1:8070"
	// Token is the one token that the server takes. It is granted every app.
	Token = "s3cret-apollo-token"
	// Operator is the one user in whose name that token may act.
	Operator = "muster"
	// Person is who Put and Delete act as.
	Person = "ada"
)

type item struct {
	Key        string `json:"key"`
	Value      string `json:"value"`
	Comment    string `json:"comment"`
	CreatedBy  string `json:"dataChangeCreatedBy"`
	ModifiedBy string `json:"dataChangeLastModifiedBy"`
}

type rule struct {
	AppID string   `json:"clientAppId"`
	IPs   []string `json:"clientIpList"`
}

// A namespace is a main one, or a gray branch.
type namespace struct {
	items map[string]item
	// released is nil before the first release.
	released map[string]string

	branch *namespace

	// These are set in a branch. Its overrides are the items at its last release.
	parent          *namespace
	name, createdBy string
	rules           []rule
	overrides       map[string]string
}

func (n *namespace) release() {
	values := map[string]string{}
	for key, i := range n.items {
		values[key] = i.Value
	}
	if n.parent != nil {
		n.overrides = values
		n.follow()
	} else if n.released = values; n.branch != nil {
		n.branch.follow()
	}
}

// follow releases a branch's overrides on top of the main release.
func (n *namespace) follow() {
	n.released = map[string]string{}
	maps.Copy(n.released, n.parent.released)
	maps.Copy(n.released, n.overrides)
}

// A Server is an http.Handler, and an http.RoundTripper that needs no network. It is safe for concurrent use.
type Server struct {
	routes http.Handler

	mu sync.Mutex
	// namespaces are the main ones, by ENV/APPID/CLUSTER/NAMESPACE.
	namespaces         map[string]*namespace
	down               bool
	requests, releases int
	watchers           []func(namespace string)
	intercept          func(*http.Request) int
}

// New returns a server with the namespace of each location, and without any release.
func New(locations ...string) *Server {
	s := &Server{namespaces: map[string]*namespace{}}
	s.routes = s.newRoutes()
	for _, location := range locations {
		s.with(location, func(*namespace, string) {})
	}
	return s
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Body != nil {
		defer r.Body.Close()
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	recorder := httptest.NewRecorder()
	if s.ServeHTTP(recorder, r.Clone(r.Context())); recorder.Code == http.StatusServiceUnavailable {
		return nil, syscall.ECONNREFUSED
	}
	return recorder.Result(), nil
}

func (s *Server) locked(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func split(location string) (namespace, key string) {
	return path.Dir(strings.TrimPrefix(location, "apollo://")), path.Base(location)
}

// with runs f under the lock, on a location's namespace and key.
func (s *Server) with(location string, f func(*namespace, string)) {
	name, key := split(location)
	s.locked(func() {
		if s.namespaces[name] == nil {
			s.namespaces[name] = &namespace{items: map[string]item{}}
		}
		f(s.namespaces[name], key)
	})
}

func (s *Server) tell(name string) {
	var watchers []func(string)
	s.locked(func() { watchers = s.watchers })
	for _, watcher := range watchers {
		watcher("apollo://" + name + "/")
	}
}

// Draft edits a key without a release, and keeps its comment. An empty value deletes it.
func (s *Server) Draft(location, value, user string) {
	s.with(location, func(n *namespace, key string) {
		if n.items[key] = (item{Key: key, Value: value, Comment: n.items[key].Comment, ModifiedBy: user}); value == "" {
			delete(n.items, key)
		}
	})
}

// Release publishes the namespace of a location, with all its drafts.
func (s *Server) Release(location string) {
	s.with(location, func(n *namespace, _ string) { n.release() })
	name, _ := split(location)
	s.tell(name)
}

// Put edits a key and releases it, as a person in the portal would. It works while the server is down.
func (s *Server) Put(location, value string) {
	s.Draft(location, value, Person)
	s.Release(location)
}

// Delete removes a key, and releases that.
func (s *Server) Delete(location string) { s.Put(location, "") }

// PutGray replaces the namespace's branch with a person's gray release of one key.
func (s *Server) PutGray(location, value string, ips ...string) {
	name, _ := split(location)
	s.with(location, func(n *namespace, key string) {
		n.openBranch(Person)
		n.branch.items[key], n.branch.rules = item{Key: key, Value: value, ModifiedBy: Person}, []rule{{strings.Split(name, "/")[1], ips}}
		n.branch.release()
	})
	s.tell(name)
}

// HasBranch reports whether the namespace of a location has a gray branch.
func (s *Server) HasBranch(location string) (has bool) {
	s.with(location, func(n *namespace, _ string) { has = n.branch != nil })
	return has
}

// Get returns the released value, which is empty if there is none.
func (s *Server) Get(location string) (value string) {
	s.with(location, func(n *namespace, key string) { value = n.released[key] })
	return value
}

// Item returns what the portal's editor shows for a key.
func (s *Server) Item(location string) (value, comment string) {
	s.with(location, func(n *namespace, key string) { value, comment = n.items[key].Value, n.items[key].Comment })
	return value, comment
}

// SetComment changes the comment of a key that exists.
func (s *Server) SetComment(location, comment string) {
	s.with(location, func(n *namespace, key string) {
		i := n.items[key]
		i.Comment = comment
		n.items[key] = i
	})
}

// Received returns what a client of the location's appId gets at the address.
func (s *Server) Received(location string, ip netip.Addr) (value string) {
	name, _ := split(location)
	reaches := func(r rule) bool {
		return r.AppID == strings.Split(name, "/")[1] && slices.Contains(r.IPs, ip.String())
	}
	s.with(location, func(n *namespace, key string) {
		if n.branch != nil && n.branch.released != nil && slices.ContainsFunc(n.branch.rules, reaches) {
			n = n.branch
		}
		value = n.released[key]
	})
	return value
}

// OnChange calls f after each change of what clients may get, in the goroutine that made it. Its argument is the
// prefix of the locations in that namespace. F may call the server.
func (s *Server) OnChange(f func(prefix string)) {
	s.locked(func() { s.watchers = append(s.watchers, f) })
}

// Intercept calls f before each request, or nothing if f is nil. A status other than 0 is the answer, and the
// request is then not served. F may call the server.
func (s *Server) Intercept(f func(*http.Request) (status int)) { s.locked(func() { s.intercept = f }) }

// SetDown makes RoundTrip fail as a closed port does, and ServeHTTP answer 503.
func (s *Server) SetDown(down bool) { s.locked(func() { s.down = down }) }

// Requests counts the requests so far, also those that came while it was down.
func (s *Server) Requests() (n int) {
	s.locked(func() { n = s.requests })
	return n
}

// Releases counts the main and gray releases that it has made over HTTP.
func (s *Server) Releases() (n int) {
	s.locked(func() { n = s.releases })
	return n
}
