package skywalking

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
)

func addressKey(address string) registry.Key {
	return registry.Key{Kind: registry.Address, Name: address}
}

func standInService(address string) registry.Key {
	return registry.Key{Kind: registry.Service, Name: address, Variant: registry.StandIn}
}

func standInInstance(service registry.ID, address string) registry.Key {
	return registry.Key{Kind: registry.Instance, Service: service, Name: address, Variant: registry.StandIn}
}

// addresses registers network addresses. It returns an address's id only once its stand-in service and instance
// exist too.
func (c call) addresses(ctx context.Context, addresses []string) ([]registry.ID, error) {
	records := func(key func(string) registry.Key) []registry.Record {
		return each(addresses, func(address string) registry.Record { return registry.Record{Key: key(address)} })
	}
	ids, err := c.register(ctx, records(addressKey))
	if err != nil {
		return nil, err
	}
	services, err := c.register(ctx, records(standInService))
	if err != nil {
		return nil, err
	}
	var wanted []registry.Record
	var positions []int
	for i, service := range services {
		if service != registry.None {
			wanted, positions = append(wanted, registry.Record{Key: standInInstance(service, addresses[i])}), append(positions, i)
		}
	}
	instances, err := c.register(ctx, wanted)
	whole := make([]registry.ID, len(ids))
	for i, instance := range instances {
		if instance != registry.None {
			whole[positions[i]] = ids[positions[i]]
		}
	}
	return whole, err
}

// mapAddresses points stand-ins at the real services and instances. The reply
// cannot say "ask again", so this waits for the store, and fails if that does.
func (c call) mapAddresses(ctx context.Context, mappings []*wire.Mappings_Mapping) error {
	if err := checkCount(len(mappings)); err != nil {
		return err
	}
	var refused error
	var good []mapping
	for _, m := range mappings {
		resolved, err := c.resolve(ctx, m)
		switch {
		case err == nil:
			good = append(good, resolved)
		case status.Code(err) == codes.InvalidArgument:
			refused = err
			c.skip(err)
		default:
			return err
		}
	}
	return cmp.Or(c.store(ctx, good), refused)
}

// A mapping has an instance only if the agent named one.
type mapping struct {
	address           string
	service, instance registry.ID
}

func (c call) resolve(ctx context.Context, m *wire.Mappings_Mapping) (resolved mapping, err error) {
	lookUp := func(kind registry.Kind, id int32) registry.Key {
		key, known, failure := c.key(ctx, kind, id)
		err = cmp.Or(err, failure)
		if !known {
			err = cmp.Or(err, refusal("a mapping names %s %d, which is unknown", kind, id))
		}
		return key
	}
	resolved = mapping{m.GetAddress(), registry.ID(m.GetServiceId()), registry.ID(m.GetInstanceId())}
	if resolved.instance != registry.None {
		resolved.service = cmp.Or(resolved.service, lookUp(registry.Instance, m.GetInstanceId()).Service)
	}
	lookUp(registry.Service, int32(resolved.service))
	if m.GetAddressId() != 0 {
		resolved.address = lookUp(registry.Address, m.GetAddressId()).Name
	}
	return resolved, cmp.Or(err, check(registry.Record{Key: addressKey(resolved.address)}))
}

func (c call) store(ctx context.Context, mappings []mapping) error {
	services, err := c.dictionary.Await(ctx, each(mappings, func(m mapping) registry.Key { return standInService(m.address) })...)
	if err != nil {
		return err
	}
	var keys []registry.Key
	targets := map[registry.Key]registry.ID{}
	for i, m := range mappings {
		service, instance := standInService(m.address), standInInstance(services[i], m.address)
		keys = append(keys, addressKey(m.address), service, instance)
		targets[service], targets[instance] = m.service, cmp.Or(m.instance, registry.Unmap)
	}
	if _, err := c.dictionary.Await(ctx, keys...); err != nil {
		return err
	}
	// An update replaces the other details too, so it starts from the stored ones.
	standIns, err := c.dictionary.Read(ctx, slices.Collect(maps.Keys(targets))...)
	if err != nil {
		return err
	}
	for i := range standIns {
		standIns[i].Mapping, standIns[i].Updated = targets[standIns[i].Key], time.Now()
	}
	return c.dictionary.Update(ctx, standIns...)
}
