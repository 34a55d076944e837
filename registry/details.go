package registry

import (
	"maps"
	"time"
)

// A NodeType says what an address is, in SkyWalking's numbers: 1 is a
// database, 2 RPC, 3 HTTP, 4 a message queue and 5 a cache.
type NodeType int8

// Details are what can change about a name. Its id cannot.
type Details struct {
	// Registered is set when the name gets its id, and ignored in an update.
	Registered time.Time `json:"registered,omitzero"`
	Heartbeat  time.Time `json:"heartbeat,omitzero"`
	// Updated orders changes to the fields below: the later one wins.
	Updated  time.Time `json:"updated,omitzero"`
	NodeType NodeType  `json:"nodeType,omitempty"`
	// Properties are those of a service or an instance. Nobody modifies the map.
	Properties map[string]string `json:"properties,omitempty"`
	// Mapping is the real service or instance behind a stand-in. In an update,
	// None keeps the stored one and Unmap clears it.
	Mapping ID `json:"mapping,omitempty"`
}

// Unmap is the Mapping that clears one.
const Unmap ID = -1

// combine returns d with the incoming details merged in.
func (d Details) combine(kind Kind, in Details) Details {
	if in.Heartbeat.After(d.Heartbeat) {
		d.Heartbeat = in.Heartbeat
	}
	if in.Updated.IsZero() || in.Updated.Before(d.Updated) {
		return d
	}
	d.Updated = in.Updated
	switch kind {
	case Service, Instance:
		d.NodeType, d.Properties = in.NodeType, in.Properties
		if in.Mapping != None {
			d.Mapping = in.Mapping
		}
	case Address:
		d.NodeType = in.NodeType
	}
	return d
}

// normalized returns the details in the form that is stored.
func (d Details) normalized() Details {
	d.Mapping = max(d.Mapping, None)
	return d
}

// clamped limits the details' times to now. Stored times only rise, so one from a clock that is ahead could
// never be corrected. A change without a time gets now.
func (d Details) clamped(now time.Time) Details {
	now = now.UTC().Truncate(time.Millisecond)
	if d.Heartbeat.After(now) {
		d.Heartbeat = now
	}
	if d.Updated.After(now) || d.Updated.IsZero() && (d.NodeType != 0 || d.Mapping != None || d.Properties != nil) {
		d.Updated = now
	}
	d.Registered = time.Time{}
	return d
}

func (d Details) equal(o Details) bool {
	return d.Heartbeat.Equal(o.Heartbeat) && d.Updated.Equal(o.Updated) &&
		d.NodeType == o.NodeType && d.Mapping == o.Mapping && maps.Equal(d.Properties, o.Properties)
}

func (d Details) bytes() (total int) {
	for name, value := range d.Properties {
		total += len(name) + len(value)
	}
	return total
}
