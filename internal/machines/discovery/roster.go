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

// An item is an entry of the items' directory. Its data is what counts, not its name.
type item = *cluster.DecodedEntry[announcement]

type announcement struct {
	Target
	name   string // the canonical one
	config json.RawMessage
}

func (r *roster) decode(entry cluster.Entry) (a announcement, err error) {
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
	if !entry.Ephemeral && a.DelayMillis > 0 {
		a.Since = a.Since.Add(-time.Duration(a.DelayMillis) * time.Millisecond)
	}
	if endpoint := r.config.Routes.Endpoint(a.App, a.Address(), a.Source); endpoint != a.Endpoint() {
		a.Via = endpoint
	}
	a.config, err = json.Marshal(a.Target)
	return a, err
}

// isPlain reports whether a session can name the key. Other clients can make more.
func isPlain(key string) bool {
	return !strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' })
}

// A roster decides which items are machines.
type roster struct {
	config Config
	items  cluster.Decoded[announcement]
}

// A rollCall is a roster's verdict on one state of the directory.
type rollCall struct {
	admitted []item // oldest first
	// byAddress has the item that holds each address. Others that are admitted there wait for it to go.
	byAddress map[netip.AddrPort]item
	// byDestination has the one item that is pulled at each command port. If routes send
	// others there too, pulling those would store one log twice.
	byDestination map[sentinel.Endpoint]item
	// replaced have lost their address to another app.
	replaced []item
	refused  map[string]error
}

func (d *Discovery) newRoster() *roster { return &roster{config: d.config} }

// displaces reports whether a newer machine takes an address from an older one. Anyone can
// announce a machine that is not verified, so such a one never takes a verified machine's.
func displaces(newer, older Target) bool {
	return newer.Verified() || !older.Verified() || newer.App == older.App && newer.Address() == older.Address()
}

// update gives each address to its newest item that may take it, and room under the caps to the oldest.
func (r *roster) update(entries []cluster.Entry) rollCall {
	items := r.items.Update(entries, r.decode)
	slices.SortFunc(items, compareAge)
	call := rollCall{
		byAddress: make(map[netip.AddrPort]item, len(items)), byDestination: make(map[sentinel.Endpoint]item, len(items)), refused: map[string]error{},
	}
	for _, it := range items {
		if holder := call.byAddress[it.Value.Address()]; it.Err == nil && (holder == nil || displaces(it.Value.Target, holder.Value.Target)) {
			call.byAddress[it.Value.Address()] = it
		}
	}
	apps := map[string]bool{}
	for _, it := range items {
		holder := call.byAddress[it.Value.Address()]
		switch err := cmp.Or(it.Err, checkCaps(r.config, len(call.admitted), apps, it.Value.App)); {
		case it.Err == nil && compareAge(it, holder) < 0:
			if holder.Value.App != it.Value.App {
				call.replaced = append(call.replaced, it)
			}
		case err != nil:
			call.refused[it.Name] = err
		default:
			call.admitted, apps[it.Value.App] = append(call.admitted, it), true
			destination := it.Value.Endpoint().Destination()
			if pulled := call.byDestination[destination]; holder == it && (pulled == nil || displaces(it.Value.Target, pulled.Value.Target)) {
				call.byDestination[destination] = it
			}
		}
	}
	return call
}

// compareAge puts the older item first.
func compareAge(a, b item) int {
	return cmp.Or(a.Value.Since.Compare(b.Value.Since), strings.Compare(a.Name, b.Name))
}
