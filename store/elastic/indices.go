package elastic

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/elastic/go-elasticsearch/v8/esapi"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/store"
)

// templatePriority is above that of Elasticsearch's own templates, whose
// patterns match some prefixes, such as "metrics-eu".
const templatePriority = 250

// openAndClosed makes a wildcard match closed indices, which it would
// otherwise pass over in silence.
const openAndClosed = "open,closed"

type template struct {
	Patterns []string   `json:"index_patterns"`
	Priority int        `json:"priority"`
	Meta     meta       `json:"_meta"`
	Template definition `json:"template"`
}

type templatesReply struct {
	Templates []struct {
		Name     string `json:"name"`
		Template struct {
			Meta meta `json:"_meta"`
		} `json:"index_template"`
	} `json:"index_templates"`
}

func (r templatesReply) check() error {
	if r.Templates == nil {
		return errUnexpectedReply
	}
	return nil
}

// A mappingsReply is keyed by index name.
type mappingsReply map[string]struct {
	Mappings struct {
		Meta meta `json:"_meta"`
	} `json:"mappings"`
}

func (mappingsReply) check() error { return nil }

type acknowledgement struct {
	Acknowledged bool `json:"acknowledged"`
}

func (a acknowledgement) check() error {
	if !a.Acknowledged {
		return fmt.Errorf("%w: not every node acknowledged the change", errTransient)
	}
	return nil
}

// prepare checks the format of all that is stored, and installs missing templates.
func (s *Store) prepare(ctx context.Context) error {
	return s.shared.do(ctx, "prepare", func() error {
		err := s.checkIndices(ctx)
		if err == nil {
			err = s.ensureTemplates(ctx)
		}
		if err == nil || errors.Is(err, store.ErrFormat) {
			s.prepared.Store(err == nil)
		}
		return err
	})
}

func (s *Store) checkIndices(ctx context.Context) error {
	var patterns []string
	for _, kind := range kinds {
		patterns = append(patterns, s.names.pattern(kind))
	}
	indices, err := s.listIndices(ctx, patterns...)
	if err != nil {
		return err
	}
	for name, index := range indices {
		if err := index.Mappings.Meta.checkFormat("index " + name); err != nil {
			return err
		}
	}
	return nil
}

func (m meta) checkFormat(holder string) error {
	if m.Format == firstFormat || m.Format == chunksFormat {
		return nil
	}
	return fmt.Errorf("%w %d in %s: this release reads format %d, so upgrade Muster or choose another --appname",
		store.ErrFormat, m.Format, holder, chunksFormat)
}

func (s *Store) listIndices(ctx context.Context, patterns ...string) (mappingsReply, error) {
	return call[mappingsReply](ctx, s.client, func() esapi.Request {
		return esapi.IndicesGetMappingRequest{Index: patterns, ExpandWildcards: openAndClosed}
	})
}

func (s *Store) ensureTemplates(ctx context.Context) error {
	found, err := call[templatesReply](ctx, s.client, func() esapi.Request {
		return esapi.IndicesGetIndexTemplateRequest{Name: s.names.template("*")}
	})
	if refused, ok := errors.AsType[*serverError](err); err != nil && (!ok || refused.status != http.StatusNotFound) {
		return annotate("read the templates", err)
	}
	stored := map[string]meta{}
	for _, t := range found.Templates {
		stored[t.Name] = t.Template.Meta
	}
	var missing []string
	for _, kind := range kinds {
		if m, exists := stored[s.names.template(kind)]; !exists {
			missing = append(missing, kind)
		} else if err := m.checkFormat("template " + s.names.template(kind)); err != nil {
			return err
		}
	}
	if blocks, exists := stored[s.names.template(blocksKind)]; blocks.Format == chunksFormat {
		s.upgraded.Store(true)
	} else if exists && s.upgraded.Load() { // a node that was starting has put format 1 back
		missing = append(missing, blocksKind)
	}
	for _, kind := range missing {
		if err := s.putTemplate(ctx, kind, s.upgraded.Load()); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) putTemplate(ctx context.Context, kind string, upgraded bool) error {
	name, body := s.names.template(kind), template{Patterns: []string{s.names.pattern(kind)}, Priority: templatePriority, Template: s.definition(kind)}
	if body.Meta = body.Template.Mappings.Meta; kind == blocksKind && upgraded {
		body.Meta.Format = chunksFormat
	}
	_, err := call[acknowledgement](ctx, s.client, func() esapi.Request {
		return esapi.IndicesPutIndexTemplateRequest{Name: name, Body: bytes.NewReader(encode(body)), MasterTimeout: serverTimeout}
	})
	return annotate("install template "+name, err)
}

// Upgrade implements store.Compactor. Other nodes follow at their next Ping.
func (s *Store) Upgrade(ctx context.Context) error {
	return s.operate(ctx, "upgrade the indices' format", func() error {
		if s.upgraded.Load() {
			return nil
		}
		err := s.putTemplate(ctx, blocksKind, true)
		if err == nil {
			s.upgraded.Store(true)
		}
		return err
	})
}

// createIndex makes an index with its own alias and any others. The request
// repeats the template, which may be deleted at any moment.
func (s *Store) createIndex(ctx context.Context, kind, suffix string, otherAliases ...string) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	name, body := s.names.index(kind, suffix), s.definition(kind)
	body.Aliases = map[string]aliasOptions{}
	for _, alias := range append(otherAliases, s.names.alias(kind, suffix)) {
		body.Aliases[alias] = aliasOptions{IsWriteIndex: true}
	}
	_, err := send[acknowledgement](ctx, s.client, esapi.IndicesCreateRequest{
		Index: name, Body: bytes.NewReader(encode(body)), MasterTimeout: serverTimeout, Timeout: serverTimeout,
	})
	if err == nil {
		s.log.Info("created an index", zap.String("index", name))
	}
	if hasType(err, typeIndexExists) { // another writer was first, or it was restored without its alias
		_, err = send[acknowledgement](ctx, s.client, esapi.IndicesPutAliasRequest{
			Index: []string{name}, Name: s.names.alias(kind, suffix), MasterTimeout: serverTimeout, Timeout: serverTimeout,
		})
	}
	return annotate("create index "+name, err)
}

func (s *Store) deleteIndex(ctx context.Context, name string) error {
	_, err := call[acknowledgement](ctx, s.client, func() esapi.Request {
		return esapi.IndicesDeleteRequest{Index: []string{name}, MasterTimeout: serverTimeout, Timeout: serverTimeout}
	})
	if err != nil && !hasType(err, typeNoIndex) {
		return annotate("delete index "+name, err)
	}
	s.log.Info("deleted an index", zap.String("index", name))
	return nil
}
