package elastic

import (
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/store"
)

// Sequence numbers start again in a new index, so a revision from a deleted index could match an unrelated
// write. Each index of a collection therefore has a random generation in its name, and revisions carry it. Reads
// and creations go through the collection's alias. A conditional write goes through the alias of its revision's
// generation, which is deleted with that index.

var (
	validCollection = regexp.MustCompile(`^[a-z_]{1,100}$`)
	validRevision   = regexp.MustCompile(`^([a-z0-9]+):(\d{1,18}):([1-9]\d{0,17})$`)
)

// onCollection validates the collection's name, and calls run with its alias as operate does.
func (s *Store) onCollection(ctx context.Context, verb string, collection store.Collection, run func(alias string) error) error {
	if !validCollection.MatchString(string(collection)) {
		return fmt.Errorf("%s %q: a collection's name is lower-case letters and underscores", verb, collection)
	}
	return s.operate(ctx, verb+" "+string(collection), func() error {
		return run(s.names.alias(documentsKind, string(collection)))
	})
}

// createCollection creates a collection's index. Concurrent calls are safe: the server refuses a second write
// index for an alias.
func (s *Store) createCollection(ctx context.Context, collection string) error {
	generation := strings.ToLower(rand.Text()[:12])
	err := s.createIndex(ctx, documentsKind, collection+"-"+generation, s.names.alias(documentsKind, collection))
	if hasType(err, typeIllegalState) {
		return fmt.Errorf("%w: %w", errTransient, err)
	}
	return err
}

func (p position) revision() store.Revision {
	generation := p.Index[strings.LastIndexByte(p.Index, '-')+1:]
	return store.Revision(fmt.Sprintf("%s:%d:%d", generation, p.SeqNo, p.PrimaryTerm))
}

// conditionalTarget addresses a document at its revision. It returns nil for a
// revision that this back end cannot have issued.
func conditionalTarget(collectionAlias string, d store.Document) *target {
	parts := validRevision.FindStringSubmatch(string(d.Revision))
	if parts == nil {
		return nil
	}
	seqNo, _ := strconv.ParseInt(parts[2], 10, 64) // the pattern bounds both
	primaryTerm, _ := strconv.ParseInt(parts[3], 10, 64)
	return &target{Alias: collectionAlias + "-" + parts[1], ID: d.ID, IfSeqNo: &seqNo, IfPrimaryTerm: &primaryTerm}
}
