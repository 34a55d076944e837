package faults

import (
	"bytes"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/util/packed"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store/elastic"
)

// A fixture is never changed or removed: each is what a release has left on users' disks.
var newFixture = flag.String("new-fixture", "", "with -run ABackupMoves, save today's formats in testdata under this name")

// A dump is a cluster's indices as the search server shows them, and its znodes.
type dump struct {
	Appname string
	Indices map[string]struct {
		Aliases  json.RawMessage `json:"aliases"`
		Mappings json.RawMessage `json:"mappings"`
	}
	Documents []dumpedDocument
	Znodes    map[string][]byte
}

type dumpedDocument struct {
	Index   string          `json:"_index"`
	ID      string          `json:"_id"`
	Version int64           `json:"_version"`
	Source  json.RawMessage `json:"_source"`
}

func searchClient(t *testing.T) muster.Client {
	return muster.Client{Addr: strings.TrimPrefix(sharedSearch(t).URL, "http://")}
}

func znodes(t *testing.T, appname string) cluster.Session {
	coordinator, err := zookeeper.Open(zookeeper.Config{Servers: sharedZooKeeper(t).Addrs(), Root: appname}, zap.NewNop())
	must(t, err)
	t.Cleanup(func() { must(t, coordinator.Close()) })
	session, err := coordinator.Session(t.Context())
	must(t, err)
	return session
}

func (p past) saveFixture(t *testing.T, stopped *muster.Node, backup, appname string) {
	ctx, dir, server, session := t.Context(), filepath.Join("testdata", *newFixture), searchClient(t), znodes(t, appname)
	d := dump{Appname: appname, Znodes: map[string][]byte{}}
	indexed, err := elastic.Open(elastic.Config{URLs: []string{sharedSearch(t).URL}, Prefix: appname}, zap.NewNop())
	must(t, err)
	_, err = indexed.Compact(ctx, metric.WindowOf(p.Broken))
	must(t, errors.Join(err, indexed.Close()))
	_, refreshErr := server.Do(ctx, http.MethodPost, "/"+appname+".*/_refresh", "")
	indices, err := server.Get(ctx, "/"+appname+".*")
	must(t, errors.Join(refreshErr, err, json.Unmarshal(indices, &d.Indices)))
	found, err := muster.JSON[struct {
		Hits struct{ Hits []dumpedDocument }
	}](ctx, server, "/"+appname+".*/_search?version=true&size=10000")
	must(t, err)
	d.Documents = found.Hits.Hits
	paths, err := rig.Walk(ctx, session, "/")
	must(t, err)
	for _, path := range paths {
		entry, err := session.Get(ctx, path)
		must(t, err)
		d.Znodes[path] = entry.Data
	}
	dumped, dumpErr := packed.Marshal(d)
	manifest, manifestErr := json.Marshal(p)
	saved, err := os.ReadFile(backup)
	must(t, errors.Join(dumpErr, manifestErr, err, os.CopyFS(filepath.Join(dir, "data"), os.DirFS(stopped.DataDir()))))
	for name, content := range map[string][]byte{"cluster.json.zst": dumped, "past.json": manifest, "backup": saved} {
		must(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
}

// load puts the dump on the servers under another name, past all of Muster's store code.
func (d dump) load(t *testing.T, appname string) {
	ctx, server := t.Context(), searchClient(t)
	rename := strings.NewReplacer(d.Appname+".", appname+".").Replace
	for name, index := range d.Indices {
		definition, err := json.Marshal(index)
		must(t, err)
		_, err = server.Do(ctx, http.MethodPut, "/"+rename(name), rename(string(definition)))
		must(t, err)
	}
	var bulk strings.Builder
	for _, document := range d.Documents {
		fmt.Fprintf(&bulk, `{"index":{"_index":%q,"_id":%q,"version":%d,"version_type":"external"}}`+"\n%s\n",
			rename(document.Index), document.ID, document.Version, document.Source)
	}
	if reply, err := server.Do(ctx, http.MethodPost, "/_bulk?refresh=true", bulk.String()); !bytes.Contains(reply, []byte(`"errors":false`)) {
		t.Fatalf("%.1000s (%v)", reply, err)
	}
	session := znodes(t, appname)
	for _, path := range slices.Sorted(maps.Keys(d.Znodes)) {
		must(t, session.Commit(ctx, cluster.Create(path, d.Znodes[path])))
	}
}

func TestWhatEachReleaseStoredOpensWhole(t *testing.T) {
	turns.Take(t)
	fixtures, err := os.ReadDir("testdata")
	if err != nil || len(fixtures) == 0 {
		t.Fatal("there is no fixture:", err)
	}
	for _, fixture := range fixtures {
		var p past
		dir := filepath.Join("testdata", fixture.Name())
		manifest, err := os.ReadFile(filepath.Join(dir, "past.json"))
		must(t, errors.Join(err, json.Unmarshal(manifest, &p)))

		t.Run(fixture.Name()+"/data directory", func(t *testing.T) {
			own := t.TempDir()
			must(t, os.CopyFS(filepath.Join(own, "data"), os.DirFS(filepath.Join(dir, "data"))))
			p.verify(t, runNode(t, own))
		})
		t.Run(fixture.Name()+"/backup", func(t *testing.T) {
			own := t.TempDir()
			command(t, "restore", filepath.Join(dir, "backup"), "--data-dir", filepath.Join(own, "data"))
			p.verify(t, runNode(t, own))
		})
		t.Run(fixture.Name()+"/cluster", func(t *testing.T) {
			dumped, readErr := os.ReadFile(filepath.Join(dir, "cluster.json.zst"))
			d, err := packed.Unmarshal[dump](dumped)
			must(t, errors.Join(readErr, err))
			d.load(t, fixture.Name())
			p.verify(t, runNode(t, t.TempDir(), clusterFlags(t, fixture.Name())...))
		})
	}
}
