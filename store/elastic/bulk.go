package elastic

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/elastic/go-elasticsearch/v8/esapi"

	"github.com/muster-metrics/muster/store"
)

const (
	maxBulkBytes = 2 << 20
	// Tiny items have replies far larger than themselves.
	maxBulkItems = 5000
)

// An action is the first line of a bulk item. One field is set.
type action struct {
	Index  *target `json:"index,omitempty"`
	Create *target `json:"create,omitempty"`
	Delete *target `json:"delete,omitempty"`
}

type target struct {
	Alias         string `json:"_index"`
	ID            string `json:"_id,omitempty"`
	Version       *int64 `json:"version,omitempty"`
	VersionType   string `json:"version_type,omitempty"`
	IfSeqNo       *int64 `json:"if_seq_no,omitempty"`
	IfPrimaryTerm *int64 `json:"if_primary_term,omitempty"`
}

// A change is one item of a bulk.
type change struct {
	action action
	source []byte // nil for a deletion
	// indexSuffix names the index to create if the alias is missing. If it is empty, a missing alias is no error,
	// and the change is not applied.
	indexSuffix string
	// applied is where bulk left the document, or nil after a conflict.
	applied *position
	// done says that the change was applied, or met a conflict.
	done bool
	// refused is set if the server rejected the change, and a retry would not help.
	refused error
}

func (a action) target() *target { return cmp.Or(a.Index, a.Create, a.Delete) }

// A position names one state of a document, within one index.
type position struct {
	Index       string `json:"_index"`
	SeqNo       int64  `json:"_seq_no"`
	PrimaryTerm int64  `json:"_primary_term"`
}

type bulkItem struct {
	position
	Status int          `json:"status"`
	Error  *serverError `json:"error"`
}

// An outcome has the item under the name of its action.
type outcome struct {
	Index  *bulkItem `json:"index"`
	Create *bulkItem `json:"create"`
	Delete *bulkItem `json:"delete"`
}

func (o outcome) item() *bulkItem { return cmp.Or(o.Index, o.Create, o.Delete) }

type bulkReply struct {
	Items []outcome `json:"items"`
}

func (r bulkReply) check() error {
	for _, o := range r.Items {
		if o.item() == nil {
			return errUnexpectedReply
		}
	}
	return nil
}

// bulk applies the changes in requests of bounded size. It retries only the items that failed with a transient
// error, or whose index was missing; create makes that index. An item that the server rejects is an error, but
// does not hold up the others.
func (c *client) bulk(ctx context.Context, all []*change, create func(indexSuffix string) error) error {
	for changes := all; len(changes) > 0; {
		body, count := encodeBulk(changes)
		pending := changes[:count]
		changes = changes[count:]
		err := c.retry(ctx, func() error {
			items, err := c.sendBulk(ctx, body, len(pending))
			if err == nil {
				pending, err = c.handleItems(ctx, pending, items, create)
				body, _ = encodeBulk(pending)
			}
			return err
		})
		// Keep retrying as long as an overloaded server accepts some of the items.
		if progressed := 0 < len(pending) && len(pending) < count; err != nil && !progressed {
			return err
		}
		changes = slices.Concat(pending, changes)
	}
	for _, change := range all {
		if change.refused != nil {
			return change.refused
		}
	}
	return nil
}

// encodeBulk encodes as many of the first changes as make one request.
func encodeBulk(changes []*change) (body []byte, count int) {
	var lines [][]byte
	for size := 0; count < min(len(changes), maxBulkItems) && size < maxBulkBytes; count++ {
		action, source := encode(changes[count].action), changes[count].source
		if lines, size = append(lines, action), size+len(action)+len(source); source != nil {
			lines = append(lines, source)
		}
	}
	return bytes.Join(append(lines, nil), []byte("\n")), count
}

func (c *client) sendBulk(ctx context.Context, body []byte, count int) ([]bulkItem, error) {
	answer, err := send[bulkReply](ctx, c, esapi.BulkRequest{Body: bytes.NewReader(body), RequireAlias: new(true), Timeout: serverTimeout})
	if err != nil {
		return nil, err
	}
	if len(answer.Items) != count {
		return nil, errUnexpectedReply
	}
	items := make([]bulkItem, 0, count)
	for _, o := range answer.Items {
		items = append(items, *o.item())
	}
	return items, nil
}

// handleItems records each item's outcome. It creates missing indices, and lifts a full disk's block for
// retention. It returns the changes to send again, with a transient error if there are any.
func (c *client) handleItems(ctx context.Context, changes []*change, items []bulkItem, create func(indexSuffix string) error) (again []*change, reason error) {
	fixed := map[string]error{} // by alias
	fixOnce := func(alias string, cause error, fix func() error) error {
		if fixed[alias] == nil {
			fixed[alias] = cmp.Or(fix(), fmt.Errorf("%w: %w", errTransient, cause))
		}
		return fixed[alias]
	}
	for i, item := range items {
		change := changes[i]
		if item.Error == nil {
			change.applied, change.done = &item.position, true
			continue
		}
		item.Error.status = item.Status
		var err error = item.Error
		switch alias := change.action.target().Alias; {
		case item.Error.Type == typeConflict, item.Error.Type == typeNoIndex && change.indexSuffix == "":
			change.done = true
			continue
		case item.Error.Type == typeNoIndex:
			err = fixOnce(alias, err, func() error { return create(change.indexSuffix) })
		case item.Error.diskFull() && store.MakesRoom(ctx):
			err = fixOnce(alias, err, func() error { return c.liftFloodBlock(ctx, alias) })
		}
		if errors.Is(err, errTransient) {
			again, reason = append(again, change), err
		} else {
			change.refused = err
		}
	}
	return again, reason
}

// liftFloodBlock makes one index writable until the server next looks at its disks.
func (c *client) liftFloodBlock(ctx context.Context, alias string) error {
	_, err := send[acknowledgement](ctx, c, esapi.IndicesPutSettingsRequest{
		Index: []string{alias}, Body: strings.NewReader(`{"index.blocks.read_only_allow_delete":null}`),
		MasterTimeout: serverTimeout, Timeout: serverTimeout,
	})
	return annotate("lift the full disk's block from "+alias, err)
}
