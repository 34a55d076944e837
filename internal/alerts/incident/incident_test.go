package incident_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
)

var noon = time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)

func TestTheHistoryFindsItsFewAmongManyThatEndedInOneSecond(t *testing.T) {
	documents, all := memstore.New(), []incident.Incident{}
	for i := range 100 {
		key, ended := incident.Key{Alert: fmt.Sprint(i), App: fmt.Sprint("app-", i%20)}, noon.Add(-time.Duration(i/50)*100*24*time.Hour)
		all = append(all, incident.Incident{ID: key.IDAt(ended), Key: key, State: incident.Recovered, Started: ended.Add(-time.Minute), Ended: ended})
	}
	if err := incident.Save(t.Context(), documents, all); err != nil {
		t.Fatal(err)
	}
	check := func(f incident.Filter, limit, want int, wantMore bool) {
		t.Helper()
		if found, more, err := incident.History(t.Context(), documents, f, limit); err != nil || len(found) != want || more != wantMore {
			t.Errorf("it finds %d, and more is %t (%v)", len(found), more, err)
		}
	}
	seventh := incident.Filter{To: noon, Keep: func(i incident.Incident) bool { return i.App == "app-7" }}
	check(seventh, 5, 5, false)
	check(seventh, 4, 4, true)
	check(incident.Filter{App: "app-7", From: noon.Add(-time.Second), To: noon.Add(-time.Second)}, 9, 3, false)
	check(incident.Filter{From: noon.Add(-time.Hour), To: noon.Add(-2 * time.Minute)}, 9, 0, false)
	if err := incident.DropOld(t.Context(), documents, noon); err != nil {
		t.Fatal(err)
	}
	check(seventh, 5, 3, false)
}

func TestALinkKeepsAResourcesNameAsItIs(t *testing.T) {
	const name = "GET:/a b+c&d=#查询"
	i := incident.Incident{Key: incident.Key{App: "shop", Subject: incident.Subject{Resource: name}}, Watch: incident.Resources, State: incident.Firing, Started: noon}
	page, text, _ := strings.Cut(i.Link(), "?")
	if query, err := url.ParseQuery(text); err != nil || page != "#/resource" || query.Get("resource") != name || query.Get("from") != "2026-01-31T11:55:00Z" {
		t.Errorf("the link is %s", i.Link())
	}
}
