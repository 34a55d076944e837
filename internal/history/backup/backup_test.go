package backup

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/history/names"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/internal/test/testbed/memstore"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func installation(coordinator cluster.Coordinator, kept store.Store) Installation {
	return Installation{coordinator, kept, safecopy.Stored{Documents: kept}}
}

func empty(t *testing.T) Installation {
	tree, err := standalone.Open("")
	must(t, err)
	t.Cleanup(func() { must(t, tree.Close()) })
	return installation(tree, memstore.New())
}

func (i Installation) commit(t *testing.T, ops ...cluster.Op) {
	t.Helper()
	session, err := i.session(t.Context())
	must(t, err)
	must(t, session.Commit(t.Context(), ops...))
}

// plains records the store.Plain of each roll-up that is written.
type plains struct {
	store.Store
	written map[store.RollupKey]*store.Plain
}

func (p plains) PutRollups(ctx context.Context, rollups []store.Rollup) error {
	for _, r := range rollups {
		p.written[r.RollupKey] = r.Plain
	}
	return p.Store.PutRollups(ctx, rollups)
}

func notingPlains(i Installation) Installation {
	i.Store = plains{i.Store, map[store.RollupKey]*store.Plain{}}
	return i
}

// filled has blocks from a year ago until now, their roll-ups, and keys of which some are kept.
func filled(t *testing.T) Installation {
	i := notingPlains(empty(t))
	past := history.On(t, i.Store)
	for n, ago := range []int64{365 * 86400, 7300, 7299, 7200, 60, 0} {
		past.Log("shop", 1+n%2, time.Now().Unix()-ago, "查询", metric.Values{Pass: int64(n + 1), Success: 1, TotalRT: 7, Lines: 1})
	}
	must(t, rollup.New(rollup.Config{Store: i.Store, Registry: past.Registry}).RollAll(t.Context(), time.Now()))
	i.commit(t, cluster.Create("/rules/shop", []byte("head")), cluster.Create("/rules/shop/flow/1", []byte("version")),
		cluster.Create("/jobs/fetch/config", []byte("paused")), cluster.Create("/access/logins/a", nil), cluster.Create("/secret", nil),
		cluster.Create(alertbook.Key, []byte("alerts")))
	return i
}

func saved(t *testing.T, i Installation) []byte {
	t.Helper()
	var file bytes.Buffer
	must(t, i.Save(t.Context(), &file))
	return file.Bytes()
}

func restore(t *testing.T, i Installation, file []byte) error {
	_, err := i.Restore(t.Context(), bytes.NewReader(file), func(Counts, Counts) {})
	return err
}

func TestARestoreHasTheBlocksThePlainFieldsAndTheKeptKeys(t *testing.T) {
	source, target := filled(t), notingPlains(empty(t))
	file := saved(t, source)
	must(t, restore(t, target, file))
	if counts, err := Check(bytes.NewReader(saved(t, target)), func(Counts) {}); err != nil || counts.Blocks != 6 || counts.Keys != 5 || counts.Rollups < 20 {
		t.Errorf("the copy holds %v (%v)", counts, err)
	}
	if diff := cmp.Diff(source.Store.(plains).written, target.Store.(plains).written); diff != "" {
		t.Error(diff)
	}
	session, err := target.session(t.Context())
	must(t, err)
	for path, want := range map[string]string{"/rules/shop": "head", "/rules/shop/flow/1": "version", "/jobs/fetch/config": "paused", alertbook.Key: "alerts"} {
		if got, err := session.Get(t.Context(), path); string(got.Data) != want {
			t.Errorf("%s is %q (%v)", path, got.Data, err)
		}
	}
	if err := restore(t, target, file); err == nil || !strings.Contains(err.Error(), "holds an installation already") {
		t.Errorf("a second restore gave %v", err)
	}
}

func TestADamagedBackupWritesNothing(t *testing.T) {
	file := saved(t, filled(t))
	flipped := slices.Clone(file)
	flipped[len(file)/2] ^= 1
	for want, files := range map[string][][]byte{
		"cut short or damaged": {file[:len(file)-1], file[:len(file)/2], file[:len(magic)+2], flipped},
		"not a file that":      {nil, []byte("app: shop\n"), make([]byte, 1<<20)},
		`format "3"`:           {bytes.Replace(file, []byte("2\n"), []byte("3\n"), 1)},
	} {
		for _, file := range files {
			target := empty(t)
			if err := restore(t, target, file); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a file of %d bytes gave %v, want %q", len(file), err, want)
			}
			if epoch, err := names.StoredEpoch(t.Context(), target.Store); epoch != 0 || err != nil {
				t.Errorf("a file of %d bytes was written (%v)", len(file), err)
			}
		}
	}
}

var errBroken = errors.New("the disk broke")

type broken struct{ store.Store }

func (broken) PutRollups(context.Context, []store.Rollup) error { return errBroken }

func (broken) ScanRollups(context.Context, store.RollupFilter, func(store.Rollup) error) error {
	return errBroken
}

func TestAFailedBackupSaysWhyToItsReader(t *testing.T) {
	source := filled(t)
	source.Store = broken{source.Store}
	var file bytes.Buffer
	saveErr := source.Save(t.Context(), &file)
	if _, err := Check(&file, func(Counts) {}); !errors.Is(saveErr, errBroken) || err == nil || !strings.Contains(err.Error(), errBroken.Error()) {
		t.Errorf("got %v and %v", saveErr, err)
	}
}

func TestOnlyTheSameFileContinuesAFailedRestore(t *testing.T) {
	file, target := saved(t, filled(t)), empty(t)
	if err := restore(t, installation(target.Coordinator, broken{target.Store}), file); !errors.Is(err, errBroken) {
		t.Fatal(err)
	}
	if err := restore(t, target, saved(t, filled(t))); err == nil || !strings.Contains(err.Error(), "another backup is unfinished") {
		t.Errorf("another file gave %v", err)
	}
	must(t, restore(t, target, file))
}

func TestNoRestoreBesideARunningNode(t *testing.T) {
	target := empty(t)
	target.commit(t, cluster.CreateEphemeral(NodesDir+"/127.0.0.1:8080", nil))
	if err := restore(t, target, saved(t, filled(t))); err == nil || !strings.Contains(err.Error(), "127.0.0.1:8080") {
		t.Errorf("got %v", err)
	}
}

// copyKeys runs a node's keeper for as long as it takes to heal the coordinator, and to copy a change.
func (i Installation) copyKeys(t *testing.T, ops ...cluster.Op) {
	t.Helper()
	ctx, stop := context.WithCancel(t.Context())
	keeper := safecopy.New(i.Coordinator, i.Store, zap.NewNop())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { keeper.Run(ctx) })
	installation(keeper, i.Store).commit(t, ops...)
}

func TestTheStoresCopyIsNeitherSavedNorOverridesARestore(t *testing.T) {
	const job = "/jobs/fetch/config"
	source, target := filled(t), empty(t)
	source.copyKeys(t, cluster.Update(job, []byte("copied"), cluster.AnyVersion))
	source.commit(t, cluster.Update(job, []byte("not yet copied"), cluster.AnyVersion))
	file := saved(t, source)
	must(t, restore(t, target, file))
	target.copyKeys(t)
	session, err := target.session(t.Context())
	must(t, err)
	if got, err := session.Get(t.Context(), job); string(got.Data) != "not yet copied" {
		t.Errorf("the restored key is %q (%v)", got.Data, err)
	}

	used := empty(t)
	used.copyKeys(t, cluster.Create(job, []byte("another's")))
	if err := restore(t, installation(empty(t).Coordinator, used.Store), file); err == nil || !strings.Contains(err.Error(), "the store holds") {
		t.Errorf("a restore beside another installation's copy gave %v", err)
	}
}

func TestACoordinatorThatLostDataIsBackedUpOnlyOnceItIsTrusted(t *testing.T) {
	source := filled(t)
	source.copyKeys(t, cluster.Create("/access/users/ada", []byte("{}")))
	wiped := installation(empty(t).Coordinator, source.Store)
	if err := wiped.Save(t.Context(), new(bytes.Buffer)); err == nil || !strings.Contains(err.Error(), "start a node") {
		t.Errorf("a backup without the users gave %v", err)
	}
	const node = NodesDir + "/127.0.0.1:8080"
	wiped.commit(t, cluster.CreateEphemeral(node, nil))
	if err := wiped.TrustCoordinator(t.Context()); err == nil || !strings.Contains(err.Error(), "stop every node") {
		t.Errorf("beside a running node, got %v", err)
	}
	wiped.commit(t, cluster.Delete(node, cluster.AnyVersion))
	must(t, wiped.TrustCoordinator(t.Context()))
	saved(t, wiped)
}

func TestEveryCollectionIsSaved(t *testing.T) {
	declaration, found := regexp.MustCompile(`Collection += "(\w+)"`), map[store.Collection]bool{}
	must(t, filepath.WalkDir("../../..", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && slices.Contains([]string{"ui", "storetest", ".git"}, entry.Name()) {
			return filepath.SkipDir
		} else if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := os.ReadFile(path)
		for _, match := range declaration.FindAllSubmatch(source, -1) {
			found[store.Collection(match[1])] = true
		}
		return err
	}))
	listed := map[store.Collection]bool{"coordinator_copy": true, "alert_progress": true} // nodes make these anew
	for _, collection := range slices.Concat(collections, dictionaryCollections) {
		listed[collection] = true
	}
	if diff := cmp.Diff(found, listed); diff != "" {
		t.Error(diff)
	}
}
