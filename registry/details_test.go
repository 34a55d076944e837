package registry

import (
	"context"
	"maps"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
)

func TestCombine(t *testing.T) {
	at := func(second int64) time.Time { return time.Unix(second, 0) }
	old, fresh := map[string]string{"a": "1", "b": "2"}, map[string]string{"a": "3"}
	stored := Details{Registered: at(1), Heartbeat: at(5), Updated: at(5), NodeType: 1, Properties: old, Mapping: 7}
	check := func(kind Kind, incoming Details, change func(*Details)) {
		t.Helper()
		want := stored
		change(&want)
		got := stored.combine(kind, incoming).normalized()
		if !got.equal(want) || !maps.Equal(got.Properties, want.Properties) || !got.Registered.Equal(at(1)) {
			t.Errorf("%s absorbed %+v: got %+v, want %+v", kind, incoming, got, want)
		}
	}
	for _, kind := range kinds {
		check(kind, Details{Heartbeat: at(4), Registered: at(9)}, func(*Details) {})
		check(kind, Details{Heartbeat: at(6)}, func(d *Details) { d.Heartbeat = at(6) })
		check(kind, Details{Updated: at(4), NodeType: 2, Properties: fresh, Mapping: 8}, func(*Details) {})
	}
	newer := Details{Updated: at(6), NodeType: 2, Properties: fresh, Mapping: 8}
	for _, kind := range []Kind{Service, Instance} {
		check(kind, newer, func(d *Details) { d.Updated, d.NodeType, d.Properties, d.Mapping = at(6), 2, fresh, 8 })
		check(kind, Details{Updated: at(5), NodeType: 2}, func(d *Details) { d.NodeType, d.Properties = 2, nil })
		check(kind, Details{Updated: at(5), NodeType: 1, Properties: old, Mapping: Unmap}, func(d *Details) { d.Mapping = None })
	}
	check(Address, newer, func(d *Details) { d.Updated, d.NodeType = at(6), 2 })
	check(Endpoint, newer, func(d *Details) { d.Updated = at(6) })
}

func TestUpdatesFromSeveralNodesAreCombined(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents, key := memstore.New(), Key{Kind: Service, Name: "db", Variant: StandIn}
		_, one := start(t, Config{Documents: documents})
		_, two := start(t, Config{Documents: documents})
		update := func(d *Dictionary, details Details) Record {
			t.Helper()
			time.Sleep(time.Second)
			err := d.Update(t.Context(), Record{Key: key, Details: details})
			records, readErr := two.ReadIDs(t.Context(), Service, 2, 99)
			if err != nil || len(records) != 1 {
				t.Fatal(records, err, readErr)
			}
			return records[0]
		}
		first := update(one, Details{Mapping: 7})
		if got := update(two, Details{NodeType: 1}); got.Mapping != 7 || got.NodeType != 1 || !got.Registered.Equal(first.Registered) {
			t.Errorf("got %+v", got)
		}
		if got := update(one, Details{Mapping: Unmap}); got.Mapping != None {
			t.Errorf("got %+v", got)
		}
		wantIDs(t, one.Await, []Key{{Kind: Service, Name: "db"}, key}, 3, 2)
	})
}

func TestAnUpdateOfANameUnderWayIsNotLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		documents, key := memstore.New(), Key{Kind: Address, Name: "db:5432"}
		inCharge := New(Config{Documents: documents})
		_, d := start(t, Config{Documents: documents, Remote: func(ctx context.Context, batch Batch) ([]ID, error) {
			defer time.Sleep(time.Second)
			return inCharge.Persist(ctx, batch)
		}})
		wantIDs(t, d.Register, []Key{key}, None)
		synctest.Wait()
		err := d.Update(t.Context(), Record{Key: key, Details: Details{NodeType: 1}})
		if records, _ := d.Read(t.Context(), key); err != nil || len(records) != 1 || records[0].NodeType != 1 {
			t.Errorf("got %+v, %v", records, err)
		}
	})
}
