package names

import (
	"context"

	"github.com/muster-metrics/muster/store"
)

// Collection is where the registry keeps the dictionary.
const Collection store.Collection = "inventory"

// StoredEpoch returns the dictionary's epoch, or 0. Unlike the registry, it never starts one.
func StoredEpoch(ctx context.Context, documents store.Documents) (uint32, error) {
	found, err := documents.Get(ctx, Collection, []string{"epoch"})
	if err != nil {
		return 0, err
	}
	return uint32(found[0].Number), nil
}
