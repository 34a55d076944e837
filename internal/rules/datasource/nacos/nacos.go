// Package nacos is the data source of services that use sentinel-datasource-nacos. It speaks the v1 routes of
// Nacos up to 2.x, and the v3 routes after that. A location is nacos://NAMESPACE/GROUP/DATAID, and a revision is the
// MD5 of the content.
package nacos

import (
	"bytes"
	"cmp"
	"context"
	"crypto/md5"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"unicode/utf8"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/remote"
)

const (
	// maxBytes fits into the 2 MiB that Tomcat allows a form, even if every byte is encoded as three.
	maxBytes = 680 << 10
	// oldDerbyCharacters is what the built-in database of an early Nacos can store.
	oldDerbyCharacters = 32_000
)

var errNoServer = errors.New("the node knows no Nacos: start it with --nacos")

// Config says where Nacos is, and how to log in.
type Config struct {
	// URLs are the addresses of one Nacos cluster, each with its context path.
	URLs []string
	// Namespaces are ids in which Find also looks. The server may not list them.
	Namespaces         []string
	Username, Password string
	// AccessKey and SecretKey are for Alibaba Cloud's MSE.
	AccessKey, SecretKey string
	// Transport, if set, is used in place of the network.
	Transport http.RoundTripper
}

// A Source implements datasource.Centre. The zero Source knows no server: it finds nothing, and refuses every location.
type Source struct {
	config  Config
	client  *remote.Client
	session session
	writes  recentWrites
	// Nacos 3.0 and 3.1 have lost some v1 routes and kept others, so each family is remembered apart.
	configRoutes, changeRoutes, namespaceRoutes routes

	namespaceTurns, configTurns remote.Turns
	namespaces                  remote.Recent[[]namespace]
	catalogue                   remote.Recent[[]*entry]
}

var _ datasource.Centre = (*Source)(nil)

// New checks the config, and calls nothing.
func New(config Config) (*Source, error) {
	switch {
	case len(config.URLs) == 0 && (len(config.Namespaces) > 0 || config.Username+config.Password+config.AccessKey+config.SecretKey != ""):
		return nil, errors.New("the --nacos-… flags need --nacos")
	case len(config.URLs) == 0:
		return &Source{}, nil
	case (config.Username == "") != (config.Password == ""):
		return nil, errors.New("give both --nacos-username and --nacos-password, or neither")
	case (config.AccessKey == "") != (config.SecretKey == ""):
		return nil, errors.New("give both --nacos-access-key and --nacos-secret-key, or neither")
	}
	for _, id := range config.Namespaces {
		if err := (key{id, DefaultGroup, "any"}).check(); err != nil {
			return nil, fmt.Errorf("--nacos-namespace: %w", err)
		}
	}
	client, err := remote.New("Nacos", config.URLs, config.Transport)
	if err != nil {
		return nil, fmt.Errorf("--nacos: %w", err)
	}
	return &Source{config: config, client: client}, nil
}

// Info implements datasource.Source.
func (*Source) Info() datasource.Info {
	return datasource.Info{Noun: "Nacos config", Server: "Nacos", MaxBytes: maxBytes}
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

// CheckWrite implements datasource.Centre. Nacos has no drafts.
func (s *Source) CheckWrite(_ context.Context, location string) error { return s.Check(location) }

// Disconnect implements datasource.Source.
func (s *Source) Disconnect() { s.client.Disconnect() }

// A stored is a config as the database of Nacos has it.
type stored struct {
	// Content is nil if there is no such config.
	Content *string
	MD5     string
	// A publish erases these unless it sends them again.
	AppName, Desc, ConfigTags, Use, Effect, Schema string
}

func (c stored) document() datasource.Document {
	if c.Content == nil {
		return datasource.Document{}
	}
	return datasource.Document{Content: []byte(*c.Content), Revision: revisionOf(*c.Content)}
}

func revisionOf(content string) string { return fmt.Sprintf("%x", md5.Sum([]byte(content))) }

// Read implements datasource.Source. It reads the database of Nacos, and so does not lag behind a write.
func (s *Source) Read(ctx context.Context, location string) (datasource.Document, error) {
	k, err := s.locate(location)
	if err != nil {
		return datasource.Document{}, err
	}
	config, err := s.read(ctx, k)
	return config.document(), err
}

func (s *Source) read(ctx context.Context, k key) (config stored, err error) {
	err = s.configRoutes.try(func(v3 bool) error {
		r := request{method: http.MethodGet, path: pick(v3, configsV1, configsV3), about: k, values: k.values(v3)}
		if !v3 {
			r.values.Set("show", "all") // a plain read gives the beta, if that is for our address
		}
		reply, err := s.call(ctx, r)
		switch {
		case err != nil || saysMissing(reply):
			return err
		case !v3 && reply.Status == http.StatusOK && len(reply.Body) == 0:
			return s.confirmNacos(ctx, k)
		}
		if err = result(v3, reply, &config); err == nil && config.Content == nil {
			return noRoute(reply)
		}
		return err
	})
	if err == nil && config.Content == nil {
		err = s.checkNamespace(ctx, k.namespace)
	}
	if err != nil {
		return stored{}, err
	}
	return config, nil
}

// confirmNacos checks that an empty reply came from Nacos, where it means a missing config, and not from a proxy.
// The plain read that it makes may still give a config that was just deleted, or a beta.
func (s *Source) confirmNacos(ctx context.Context, k key) error {
	reply, err := s.call(ctx, request{method: http.MethodGet, path: configsV1, about: k, values: k.values(false)})
	switch {
	case err != nil || saysMissing(reply) || reply.Header.Get("Content-MD5") != "" || reply.Status == http.StatusConflict:
		return err
	case reply.Status == http.StatusOK:
		return noRoute(reply)
	}
	return reply.Refusal("")
}

// Write implements datasource.Source. Nacos before 2.3 has no compare-and-set. There it overwrites an edit that
// comes between its read and its write.
func (s *Source) Write(ctx context.Context, location string, content []byte, revision string) error {
	k, err := s.locate(location)
	if err != nil {
		return err
	}
	if err := checkContent(content); err != nil {
		return err
	}
	s.awaitRefresh(ctx, k, false)
	old, err := s.read(ctx, k)
	if err != nil {
		return err
	}
	if old.document().Revision != revision {
		return datasource.ErrStale
	}
	defer s.catalogue.Forget()
	defer s.writes.note(k, revisionOf(string(content)))
	// Nacos creates a missing config whatever the MD5 is. No config is empty, so the last of these only creates.
	return s.publish(ctx, k, content, old, "casMd5", cmp.Or(old.MD5, revision, revisionOf("")))
}

func checkContent(content []byte) error {
	switch {
	case len(content) > maxBytes:
		return fmt.Errorf("the content takes %d bytes, and the limit for Nacos is %d", len(content), maxBytes)
	case len(bytes.TrimSpace(content)) == 0 || !utf8.Valid(content):
		return errors.New("the content for Nacos must be UTF-8, and not blank")
	}
	return nil
}

// publish sends content with one header, and with the description and tags of the old config.
func (s *Source) publish(ctx context.Context, k key, content []byte, old stored, header, value string) error {
	return s.configRoutes.try(func(v3 bool) error {
		r := request{method: http.MethodPost, path: pick(v3, configsV1, configsV3), about: k, values: k.values(v3), header: http.Header{}, writes: true}
		r.header.Set(header, value)
		setGiven(r.values, map[string]string{
			"content": string(content), "type": "json", "appName": old.AppName, "desc": old.Desc,
			pick(v3, "config_tags", "configTags"): old.ConfigTags, "use": old.Use, "effect": old.Effect, "schema": old.Schema,
		})
		reply, err := s.call(ctx, r)
		switch {
		case err != nil:
			return err
		case reply.Status != http.StatusOK && bytes.Contains(reply.Body, []byte("Cas publish fail")):
			return datasource.ErrStale
		case reply.Status == http.StatusInternalServerError && utf8.RuneCount(content) > oldDerbyCharacters:
			return reply.Refusal(fmt.Sprintf("the content has %d characters, which may be too large for its database", utf8.RuneCount(content)))
		}
		var done bool
		if err = result(v3, reply, &done); err == nil && !done {
			return reply.Refusal("it did not store the config")
		}
		return err
	})
}

func setGiven(values url.Values, fields map[string]string) {
	for name, value := range fields {
		if value != "" {
			values.Set(name, value)
		}
	}
}
