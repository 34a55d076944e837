package elastic

import (
	"bytes"
	"cmp"
	"context"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/muster-metrics/muster/store"
)

// A documentSource is a document as the server holds it.
type documentSource struct {
	ID     string `json:"id"` // for paging: Elasticsearch does not sort by _id
	Group  string `json:"group"`
	Number int64  `json:"number"`
	Body   string `json:"body"` // as text, so that it returns byte for byte
}

func documentOf(h hit[documentSource]) store.Document {
	d := h.Source
	return store.Document{ID: d.ID, Group: d.Group, Number: d.Number, Body: []byte(d.Body), Revision: h.revision()}
}

type getRequest struct {
	IDs []string `json:"ids"`
}

type getReply[Source any] struct {
	Docs []struct {
		hit[Source]
		Found *bool        `json:"found"`
		Error *serverError `json:"error"`
	} `json:"docs"`
}

// check fails unless the server says clearly of each document that it was found or is missing.
func (r getReply[Source]) check() error {
	for _, doc := range r.Docs {
		switch {
		case doc.Error != nil && doc.Error.Type != typeNoIndex:
			return doc.Error
		case doc.Error == nil && doc.Found == nil:
			return errUnexpectedReply
		}
	}
	return nil
}

// getAll reads documents by id, refreshed or not, so many at a time. It visits those that exist, with their places in ids.
func getAll[Source any](ctx context.Context, c *client, alias string, ids []string, atOnce int, visit func(int, hit[Source])) error {
	for first := 0; first < len(ids); first += atOnce {
		page := ids[first:min(first+atOnce, len(ids))]
		answer, err := call[getReply[Source]](ctx, c, func() esapi.Request {
			return esapi.MgetRequest{Index: alias, Body: bytes.NewReader(encode(getRequest{page}))}
		})
		if err != nil {
			return err
		}
		if len(answer.Docs) != len(page) {
			return errUnexpectedReply
		}
		for i, doc := range answer.Docs {
			if doc.Found != nil && *doc.Found {
				visit(first+i, doc.hit)
			}
		}
	}
	return nil
}

// Get implements store.Documents.
func (s *Store) Get(ctx context.Context, collection store.Collection, ids []string) ([]store.Document, error) {
	documents := make([]store.Document, len(ids))
	for i, id := range ids {
		documents[i].ID = id
	}
	err := s.onCollection(ctx, "get from", collection, func(alias string) error {
		return getAll(ctx, s.client, alias, ids, pageSize, func(i int, h hit[documentSource]) { documents[i] = documentOf(h) })
	})
	if err != nil {
		return nil, err
	}
	return documents, nil
}

// Swap implements store.Documents. If a reply is lost and the request sent
// again, a write that succeeded shows as a conflict with itself. A caller that
// reads after a conflict, as it must anyway, finds its own document.
func (s *Store) Swap(ctx context.Context, collection store.Collection, documents []store.Document) ([]store.Revision, error) {
	changes := make([]change, len(documents))
	err := s.onCollection(ctx, "write to", collection, func(alias string) error {
		var possible []*change
		for i, d := range documents {
			c := &changes[i]
			if d.Revision == "" {
				c.action.Create, c.indexSuffix = &target{Alias: alias, ID: d.ID}, string(collection)
			} else if c.action.Index = conditionalTarget(alias, d); c.action.Index == nil {
				continue
			}
			c.source = encode(documentSource{d.ID, d.Group, d.Number, string(d.Body)})
			possible = append(possible, c)
		}
		return s.client.bulk(ctx, possible, func(indexSuffix string) error { return s.createCollection(ctx, indexSuffix) })
	})
	if err != nil {
		return nil, err
	}
	revisions := make([]store.Revision, len(documents))
	for i, c := range changes {
		if c.applied != nil {
			revisions[i] = c.applied.revision()
		}
	}
	return revisions, nil
}

// List implements store.Documents. Without a limit that fits one page, it reads
// all matches in order of id and sorts them here: paging by Number would miss or
// repeat a document whose Number changed meanwhile.
func (s *Store) List(ctx context.Context, collection store.Collection, filter store.DocumentFilter) ([]store.Document, error) {
	var documents []store.Document
	err := s.onCollection(ctx, "list", collection, func(alias string) error {
		if err := s.refresh(ctx, alias); err != nil {
			return err
		}
		request := searchRequest{Query: matching(filter), SeqNo: true}
		if filter.Limit <= 0 || filter.Limit > pageSize {
			request.Sort = []map[string]string{{fieldID: "asc"}}
			return searchAll(ctx, s.client, []string{alias}, request, func(h hit[documentSource]) error {
				documents = append(documents, documentOf(h))
				return nil
			})
		}
		request.Sort, request.Size = []map[string]string{{fieldNumber: "desc"}, {fieldID: "asc"}}, filter.Limit
		answer, err := search[documentSource](ctx, s.client, []string{alias}, request)
		for _, h := range answer.Hits.Hits {
			documents = append(documents, documentOf(h))
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	slices.SortStableFunc(documents, func(a, b store.Document) int { return cmp.Compare(b.Number, a.Number) })
	if filter.Limit > 0 {
		documents = documents[:min(filter.Limit, len(documents))]
	}
	return documents, nil
}

func matching(filter store.DocumentFilter) clause {
	span := bounds{From: filter.MinNumber}
	if filter.Below != 0 {
		span.To = &filter.Below
	}
	numbers := within(fieldNumber, span)
	if filter.Group == "" {
		return allOf(numbers)
	}
	return allOf(numbers, oneOf(fieldGroup, filter.Group))
}

// Delete implements store.Documents.
func (s *Store) Delete(ctx context.Context, collection store.Collection, ids []string) error {
	return s.onCollection(ctx, "delete from", collection, func(alias string) error {
		changes := make([]*change, len(ids))
		for i, id := range ids {
			changes[i] = &change{action: action{Delete: &target{Alias: alias, ID: id}}}
		}
		return s.client.bulk(ctx, changes, nil)
	})
}
