package sourcetest

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A Centre is a config centre under test, with what the suite needs of its server.
type Centre struct {
	datasource.Centre
	// App is a name that no other test on the same server uses.
	App string
	// Location returns the location for a name that starts with App. It holds no document at first.
	Location func(name string) string
	// Edit changes a document as a person would. Empty content deletes it.
	Edit func(location, content string)
	// Received returns what a service at a loopback address gets.
	Received func(location string, ip netip.Addr) string
	// Listen makes 127.0.0.2 follow a document until the test ends. It is nil if the server cannot tell who listens.
	Listen func(location, revision string)
}

// RunCentre runs the suite of Run, and checks the contract of datasource.Centre. Each test calls newCentre once.
// The server must see the centre's calls come from 127.0.0.1.
func RunCentre(t *testing.T, newCentre func(*testing.T) Centre) {
	Run(t, func(t *testing.T) (datasource.Source, string, string) {
		c := newCentre(t)
		return c, c.Location(c.App + "-flow-rules"), c.Location(c.App + "-degrade-rules")
	})
	for _, test := range []struct {
		name string
		run  func(centreFixture)
	}{
		{"KeepsAnEditFromOutside", keepsAnEditFromOutside},
		{"GivesTheSameContentTheSameRevision", givesTheSameContentTheSameRevision},
		{"RefusesADocumentThatIsTooLarge", refusesADocumentThatIsTooLarge},
		{"NoticesChanges", noticesChanges},
		{"ListsListenersButNotItself", listsListenersButNotItself},
		{"GivesABetaToItsAddressesOnly", givesABetaToItsAddressesOnly},
		{"FindsAnAppsDocuments", findsAnAppsDocuments},
		{"TakesConcurrentCalls", takesConcurrentCalls},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := newCentre(t)
			defer c.Disconnect()
			test.run(centreFixture{fixture{t, clustertest.Context(t), c, c.Location(c.App + "-flow-rules"), c.Location(c.App + "-degrade-rules")}, c})
		})
	}
}

type centreFixture struct {
	fixture
	Centre
}

// await waits for a condition, since a server may refresh its copies some time after a write.
func (f centreFixture) await(check func(context.Context) error) {
	f.t.Helper()
	if err := daemon.Poll(f.ctx, time.Hour, func() error { return check(f.ctx) }); err != nil {
		f.t.Fatal(err)
	}
}

func (f centreFixture) awaitChanged(revisions map[string]string, want ...string) {
	f.t.Helper()
	slices.Sort(want)
	f.await(func(ctx context.Context) error {
		got, err := f.Changed(ctx, revisions)
		if slices.Sort(got); err != nil || !slices.Equal(got, want) {
			return fmt.Errorf("Changed gives %q (%w), want %q", got, err, want) //nolint:staticcheck // it is a method's name
		}
		return nil
	})
}

func (f centreFixture) awaitReceived(want map[netip.Addr]string) {
	f.t.Helper()
	f.await(func(context.Context) error {
		for ip, content := range want {
			if got := f.Received(f.first, ip); got != content {
				return fmt.Errorf("%s gets %q, want %q", ip, got, content)
			}
		}
		return nil
	})
}

func (f centreFixture) writeBeta(content string, ips ...netip.Addr) {
	f.t.Helper()
	if err := f.WriteBeta(f.ctx, f.first, datasource.Beta{Content: []byte(content), IPs: ips}); err != nil {
		f.t.Fatal(err)
	}
	f.wantBeta(f.first, content, ips...)
}

func (f centreFixture) wantBeta(location, content string, ips ...netip.Addr) {
	f.t.Helper()
	if got, err := f.ReadBeta(f.ctx, location); err != nil || string(got.Content) != content || !slices.Equal(got.IPs, ips) {
		f.t.Fatalf("the beta is %q for %v (%v), want %q for %v", got.Content, got.IPs, err, content, ips)
	}
}

func keepsAnEditFromOutside(f centreFixture) {
	revision := f.write(f.first, "[1]", "")
	if err := f.CheckWrite(f.ctx, f.first); err != nil {
		f.t.Error(err)
	}
	for _, edit := range []string{`[{"resource":"查询 & <a>"}` + "\r\n", ""} {
		f.Edit(f.first, edit)
		if err := f.Write(f.ctx, f.first, []byte("[2]"), revision); !errors.Is(err, datasource.ErrStale) {
			f.t.Errorf("a write after the edit %q gives %v", edit, err)
		}
		revision = f.want(f.first, edit)
	}
}

func givesTheSameContentTheSameRevision(f centreFixture) {
	first := f.write(f.first, `["查询"]`, "")
	if again := f.write(f.first, `["查询"]`, f.write(f.first, "[2]", first)); again != first {
		f.t.Errorf("the revision was %q, and is now %q", first, again)
	}
}

func refusesADocumentThatIsTooLarge(f centreFixture) {
	limit := f.Info().MaxBytes
	revision := f.write(f.first, "["+strings.Repeat(`"`, limit-2)+"]", "") // a quote grows in every encoding
	err := f.Write(f.ctx, f.first, []byte("["+strings.Repeat("1", limit+1<<20)+"]"), revision)
	if err == nil || !strings.Contains(err.Error(), "limit") {
		f.t.Errorf("got %v", err)
	}
}

func noticesChanges(f centreFixture) {
	f.awaitChanged(nil)
	revisions := map[string]string{f.first: f.write(f.first, `["查询"]`, ""), f.second: ""}
	f.awaitChanged(revisions)
	f.Edit(f.first, "[2]")
	f.awaitChanged(revisions, f.first)
	f.Edit(f.second, "[3]")
	f.awaitChanged(revisions, f.first, f.second)
	revisions[f.first], revisions[f.second] = f.want(f.first, "[2]"), f.want(f.second, "[3]")
	f.awaitChanged(revisions)
	f.Edit(f.second, "")
	f.awaitChanged(revisions, f.second)
	revisions[f.second] = ""
	f.awaitChanged(revisions)
}

func listsListenersButNotItself(f centreFixture) {
	revision := f.write(f.first, "[1]", "")
	if f.Listen == nil {
		if _, err := f.Listeners(f.ctx, f.first); !errors.Is(err, errors.ErrUnsupported) {
			f.t.Errorf("got %v", err)
		}
		return
	}
	f.awaitChanged(map[string]string{f.first: revision})
	f.Listen(f.first, revision)
	f.await(func(ctx context.Context) error {
		if got, err := f.Listeners(ctx, f.first); err != nil || len(got) != 1 || got[netip.MustParseAddr("127.0.0.2")] != revision {
			return fmt.Errorf("the listeners are %v (%w)", got, err)
		}
		return nil
	})
}

func givesABetaToItsAddressesOnly(f centreFixture) {
	own, second, tenth := netip.MustParseAddr("127.0.0.1"), netip.MustParseAddr("127.0.0.2"), netip.MustParseAddr("127.0.0.10")
	revision := f.write(f.first, "[1]", "")
	f.wantBeta(f.first, "")
	f.writeBeta("") // to end none is no error

	f.writeBeta("[2]", second, tenth)
	f.awaitReceived(map[netip.Addr]string{own: "[1]", second: "[2]", tenth: "[2]"})
	f.wantBeta(f.second, "")

	f.writeBeta("[3]", own, second)
	f.awaitReceived(map[netip.Addr]string{own: "[3]", second: "[3]", tenth: "[1]"})
	f.want(f.first, "[1]")

	f.write(f.first, "[4]", revision)
	f.wantBeta(f.first, "[3]", own, second)
	f.awaitReceived(map[netip.Addr]string{second: "[3]", tenth: "[4]"})

	f.writeBeta("")
	f.awaitReceived(map[netip.Addr]string{own: "[4]", second: "[4]", tenth: "[4]"})
	f.want(f.first, "[4]")
}

func findsAnAppsDocuments(f centreFixture) {
	f.Edit(f.second, "broken")
	revision := f.write(f.first, `[{"resource":"a"}]`, "")
	found, err := f.Find(f.ctx, f.App)
	if got := found[f.first]; err != nil || string(got.Content) != `[{"resource":"a"}]` || got.Revision != revision || string(found[f.second].Content) != "broken" {
		f.t.Errorf("found %.100q (%v)", found, err)
	}
	for location := range found {
		if err := f.Check(location); err != nil {
			f.t.Error(err)
		}
	}
}

func takesConcurrentCalls(f centreFixture) {
	var group errgroup.Group
	location := func(i int) string { return f.Location(fmt.Sprint(f.App, "-", i, "-rules")) }
	for i := range 4 {
		group.Go(func() error {
			_, changedErr := f.Changed(f.ctx, map[string]string{location(i): ""})
			_, findErr := f.Find(f.ctx, f.App)
			f.Disconnect()
			return errors.Join(changedErr, findErr, f.Write(f.ctx, location(i), fmt.Append(nil, []int{i}), ""))
		})
	}
	if err := group.Wait(); err != nil {
		f.t.Fatal(err)
	}
	for i := range 4 {
		f.want(location(i), fmt.Sprint([]int{i}))
	}
}
