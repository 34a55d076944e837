package elastic

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/test/storetest"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// TestOnRealServers starts each server once, for all the cases that need one.
func TestOnRealServers(t *testing.T) {
	flavours := []searchserver.Flavour{searchserver.SecuredElasticsearch, searchserver.OpenSearch}
	if os.Getenv(searchserver.URLVariable) != "" {
		flavours = []searchserver.Flavour{"external"}
	}
	for _, flavour := range flavours {
		t.Run(string(flavour), func(t *testing.T) {
			t.Parallel()
			secured := flavour == searchserver.SecuredElasticsearch
			if secured && searchserver.Default() == searchserver.OpenSearch {
				t.Skip("Maven does not serve Elasticsearch here")
			}
			server := searchserver.StartFor(t, flavour)
			base := Config{URLs: []string{server.URL}}
			if secured { // so that every case proves the documented privileges
				base.Username, base.Password = searchserver.LimitedUser, searchserver.Password
			}
			t.Run("Contract", func(t *testing.T) {
				storetest.Run(t, func(t *testing.T) store.Store { f := newFixture(t, base); return f.open(f.config) })
			})
			// These two are slow, so the servers share them. Each runs the compactionCases.
			if secured || flavour == "external" || searchserver.Default() == searchserver.OpenSearch {
				t.Run("ContractOfFormat1", func(t *testing.T) {
					storetest.RunBlocks(t, func(t *testing.T) store.Store { f := newFixture(t, base); return f.openAsItIs(f.config) })
				})
			}
			if !secured {
				t.Run("Compaction", func(t *testing.T) {
					storetest.RunCompaction(t, func(t *testing.T) storetest.Compacting { f := newFixture(t, base); return f.open(f.config) })
				})
			}
			cases := slices.Concat(indexCases, compactionCases, faultCases, connectionCases, diskCases)
			if secured {
				cases = append(cases, securityCases...)
			}
			for _, c := range cases {
				t.Run(c.name, func(t *testing.T) { c.run(newFixture(t, base)) })
			}
		})
	}
}

type testCase struct {
	name string
	run  func(fixture)
}

const notes store.Collection = "notes"

var (
	shop     = metric.Series{Epoch: 1, App: 2, Machine: 3}
	noon     = metric.WindowAt(time.Date(2025, time.March, 1, 12, 0, 0, 0, time.UTC))
	allShop  = store.BlockFilter{Epoch: 1, App: 2, To: endOfTime}
	oneBlock = []metric.Block{{Series: shop, Window: noon, Lines: 1}}
)

func note(id string) store.Document { return store.Document{ID: id, Group: "g", Body: []byte(`{}`)} }

// A fixture is an installation of its own on a shared server.
type fixture struct {
	*testing.T
	config Config
}

func newFixture(t *testing.T, base Config) fixture {
	base.Prefix = searchserver.LimitedPrefix + strings.ToLower(rand.Text()[:8])
	f := fixture{t, base}
	t.Cleanup(func() {
		f.deleteIndices()
		f.admin(http.MethodDelete, "/_index_template/"+base.Prefix+"*", "", nil)
	})
	return f
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) wantError(err error, text string) {
	f.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		f.Errorf("got error %v, want one with %q", err, text)
	}
}

// open returns a store that writes the newest format. It does not call the server.
func (f fixture) open(cfg Config) *Store {
	f.Helper()
	s := f.openAsItIs(cfg)
	s.upgraded.Store(true)
	return s
}

func (f fixture) openAsItIs(cfg Config) *Store {
	f.Helper()
	s, err := Open(cfg, zap.NewNop())
	f.check(err)
	f.Cleanup(func() { f.check(s.Close()) })
	return s
}

// openFastRetrying opens a store that hardly pauses between retries.
func (f fixture) openFastRetrying(cfg Config) *Store {
	s := f.open(cfg)
	s.client.firstPause = time.Millisecond
	return s
}

// admin calls the server behind the store's back. A missing target is no failure.
func (f fixture) admin(method, path, body string, into any) {
	f.Helper()
	request, err := http.NewRequest(method, f.config.URLs[0]+path, strings.NewReader(body))
	f.check(err)
	request.Header.Set("Content-Type", "application/json")
	if f.config.Username != "" {
		request.SetBasicAuth(searchserver.Superuser, searchserver.Password)
	}
	response, err := (&http.Client{Timeout: requestTimeout, Transport: &http.Transport{DisableKeepAlives: true}}).Do(request)
	f.check(err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	f.check(err)
	if response.StatusCode >= http.StatusBadRequest && response.StatusCode != http.StatusNotFound {
		f.Fatalf("%s %s: %s", method, path, answer)
	}
	if into != nil {
		f.check(json.Unmarshal(answer, into))
	}
}

// indices returns the indices whose names continue the prefix with pattern.
func (f fixture) indices(pattern string) (found mappingsReply) {
	f.Helper()
	f.admin(http.MethodGet, "/"+f.config.Prefix+pattern+"/_mapping?expand_wildcards=all", "", &found)
	return found
}

func (f fixture) deleteIndices() {
	f.Helper()
	if names := slices.Collect(maps.Keys(f.indices("*"))); len(names) > 0 {
		f.admin(http.MethodDelete, "/"+strings.Join(names, ","), "", nil)
	}
}

// fill stores oneBlock and the note "a", and returns the note with its revision.
func (f fixture) fill(s *Store) store.Document {
	f.Helper()
	f.check(s.Put(f.Context(), oneBlock))
	written := note("a")
	written.Revision = f.swap(s, written)
	return written
}

func (f fixture) swap(s *Store, d store.Document) store.Revision {
	f.Helper()
	revisions, err := s.Swap(f.Context(), notes, []store.Document{d})
	f.check(err)
	return revisions[0]
}

func (f fixture) countBlocks(s *Store) (count int) {
	f.Helper()
	f.check(s.Sync(f.Context()))
	f.check(s.Scan(f.Context(), allShop, func(metric.Block) error { count++; return nil }))
	return count
}

// searches returns the errors of the three methods that search.
func (f fixture) searches(s *Store) []error {
	_, newestErr := s.Newest(f.Context(), []metric.Series{shop})
	_, listErr := s.List(f.Context(), notes, store.DocumentFilter{})
	return []error{newestErr, listErr, s.Scan(f.Context(), allShop, func(metric.Block) error { return nil })}
}

func (f fixture) getError(s *Store) error {
	_, err := s.Get(f.Context(), notes, []string{"a"})
	return err
}

// writes returns the errors of a Put and a Swap.
func (f fixture) writes(s *Store) []error {
	_, swapErr := s.Swap(f.Context(), notes, []store.Document{note("b")})
	return []error{swapErr, s.Put(f.Context(), []metric.Block{{Series: shop, Window: noon + 1}})}
}
