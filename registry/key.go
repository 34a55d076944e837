// Package registry is the inventory: it trades names for small integer ids.
//
// Within an epoch an id never changes and never names two things, whatever crashes and however many nodes write.
// A name is read from the cache, then the store. A new one goes through three stages, named as in SkyWalking.
// The distinct stage merges duplicates into batches. The remote stage sends a batch to the node in charge of its
// kind. The persistent stage issues the ids, or combines the details of a name that has one.
package registry

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// A Kind is a sort of name. Each has its own sequence of ids.
type Kind string

// The kinds.
const (
	Service  Kind = "service"  // an app
	Instance Kind = "instance" // a machine of a service
	Endpoint Kind = "endpoint" // a resource of a service
	Address  Kind = "address"  // a network address that a service calls
)

var kinds = [...]Kind{Service, Instance, Endpoint, Address}

// A Variant sets a name apart from a plain one of the same text and kind.
type Variant string

// The variants.
const (
	Plain Variant = ""
	// StandIn is the service, or instance, that stands for an address.
	StandIn Variant = "stand_in"
	// Client and Proxy are endpoints as a client or a proxy reports them, and not their server.
	Client Variant = "client"
	Proxy  Variant = "proxy"
)

var variants = map[Kind][]Variant{Service: {Plain, StandIn}, Instance: {Plain, StandIn}, Endpoint: {Plain, Client, Proxy}, Address: {Plain}}

// An ID stands for a name. The first one issued is 2.
type ID int32

const (
	// None is the answer for a name that has no id yet.
	None ID = 0
	// OverCap is the answer for a new name when the limit on names is reached.
	OverCap ID = -1

	lastReservedID ID = 1
)

// Limits on one record.
const (
	MaxNameBytes       = 256 << 10
	MaxPropertiesBytes = 64 << 10
)

// ErrStale reports a call on a dictionary whose epoch has ended.
var ErrStale = errors.New("the dictionary was replaced")

// A Key is a name in its scope.
type Key struct {
	Kind    Kind    `json:"kind"`
	Service ID      `json:"service,omitempty"` // None for a service or an address
	Name    string  `json:"name"`
	Variant Variant `json:"variant,omitempty"`
}

// A Record is a key with its id and details.
type Record struct {
	Key
	ID ID `json:"id"`
	Details
}

func keysOf(records []Record) []Key {
	keys := make([]Key, len(records))
	for i, record := range records {
		keys[i] = record.Key
	}
	return keys
}

// Validate says why the record cannot be registered, or nil.
func (r Record) Validate() error {
	switch k := r.Key; {
	case variants[k.Kind] == nil:
		return fmt.Errorf("unknown kind %q", k.Kind)
	case !slices.Contains(variants[k.Kind], k.Variant):
		return fmt.Errorf("%s %.64q cannot be of the variant %.64q", k.Kind, k.Name, k.Variant)
	case r.bytes() > MaxPropertiesBytes:
		return fmt.Errorf("%s %.64q has more than %d KiB of properties", k.Kind, k.Name, MaxPropertiesBytes>>10)
	case (k.Kind == Service || k.Kind == Address) != (k.Service == None), k.Service < None:
		return fmt.Errorf("%s %.64q cannot belong to service %d", k.Kind, k.Name, k.Service)
	case len(k.Name) > MaxNameBytes:
		return fmt.Errorf("%s %.64q is longer than %d KiB", k.Kind, k.Name, MaxNameBytes>>10)
	case !utf8.ValidString(k.Name):
		return fmt.Errorf("%s %.64q is not UTF-8", k.Kind, k.Name)
	}
	return nil
}
