package discovery

import (
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/muster-metrics/muster/store"
)

func TestAMachineHasVanishedOnlyIfNoneTookItsPlace(t *testing.T) {
	minute := func(n int) time.Time { return time.Unix(1e9, 0).Add(time.Duration(n) * time.Minute) }
	runs := func(port uint16, from int) store.Stay {
		return store.Stay{Address: netip.AddrPortFrom(netip.MustParseAddr("127.0.0.1"), port), Arrived: minute(from)}
	}
	ended := func(port uint16, from, to int, by store.ArrivalCause, cause store.DepartureCause) store.Stay {
		stay := runs(port, from)
		stay.Departed, stay.ArrivedBy, stay.Cause = minute(to), by, cause
		return stay
	}
	ran := func(port uint16, from, to int) store.Stay {
		return ended(port, from, to, store.ArrivalHeartbeat, store.DepartureSilent)
	}
	for _, c := range []struct {
		name, want string
		stays      []store.Stay
	}{
		{"one of two", "[1]", []store.Stay{ran(1, 0, 100), runs(2, 0)}},
		{"one of two that have just started", "[1]", []store.Stay{ran(1, 0, 4), runs(2, 1)}},
		{"one that came long after the other", "[1]", []store.Stay{ran(1, 0, 100), runs(2, 80)}},
		{"all", "[2 1]", []store.Stay{ran(1, 0, 100), ran(2, 0, 101)}},
		{"a rolling deploy that starts first", "[]", []store.Stay{ran(1, 0, 100), ran(2, 0, 102), runs(3, 97), runs(4, 99)}},
		{"a rolling deploy that stops first", "[]", []store.Stay{ran(1, 0, 100), ran(2, 0, 102), runs(3, 101), runs(4, 103)}},
		{"a deploy of which one is missing", "[1]", []store.Stay{ran(1, 0, 100), ran(2, 0, 102), runs(3, 99)}},
		{"a later deploy of another", "[1]", []store.Stay{ran(1, 0, 100), ran(2, 0, 120), runs(3, 118)}},
		{"one of two comes back", "[2]", []store.Stay{ran(1, 0, 100), ran(2, 0, 101), runs(1, 105)}},
		{"back and gone again", "[1]", []store.Stay{ran(1, 0, 100), ran(1, 105, 110)}},
		{"a replacement that vanishes", "[2]", []store.Stay{ran(1, 0, 100), ran(2, 99, 110)}},
		{"its own item ends", "[1]", []store.Stay{ended(1, 0, 100, store.ArrivalOwnItem, store.DepartureWithdrawn)}},
		{"an operator removes it", "[]", []store.Stay{ended(1, 0, 100, store.ArrivalHeartbeat, store.DepartureWithdrawn)}},
		{"another app has its address", "[]", []store.Stay{ended(1, 0, 100, store.ArrivalHeartbeat, store.DepartureReplaced)}},
		{"an imported log", "[1]", []store.Stay{ran(1, 0, 100), ended(2, 101, 102, store.ArrivalLogFile, store.DepartureLogEnded)}},
	} {
		var ports []uint16
		for _, stay := range Vanished(c.stays) {
			ports = append(ports, stay.Address.Port())
		}
		if got := fmt.Sprint(ports); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
