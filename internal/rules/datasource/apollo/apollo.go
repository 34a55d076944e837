// Package apollo is the data source of services that use sentinel-datasource-apollo. It uses the Open API of
// Apollo's portal, from 2.1. A location is apollo://ENV/APPID/CLUSTER/NAMESPACE/KEY, and a document is that key's
// released value.
package apollo

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"sync"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/remote"
	"github.com/muster-metrics/muster/internal/util/ctxlock"
)

const (
	// maxBytes is Apollo's default limit for a value, which counts characters.
	maxBytes = 20_000
	// namespacesPerCall is how many namespaces one call of Changed reads.
	namespacesPerCall = 4
	checkURL          = "check that --apollo names the portal, as in http://host:8070, and not the config service"
)

var errNoServer = errors.New("the node knows no Apollo: start it with --apollo")

// Config says where the portal is, and who Muster is there.
type Config struct {
	URL   string
	Token string
	// Operator is the Apollo user in whose name changes are made.
	Operator string
	// Transport, if set, is used in place of the network.
	Transport http.RoundTripper
}

// A Source implements datasource.Centre. The zero Source knows no server: it finds nothing, and refuses every location.
type Source struct {
	config Config
	client *remote.Client
	// writing is held through each change, which takes several requests.
	writing ctxlock.Mutex

	namespaceTurns, keyTurns remote.Turns
	apps                     remote.Recent[[]string]
	// found has a *remote.Recent[documents] for each appId that Find has looked in.
	found sync.Map
}

var _ datasource.Centre = (*Source)(nil)

// New checks the config, and calls nothing.
func New(config Config) (*Source, error) {
	switch {
	case config.URL+config.Token+config.Operator == "":
		return &Source{}, nil
	case config.URL == "" || config.Token == "" || config.Operator == "":
		return nil, errors.New("give all of --apollo, --apollo-token and --apollo-operator, or none")
	}
	client, err := remote.New("Apollo", []string{config.URL}, config.Transport)
	if err != nil {
		return nil, fmt.Errorf("--apollo: %w", err)
	}
	return &Source{config: config, client: client}, nil
}

// Info implements datasource.Source.
func (*Source) Info() datasource.Info {
	return datasource.Info{Noun: "Apollo key", Server: "Apollo", MaxBytes: maxBytes}
}

// Known implements datasource.Centre.
func (s *Source) Known() bool { return s.client != nil }

// Check implements datasource.Source.
func (s *Source) Check(location string) error {
	_, err := s.locate(location)
	return err
}

func (s *Source) locate(location string) (key, error) {
	k, err := parse(location)
	if err == nil && s.client == nil {
		err = errNoServer
	}
	return k, err
}

// Disconnect implements datasource.Source.
func (s *Source) Disconnect() { s.client.Disconnect() }

// Listeners implements datasource.Centre.
func (*Source) Listeners(context.Context, string) (map[netip.Addr]string, error) {
	return nil, fmt.Errorf("list Apollo's listeners: %w", errors.ErrUnsupported)
}

// call sends body and reads the reply as JSON. Either may be nil. An empty reply, which is Apollo's null, leaves into as it is.
func (s *Source) call(ctx context.Context, method, path string, query url.Values, body, into any) (err error) {
	request := remote.Request{
		Method: method, Path: "/openapi/v1" + path, Query: query, Secrets: []string{s.config.Token},
		Header: http.Header{"Authorization": {s.config.Token}, "Content-Type": {"application/json;charset=UTF-8"}, "Accept": {"application/json"}},
	}
	if body != nil {
		if request.Body, err = json.Marshal(body); err != nil {
			return err
		}
	}
	reply, err := s.client.Do(ctx, request)
	switch {
	case err != nil:
		return err
	case reply.Status != http.StatusOK:
		return reply.Refusal(map[int]string{
			http.StatusUnauthorized:     "check --apollo-token",
			http.StatusForbidden:        "grant the token this namespace, or the whole app for a canary",
			http.StatusNotFound:         "check the location, and " + checkURL,
			http.StatusMethodNotAllowed: "Muster needs Apollo 2.1 or later",
			http.StatusTooManyRequests:  "raise the token's rate limit",
		}[reply.Status])
	case into != nil && len(reply.Body) > 0 && json.Unmarshal(reply.Body, into) != nil:
		return fmt.Errorf("%s sent a reply that is not from the Open API: %s", reply.From, checkURL)
	}
	return nil
}

func (s *Source) get(ctx context.Context, path string, into any) error {
	return s.call(ctx, http.MethodGet, path, nil, nil, into)
}

// refused reports whether Apollo has answered that it does not do this. Other errors may have come after it did.
func refused(err error) bool { return remote.Status(err)/100 == 4 }

// closed reports whether Apollo has refused one app or namespace, and may still give others.
func closed(err error) bool {
	return slices.Contains([]int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound}, remote.Status(err))
}

// A release has the values that services get, by key.
type release map[string]string

// latest returns nil if the namespace was never released, or does not exist.
func (s *Source) latest(ctx context.Context, n namespace) (release, error) {
	var reply struct{ Configurations release }
	err := s.get(ctx, n.path()+"/releases/latest", &reply)
	return reply.Configurations, err
}

func (r release) document(key string) datasource.Document {
	value, exists := r[key]
	if !exists {
		return datasource.Document{}
	}
	return datasource.Document{Content: []byte(value), Revision: revisionOf(value)}
}

func revisionOf(value string) string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(value)))
}

// Read implements datasource.Source. A namespace that does not exist is an error, since Muster creates none.
func (s *Source) Read(ctx context.Context, location string) (datasource.Document, error) {
	k, err := s.locate(location)
	if err != nil {
		return datasource.Document{}, err
	}
	released, err := s.latest(ctx, k.in)
	if err != nil || released != nil {
		return released.document(k.name), err
	}
	var found struct{ NamespaceName string }
	if err = s.get(ctx, k.in.path(), &found); err == nil && found.NamespaceName == "" {
		err = fmt.Errorf("the server does not know the namespace %s: %s", k.in, checkURL)
	}
	return datasource.Document{}, err
}

// Changed implements datasource.Centre. The Open API gives one namespace a request. So a call reads up to four
// namespaces, and the others get their turn in later calls.
func (s *Source) Changed(ctx context.Context, revisions map[string]string) (changed []string, _ error) {
	byNamespace := map[string][]key{}
	for location := range revisions {
		k, err := s.locate(location)
		if err != nil {
			return nil, err
		}
		byNamespace[k.in.String()] = append(byNamespace[k.in.String()], k)
	}
	var unknown []string
	var failure error
	answered := false
	for _, name := range s.namespaceTurns.Next(slices.Collect(maps.Keys(byNamespace)), namespacesPerCall) {
		keys := byNamespace[name]
		released, err := s.latest(ctx, keys[0].in)
		// A closed namespace or a broken environment must not hide the changes in the others. A read will name the cause.
		if err != nil && !closed(err) && remote.Status(err) != http.StatusInternalServerError {
			return nil, err
		}
		failure, answered = cmp.Or(failure, err), answered || err == nil
		for _, k := range keys {
			if err != nil {
				unknown = append(unknown, k.String())
			} else if released.document(k.name).Revision != revisions[k.String()] {
				changed = append(changed, k.String())
			}
		}
	}
	if !answered && len(byNamespace) <= namespacesPerCall {
		return nil, failure
	}
	return append(changed, s.keyTurns.Next(unknown, 1)...), nil
}
