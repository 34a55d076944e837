package elastic

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"

	"github.com/elastic/go-elasticsearch/v8/esapi"
)

// An Inspection is the state of one installation's indices.
type Inspection struct {
	Indices int
	// Closed, Full and ReadOnly are sorted names. A full disk has made those in Full read-only.
	Closed, Full, ReadOnly []string
	// Health is "green", "yellow" or "red", or empty if the user may not ask.
	Health string
}

// A settingsReply is keyed by index name.
type settingsReply map[string]struct {
	Settings struct {
		Closed   string `json:"index.verified_before_close"`
		Full     string `json:"index.blocks.read_only_allow_delete"`
		ReadOnly string `json:"index.blocks.read_only"`
		NoWrites string `json:"index.blocks.write"`
	} `json:"settings"`
}

func (settingsReply) check() error { return nil }

type healthReply struct {
	Status string `json:"status"`
}

func (r healthReply) check() error {
	if r.Status == "" {
		return errUnexpectedReply
	}
	return nil
}

// Inspect only reads: unlike a Store's first use, it installs no template. It
// returns store.ErrFormat for an index that this release cannot read.
func (s *Store) Inspect(ctx context.Context) (found Inspection, err error) {
	if err := s.checkIndices(ctx); err != nil {
		return found, err
	}
	pattern := []string{s.names.template("*")}
	indices, err := send[settingsReply](ctx, s.client, esapi.IndicesGetSettingsRequest{Index: pattern, ExpandWildcards: openAndClosed, FlatSettings: new(true)})
	if err != nil {
		return found, annotate("read the indices' settings", err)
	}
	for _, name := range slices.Sorted(maps.Keys(indices)) {
		switch index := indices[name].Settings; "true" {
		case index.Closed:
			found.Closed = append(found.Closed, name)
		case index.Full:
			found.Full = append(found.Full, name)
		case index.ReadOnly, index.NoWrites:
			found.ReadOnly = append(found.ReadOnly, name)
		}
	}
	health, err := send[healthReply](ctx, s.client, esapi.ClusterHealthRequest{Index: pattern})
	if refused, is := errors.AsType[*serverError](err); is && refused.status == http.StatusForbidden {
		err = nil
	}
	found.Indices, found.Health = len(indices), health.Status
	return found, annotate("read the indices' health", err)
}
