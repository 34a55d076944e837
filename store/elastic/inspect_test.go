package elastic

import (
	"fmt"
	"net/http"
)

func inspection(f fixture) {
	s := f.open(f.config)
	f.fill(s)
	index := func(day string, settings string) string {
		name := s.names.index(batchesKind, day)
		f.admin(http.MethodPut, "/"+name+"?wait_for_active_shards=0", `{"settings":{"number_of_replicas":0`+settings+`}}`, nil)
		return name
	}
	healthy, err := s.Inspect(f.Context())
	f.check(err)
	closed, readOnly := index("2025.04.01", ""), index("2025.04.02", `,"index.blocks.write":true`)
	f.admin(http.MethodPost, "/"+closed+"/_close", "", nil)
	index("2025.04.03", `,"index.routing.allocation.require._name":"no such node"`)
	sick, err := s.Inspect(f.Context())
	f.check(err)

	want := Inspection{Indices: healthy.Indices + 3, Closed: []string{closed}, ReadOnly: []string{readOnly}, Health: "red"}
	if f.config.Username != "" { // the documented privileges do not cover health
		want.Health = ""
	}
	if healthy.Indices == 0 || healthy.Health == "red" || len(healthy.Closed)+len(healthy.ReadOnly) > 0 || fmt.Sprint(sick) != fmt.Sprint(want) {
		f.Errorf("got %+v and then %+v, want %+v", healthy, sick, want)
	}
}
