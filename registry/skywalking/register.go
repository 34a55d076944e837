package skywalking

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/registry/skywalking/internal/wire"
)

// register returns each record's id, or None. A bad item must not hold up those
// that an agent sends with it, so the call fails only if every item is bad. A
// full queue or a store that is down only makes the agent ask again.
func (c call) register(ctx context.Context, records []registry.Record) ([]registry.ID, error) {
	if err := checkCount(len(records)); err != nil {
		return nil, err
	}
	var owners []registry.ID
	for _, record := range records {
		if record.Service != registry.None {
			owners = append(owners, record.Service)
		}
	}
	slices.Sort(owners)
	services, lookupErr := c.dictionary.Keys(ctx, registry.Service, slices.Compact(owners)...)

	var good []registry.Record
	var positions []int
	var refused error
	for i, record := range records {
		_, owned := services[record.Service]
		owned = owned || record.Service == registry.None
		switch err := check(record); {
		case err != nil:
			refused = err
		case owned:
			good, positions = append(good, record), append(positions, i)
		case lookupErr == nil:
			refused = refusal("%s %.64q belongs to service %d, which is unknown: register the service again", record.Kind, record.Name, record.Service)
		}
	}
	found, err := c.dictionary.RegisterRecords(ctx, good...)
	for _, cause := range []error{refused, lookupErr, err} {
		if cause != nil {
			c.skip(cause)
		}
	}
	if len(good) == 0 && refused != nil {
		return nil, refused
	}
	ids := make([]registry.ID, len(records))
	for i, id := range found {
		// Agents know -1 as "no such endpoint", and stop asking. Other kinds have no such id.
		if id == registry.OverCap && good[i].Kind != registry.Endpoint {
			c.skip(refusal("there is no room for another %s", good[i].Kind))
			continue
		}
		ids[positions[i]] = id
	}
	return ids, nil
}

func checkCount(items int) error {
	if items > MaxCallItems {
		return refusal("the call has %d items, and the limit is %d", items, MaxCallItems)
	}
	return nil
}

func check(record registry.Record) error {
	switch err := record.Validate(); {
	case record.Name == "":
		return refusal("a name of kind %s is empty", record.Kind)
	case len(record.Name) > MaxNameBytes:
		return refusal("%s %.64q is longer than %d KiB", record.Kind, record.Name, MaxNameBytes>>10)
	case err != nil:
		return refusal("%v", err)
	}
	return nil
}

func (c call) services(ctx context.Context, names []string) ([]registry.ID, error) {
	return c.register(ctx, each(names, func(name string) registry.Record {
		return registry.Record{Key: registry.Key{Kind: registry.Service, Name: name}}
	}))
}

func (c call) instances(ctx context.Context, instances []*wire.Instances_Instance) ([]registry.ID, error) {
	return c.register(ctx, each(instances, func(instance *wire.Instances_Instance) registry.Record {
		properties := map[string]string{}
		var ipv4s []string
		for _, p := range instance.GetProperties() {
			if p.GetKey() == "ipv4" {
				ipv4s = append(ipv4s, p.GetValue())
			} else {
				properties[p.GetKey()] = p.GetValue()
			}
		}
		if ipv4s != nil {
			properties["ipv4s"] = strings.Join(ipv4s, ",")
		}
		return registry.Record{
			Key:     registry.Key{Kind: registry.Instance, Service: registry.ID(instance.GetServiceId()), Name: instance.GetUuid()},
			Details: registry.Details{Heartbeat: agentTime(instance.GetTime()), Properties: properties},
		}
	}))
}

var sides = map[wire.Side]registry.Variant{
	wire.Side_SIDE_SERVER: registry.Plain, wire.Side_SIDE_CLIENT: registry.Client, wire.Side_SIDE_PROXY: registry.Proxy,
}

func (c call) endpoints(ctx context.Context, endpoints []*wire.Endpoints_Endpoint) ([]registry.ID, error) {
	return c.register(ctx, each(endpoints, func(endpoint *wire.Endpoints_Endpoint) registry.Record {
		variant, known := sides[endpoint.GetSide()]
		if !known {
			variant = registry.Variant(endpoint.GetSide().String()) // which is refused by name
		}
		return registry.Record{Key: registry.Key{
			Kind: registry.Endpoint, Service: registry.ID(endpoint.GetServiceId()), Name: endpoint.GetName(), Variant: variant,
		}}
	}))
}

// agentTime converts an agent's time, and returns now if it is missing. The registry clamps a time that is ahead.
func agentTime(millis int64) time.Time {
	if millis <= 0 {
		return time.Now()
	}
	return time.UnixMilli(millis).UTC()
}

// ping records a heartbeat. It reports false if the id is unknown or belongs to another agent, as it can after
// the inventory was deleted.
func (c call) ping(ctx context.Context, ping *wire.Ping) (bool, error) {
	instance, known, err := c.key(ctx, registry.Instance, ping.GetInstanceId())
	if !known || ping.GetUuid() != "" && ping.GetUuid() != instance.Name {
		return false, err
	}
	service, _, err := c.key(ctx, registry.Service, int32(instance.Service))
	if err != nil {
		return false, err
	}
	for _, key := range []registry.Key{instance, service} {
		if err := c.dictionary.Beat(key, agentTime(ping.GetTime())); err != nil {
			c.skip(err)
		}
	}
	return true, nil
}

func (c call) key(ctx context.Context, kind registry.Kind, id int32) (registry.Key, bool, error) {
	keys, err := c.dictionary.Keys(ctx, kind, registry.ID(id))
	key, known := keys[registry.ID(id)]
	return key, known, err
}

func each[In, Out any](items []In, convert func(In) Out) []Out {
	converted := make([]Out, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
