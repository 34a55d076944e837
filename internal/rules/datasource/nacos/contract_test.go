package nacos

import (
	"crypto/rand"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/test/sourcetest"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
	"github.com/muster-metrics/muster/internal/test/testbed/nacosserver"
)

var listener = netip.MustParseAddr("127.0.0.2")

func open(t *testing.T, config Config) *Source {
	t.Helper()
	source, err := New(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(source.Disconnect)
	return source
}

// onFake returns a server, and a source that has its credentials.
func onFake(t *testing.T, c fakenacos.Config) (*fakenacos.Server, *Source) {
	t.Helper()
	fake := fakenacos.New(c)
	return fake, open(t, Config{URLs: []string{fakenacos.URL}, Transport: fake, Username: c.Username, Password: c.Password, AccessKey: c.AccessKey, SecretKey: c.SecretKey})
}

// smaller is a source that states a lower limit on size, for a server that holds less, or for a quicker test.
type smaller struct {
	*Source
	maxBytes int
}

func (s smaller) Info() datasource.Info {
	info := s.Source.Info()
	info.MaxBytes = s.maxBytes
	return info
}

func TestContractOnFakes(t *testing.T) {
	prod := map[string]string{"a1-b2": "prod"}
	for name, config := range map[string]fakenacos.Config{
		"1.4":              {Version: fakenacos.V1},
		"2.5 with a login": {Version: fakenacos.V2, Username: "muster", Password: "p&ss w0rd", Namespaces: prod},
		"2.5 with keys":    {Version: fakenacos.V2, AccessKey: "LTAI-key", SecretKey: "s3cret", Namespaces: prod},
		"3.0 with a login": {Version: fakenacos.V30, Username: "muster", Password: "s3cret"},
		"3.2 with a login": {Version: fakenacos.V32, Username: "muster", Password: "s3cret", Namespaces: prod},
		"3.2 with keys":    {Version: fakenacos.V32, AccessKey: "LTAI-key", SecretKey: "s3cret"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			namespace := ""
			if config.Namespaces != nil {
				namespace = "a1-b2"
			}
			sourcetest.RunCentre(t, func(t *testing.T) sourcetest.Centre {
				fake, source := onFake(t, config)
				return sourcetest.Centre{
					Centre: smaller{source, 1000}, App: "shop", Received: fake.Received,
					Location: func(name string) string { return Location(namespace, "", name) },
					Listen:   func(location, revision string) { fake.AddListener(location, listener, revision) },
					Edit: func(location, content string) {
						if content == "" {
							fake.Delete(location)
						} else {
							fake.Put(location, content)
						}
					},
				}
			})
		})
	}
}

func TestContractOnNacos(t *testing.T) {
	server := nacosserver.New(t)
	for _, namespace := range []string{"public", "a1-b2"} {
		t.Run(namespace, func(t *testing.T) {
			sourcetest.RunCentre(t, func(t *testing.T) sourcetest.Centre {
				source := open(t, Config{URLs: []string{server.URL}, Namespaces: []string{namespace}})
				return sourcetest.Centre{
					Centre: smaller{source, nacosserver.MaxCharacters}, App: rand.Text(),
					Location: func(name string) string { return Location(namespace, "", name) },
					Edit: func(location, content string) {
						if err := server.Put(t.Context(), location, content); err != nil {
							t.Fatal(err)
						}
					},
					Received: func(location string, ip netip.Addr) string {
						content, err := server.Received(t.Context(), location, ip)
						if err != nil {
							return err.Error()
						}
						return content
					},
					Listen: func(location, revision string) {
						done := make(chan struct{})
						t.Cleanup(func() { <-done })
						go func() {
							defer close(done)
							for t.Context().Err() == nil {
								_ = server.Listen(t.Context(), location, listener, revision) // the suite fails if no poll arrives
							}
						}()
					},
				}
			})
		})
	}
	t.Run("ManyConfigs", func(t *testing.T) {
		source, revisions := open(t, Config{URLs: []string{server.URL}}), map[string]string{}
		for i := range configsPerPoll {
			location := Location("", "MANY", fmt.Sprint("many-", i))
			if revisions[location] = ""; i <= pageV1 {
				must(t, server.Put(t.Context(), location, "[]"))
			}
		}
		if found, err := source.Find(t.Context(), "many-"); err != nil || len(found) != pageV1+1 {
			t.Errorf("it finds %d configs (%v)", len(found), err)
		}
		must(t, daemon.Poll(t.Context(), 3*time.Minute, func() error {
			if changed, err := source.Changed(t.Context(), revisions); err != nil || len(changed) != pageV1+1 {
				return fmt.Errorf("%d configs have changed (%w)", len(changed), err)
			}
			return nil
		}))
	})
	t.Run("TooLargeForItsDatabase", func(t *testing.T) {
		wantError(t, open(t, Config{URLs: []string{server.URL}}).Write(t.Context(), shop, []byte(strings.Repeat("1", 33_000)), ""), "too large for its database")
	})
	t.Run("WrongContextPath", func(t *testing.T) {
		for _, url := range []string{"http://" + server.Addr, server.URL + "/v1"} {
			_, err := open(t, Config{URLs: []string{url}}).Read(t.Context(), shop)
			if err == nil || !strings.Contains(err.Error(), "context path") {
				t.Errorf("%s gives %v", url, err)
			}
		}
	})
}
