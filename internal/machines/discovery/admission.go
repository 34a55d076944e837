package discovery

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// An item is an entry of the items' directory. The machine is identified by the entry's data, not by its name.
type item = *cluster.DecodedEntry[announcement]

type announcement struct {
	Target
	name string // the item name that Muster would give the machine
	// appInName is the app that the entry's name gives. It is set also if the data is broken.
	appInName string
	config    json.RawMessage
}

func (d *Discovery) decode(entry cluster.Entry) (a announcement, err error) {
	a.appInName = appOfItem(entry.Name)
	switch {
	case !isPlain(entry.Name):
		return a, errors.New("its name is not printable ASCII: percent-encode the app")
	case len(entry.Data) == 0:
		return a, errors.New("it has no data that Muster may read: create it with its data, and with the identity in --zookeeper-service-digest or none")
	}
	if err := json.Unmarshal(entry.Data, &a.Machine); err != nil {
		return a, fmt.Errorf("its data is not a machine as JSON: %.200w", err)
	}
	if err := a.Validate(); err != nil {
		return a, err
	}
	a.IP, a.Since, a.Ephemeral, a.name = a.IP.Unmap(), entry.Created.UTC(), entry.Ephemeral, a.Item()
	if a.name == entry.Name {
		a.name, a.App = entry.Name, a.appInName // equal texts, of which one copy is enough
	}
	if !entry.Ephemeral && a.DelayMillis > 0 {
		a.Since = a.Since.Add(-time.Duration(a.DelayMillis) * time.Millisecond)
	}
	if endpoint := d.config.Routes.Endpoint(a.App, a.Address(), a.Source); endpoint != a.Endpoint() {
		a.Via = endpoint
	}
	a.config, err = json.Marshal(a.Target)
	return a, err
}

// isPlain reports whether the key is printable ASCII. Other clients can create keys that are not, and a session
// cannot address those.
func isPlain(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
}

// A snapshot is the result of admission for one state of the items' directory. It is shared, and must not be modified.
type snapshot struct {
	admitted []item // oldest first
	// byAddress has the item that holds each address. Other admitted items with that address wait until it is gone.
	byAddress map[netip.AddrPort]item
	// byDestination has the one item that is pulled at each command port. If routes send
	// others there too, pulling those would store one log twice.
	byDestination map[sentinel.Endpoint]item
	// replaced have lost their address to another app.
	replaced []item
	refused  map[string]error
}

// displaces reports whether a newer machine takes an address from an older one. Anyone can announce an
// unverified machine, so that never displaces a verified one.
func displaces(newer, older Target) bool {
	return newer.Verified() || !older.Verified() || newer.App == older.App && newer.Address() == older.Address()
}

// admit decides which items count as machines. It gives each address to the newest item that may take it, and admits
// the oldest items up to the limits. It reorders its argument.
func admit(items []item, config Config) snapshot {
	slices.SortFunc(items, compareAge)
	snap := snapshot{
		byAddress: make(map[netip.AddrPort]item, len(items)), byDestination: make(map[sentinel.Endpoint]item, len(items)), refused: map[string]error{},
	}
	for _, it := range items {
		if holder := snap.byAddress[it.Value.Address()]; it.Err == nil && (holder == nil || displaces(it.Value.Target, holder.Value.Target)) {
			snap.byAddress[it.Value.Address()] = it
		}
	}
	apps := map[string]bool{}
	for _, it := range items {
		holder := snap.byAddress[it.Value.Address()]
		switch err := cmp.Or(it.Err, checkCaps(config, len(snap.admitted), apps, it.Value.App)); {
		case it.Err == nil && compareAge(it, holder) < 0:
			if holder.Value.App != it.Value.App {
				snap.replaced = append(snap.replaced, it)
			}
		case err != nil:
			snap.refused[it.Name] = err
		default:
			snap.admitted, apps[it.Value.App] = append(snap.admitted, it), true
			destination := it.Value.Endpoint().Destination()
			if pulled := snap.byDestination[destination]; holder == it && (pulled == nil || displaces(it.Value.Target, pulled.Value.Target)) {
				snap.byDestination[destination] = it
			}
		}
	}
	return snap
}

// compareAge puts the older item first.
func compareAge(a, b item) int {
	return cmp.Or(a.Value.Since.Compare(b.Value.Since), strings.Compare(a.Name, b.Name))
}
