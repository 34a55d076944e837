package elastic

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// pageSize is the most hits or ids in one request.
const pageSize = 2000

type searchRequest struct {
	Query        clause                 `json:"query"`
	Sort         []map[string]string    `json:"sort,omitempty"`
	Aggregations map[string]aggregation `json:"aggs,omitempty"`
	Size         int                    `json:"size"`
	SearchAfter  json.RawMessage        `json:"search_after,omitempty"`
	Collapse     *collapse              `json:"collapse,omitempty"`
	SeqNo        bool                   `json:"seq_no_primary_term,omitempty"`
	CountHits    bool                   `json:"track_total_hits"`
	// skipClosed passes over closed indices, which otherwise fail the search.
	skipClosed bool
}

// A clause is a query. One field is set.
type clause struct {
	Bool  *conjunction        `json:"bool,omitempty"`
	Terms map[string][]string `json:"terms,omitempty"`
	Range map[string]bounds   `json:"range,omitempty"`
}

type conjunction struct {
	Filter []clause `json:"filter"`
}

type bounds struct {
	From int64  `json:"gte"`
	To   *int64 `json:"lt,omitempty"`
	// Format is needed for dates. Without it Elasticsearch takes a number for
	// milliseconds, whatever the field's own format.
	Format string `json:"format,omitempty"`
}

// A collapse keeps the first hit for each value of a field.
type collapse struct {
	Field string `json:"field"`
}

func allOf(clauses ...clause) clause { return clause{Bool: &conjunction{clauses}} }

func oneOf(field string, values ...string) clause {
	return clause{Terms: map[string][]string{field: values}}
}

func within(field string, b bounds) clause { return clause{Range: map[string]bounds{field: b}} }

type shardCounts struct {
	Total      int `json:"total"`
	Successful int `json:"successful"`
	Failed     int `json:"failed"`
	Failures   []struct {
		Reason serverError `json:"reason"`
	} `json:"failures"`
}

func (c *shardCounts) missingShards() error {
	detail := "check the cluster's health"
	if len(c.Failures) > 0 {
		detail = c.Failures[0].Reason.Error()
	}
	return fmt.Errorf("%w: only %d of %d shards answered: %s", errTransient, c.Successful, c.Total, detail)
}

type hit[Source any] struct {
	position
	ID     string          `json:"_id"`
	Source Source          `json:"_source"`
	Sort   json.RawMessage `json:"sort"`
}

type searchReply[Source any] struct {
	TimedOut bool         `json:"timed_out"`
	Shards   *shardCounts `json:"_shards"`
	Hits     struct {
		Hits []hit[Source] `json:"hits"`
	} `json:"hits"`
	Aggregations struct {
		Minutes minutePage `json:"minutes"`
	} `json:"aggregations"`
}

func (r searchReply[Source]) check() error {
	switch {
	case r.Shards == nil || r.Hits.Hits == nil:
		return errUnexpectedReply
	case r.TimedOut:
		return fmt.Errorf("%w: the search timed out on the server", errTransient)
	case r.Shards.Failed > 0 || r.Shards.Successful < r.Shards.Total: // an unassigned shard may count as neither
		return r.Shards.missingShards()
	}
	return nil
}

// search returns one whole page, or an error. A missing index has no hits.
func search[Source any](ctx context.Context, c *client, indices []string, request searchRequest) (searchReply[Source], error) {
	body, wildcards := encode(request), openAndClosed
	if request.skipClosed {
		wildcards = "open"
	}
	answer, err := call[searchReply[Source]](ctx, c, func() esapi.Request {
		return esapi.SearchRequest{
			Index: indices, Body: bytes.NewReader(body), ExpandWildcards: wildcards, AllowPartialSearchResults: new(false),
		}
	})
	if isMissing(err, indices...) {
		return searchReply[Source]{}, nil
	}
	return answer, err
}

// searchAll visits every hit. The request must sort by fields that identify a
// document and never change: then paging needs no snapshot on the server, and
// a page can be asked for twice.
func searchAll[Source any](ctx context.Context, c *client, indices []string, request searchRequest, visit func(hit[Source]) error) error {
	request.Size = cmp.Or(request.Size, pageSize)
	for {
		answer, err := search[Source](ctx, c, indices, request)
		if err != nil {
			return err
		}
		hits := answer.Hits.Hits
		for _, h := range hits {
			if err := ctx.Err(); err != nil {
				return err
			}
			if err := visit(h); err != nil {
				return err
			}
		}
		if len(hits) < request.Size {
			return nil
		}
		request.SearchAfter = hits[len(hits)-1].Sort
	}
}

type refreshReply struct {
	Shards *shardCounts `json:"_shards"`
}

// check ignores unassigned shard copies, since those refresh before they serve again.
func (r refreshReply) check() error {
	switch {
	case r.Shards == nil:
		return errUnexpectedReply
	case r.Shards.Failed > 0:
		return r.Shards.missingShards()
	}
	return nil
}

// refresh makes every write that has returned, on any node, visible to searches.
func (s *Store) refresh(ctx context.Context, index string) error {
	return s.shared.do(ctx, index, func() error {
		_, err := call[refreshReply](ctx, s.client, func() esapi.Request {
			return esapi.IndicesRefreshRequest{Index: []string{index}}
		})
		if isMissing(err, index) {
			return nil
		}
		return annotate("refresh "+index, err)
	})
}
