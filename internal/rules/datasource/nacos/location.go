package nacos

import (
	"cmp"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

const (
	// Scheme starts every location.
	Scheme = "nacos"
	// DefaultGroup is the group of a config for which none is given.
	DefaultGroup = "DEFAULT_GROUP"
)

var (
	validNamespace = regexp.MustCompile(`^[\w-]*$`)
	validName      = regexp.MustCompile(`^[\w.:-]+$`)
)

// Location returns the one spelling of a config's location. The namespace is an id. It may be empty or "public"
// for the default one, and the group may be empty for DefaultGroup.
func Location(namespace, group, dataID string) string {
	return key{namespaceID(namespace), cmp.Or(group, DefaultGroup), dataID}.String()
}

// namespaceID gives the default namespace the empty id, which every version of Nacos takes for it.
func namespaceID(id string) string {
	if id == "public" {
		return ""
	}
	return id
}

// A key names a config.
type key struct{ namespace, group, dataID string }

func (k key) String() string { return Scheme + "://" + k.namespace + "/" + k.group + "/" + k.dataID }

func parse(location string) (key, error) {
	rest, ours := strings.CutPrefix(location, Scheme+"://")
	parts := strings.SplitN(rest, "/", 3)
	if !ours || len(parts) != 3 {
		return key{}, fmt.Errorf("%.200q is not like nacos://NAMESPACE/GROUP/DATAID", location)
	}
	k := key{parts[0], parts[1], parts[2]}
	if spelling := Location(k.namespace, k.group, k.dataID); spelling != location {
		return key{}, fmt.Errorf("write %.200q as %.200q", location, spelling)
	}
	return k, k.check()
}

func (k key) check() error {
	switch {
	case len(k.namespace) > 64 || !validNamespace.MatchString(k.namespace):
		return fmt.Errorf(`%.200q is not the id of a Nacos namespace, which has up to 64 ASCII letters, digits and "_-": give the id, not the display name`, k.namespace)
	case len(k.group) > 128 || !validName.MatchString(k.group):
		return fmt.Errorf(`%.200q is not a Nacos group, which has up to 128 ASCII letters, digits and "_-.:"`, k.group)
	case len(k.dataID) > 256 || !validName.MatchString(k.dataID):
		return fmt.Errorf(`%.200q is not a Nacos dataId, which has 1 to 256 ASCII letters, digits and "_-.:"`, k.dataID)
	case strings.HasPrefix(k.dataID, "cipher-"):
		return fmt.Errorf(`Nacos encrypts %q because it starts with "cipher-", and Muster cannot follow an encrypted config`, k.dataID) //nolint:staticcheck // Nacos is a name
	}
	return nil
}

// values returns the key as the parameters of a route.
func (k key) values(v3 bool) url.Values {
	values := url.Values{"dataId": {k.dataID}, pick(v3, "group", "groupName"): {k.group}}
	if k.namespace != "" {
		values.Set(pick(v3, "tenant", "namespaceId"), k.namespace)
	}
	return values
}

// pick returns the spelling of the v1 or the v3 routes.
func pick[T any](v3 bool, inV1, inV3 T) T {
	if v3 {
		return inV3
	}
	return inV1
}
