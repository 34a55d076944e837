// Package names translates between names and the ids that blocks and roll-ups hold.
package names

import (
	"context"
	"fmt"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// reserved has the names of the rows that are not in the dictionary. The sum of all resources has the empty name.
var reserved = map[metric.Resource]string{
	metric.InboundTotal: sentinel.InboundTotal, metric.Overflow: metric.OverflowName, metric.AllResources: "",
}

// Apps returns the name of each app.
func Apps(ctx context.Context, dictionary *registry.Dictionary, ids ...uint32) (map[uint32]string, error) {
	return lookUp(ctx, dictionary, registry.Service, "app", ids, nil)
}

// Machines returns the ip:port of each machine.
func Machines(ctx context.Context, dictionary *registry.Dictionary, ids ...uint32) (map[uint32]string, error) {
	return lookUp(ctx, dictionary, registry.Instance, "machine", ids, nil)
}

// Resources returns the name of each resource.
func Resources(ctx context.Context, dictionary *registry.Dictionary, ids ...metric.Resource) (map[metric.Resource]string, error) {
	return lookUp(ctx, dictionary, registry.Endpoint, "resource", ids, reserved)
}

func lookUp[ID ~uint32](ctx context.Context, dictionary *registry.Dictionary, kind registry.Kind, noun string, ids []ID, fixed map[ID]string) (map[ID]string, error) {
	names, asked := make(map[ID]string, len(ids)), make([]registry.ID, 0, len(ids))
	for _, id := range ids {
		if name, known := fixed[id]; known {
			names[id] = name
		} else {
			asked = append(asked, registry.ID(id))
		}
	}
	keys, err := dictionary.Keys(ctx, kind, asked...)
	if err != nil {
		return nil, err
	}
	for _, id := range asked {
		key, known := keys[id]
		if !known {
			return nil, fmt.Errorf("a block holds %s %d, which the dictionary lacks", noun, id)
		}
		names[ID(id)] = key.Name
	}
	return names, nil
}

// FindResources returns the id of each of an app's resource names. It leaves out the names that have none.
func FindResources(ctx context.Context, dictionary *registry.Dictionary, app uint32, names ...string) (map[string]metric.Resource, error) {
	keys := make([]registry.Key, len(names))
	for i, name := range names {
		keys[i] = registry.Key{Kind: registry.Endpoint, Service: registry.ID(app), Name: name}
	}
	ids, err := dictionary.Find(ctx, keys...)
	found := map[string]metric.Resource{}
	for i, name := range names {
		if ids[i] > registry.None {
			found[name] = metric.Resource(ids[i])
		}
		for row, fixed := range reserved {
			if name == fixed {
				found[name] = row
			}
		}
	}
	return found, err
}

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
