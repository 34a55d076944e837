package registry

import (
	"fmt"
	"testing"
	"testing/synctest"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
)

func TestEachPriorityHasRoomOfItsOwnOncePromotionIsAllowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		allowed := false
		_, d := start(t, Config{Documents: memstore.New(), MaxEndpoints: 2, MayPromote: func() bool { return allowed }})
		wantIDs(t, d.Await, endpoints(2, "a", "b", "c"), 2, 3, OverCap)
		for _, c := range []struct {
			allowed  bool
			priority Priority
			want     int
		}{{false, Ruled, 0}, {true, Recurring, 2}, {true, Recurring, 0}, {true, Ruled, 4}, {true, Busy, 0}, {true, Ruled + 1, 0}} {
			allowed = c.allowed
			asked := map[Key]Priority{}
			for i := range 9 {
				asked[Key{Kind: Endpoint, Service: 2, Name: fmt.Sprint(c, i)}] = c.priority
			}
			if ids, err := d.Promote(t.Context(), asked); err != nil || len(ids) != c.want {
				t.Errorf("%+v: got %v (%v)", c, ids, err)
			}
		}
	})
}
