package cli

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/text/encoding/unicode"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/history/logimport"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/testbed/history"
	"github.com/muster-metrics/muster/store"
)

// A logDir is a directory of logs, and a node to import them into.
type logDir struct {
	*site
	path string
}

func newLogDir(t *testing.T) logDir {
	t.Parallel()
	s := &site{History: history.New(t), t: t}
	tree, err := standalone.Open("")
	s.Must(err)
	t.Cleanup(func() { s.Must(tree.Close()) })
	server := httptest.NewServer(console.New(console.Config{
		Gate: access.Gate{Mode: access.Never}, Rules: rulebook.Book{Audit: audit.Log{Coordinator: tree}},
		Documents: s.Store, Registry: s.Registry, Query: s.Engine, Metrics: prometheus.NewRegistry(),
		Importer: logimport.New(logimport.Config{Coordinator: tree, Store: s.Store, Registry: s.Registry}),
	}))
	t.Cleanup(server.Close)
	s.url = server.URL
	return logDir{s, t.TempDir()}
}

// logLines has a line in each of so many seconds after noon.
func logLines(resource string, seconds ...int64) string {
	var text strings.Builder
	for _, second := range seconds {
		fmt.Fprintf(&text, "%d|2020-06-01 20:00:00|%s|1|0|1|0|7|0|0|0\n", (noon+second)*1000, resource)
	}
	return text.String()
}

func (d logDir) write(name, text string) string {
	d.Must(os.WriteFile(filepath.Join(d.path, name), []byte(text), 0o600))
	return filepath.Join(d.path, name)
}

func (d logDir) load(args ...string) result {
	var out, notes strings.Builder
	command, err := kong.Must(&Import{}, kong.Writers(&out, &notes)).Parse(append([]string{"--url", d.url}, args...))
	d.Must(err)
	command.BindTo(d.t.Context(), (*context.Context)(nil))
	if err = command.Run(); err != nil {
		fmt.Fprintln(&notes, "muster:", err)
	}
	return result{d.t, args, strings.ReplaceAll(out.String(), d.path+"/", ""), notes.String(), StatusOf(err)}
}

func TestImportTakesADirectorysLogsOldestFirst(t *testing.T) {
	d := newLogDir(t)
	d.write("shop-metrics.log.2020-06-01.10", logLines("a", 3)+"oops\n"+logLines("a", 4))
	d.write("shop-metrics.log.2020-06-01.9", logLines("a", 1, 2, 3))
	notepad, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(logLines("查询", 0), "\n", "\r\n"))
	d.Must(err)
	d.write("cart-metrics.log.2020-06-01", notepad)
	for _, name := range []string{"shop-metrics.log.2020-06-01.9.idx", "shop-metrics.log.lck", "sentinel-record.log"} {
		d.write(name, "\x00\n\x01\n")
	}
	d.load(d.path).is(Incomplete, `
FILE                            APP   MACHINE         FIRST                 LAST                  ADDED  KNOWN  BAD  LEFT OUT
cart-metrics.log.2020-06-01     cart  127.0.0.1:8719  2020-06-01T12:00:00Z  2020-06-01T12:00:00Z      1      0    0         0
shop-metrics.log.2020-06-01.9   shop  127.0.0.1:8719  2020-06-01T12:00:01Z  2020-06-01T12:00:03Z      3      0    0         0
shop-metrics.log.2020-06-01.10  shop  127.0.0.1:8719  2020-06-01T12:00:03Z  2020-06-01T12:00:04Z      1      1    1         0

shop-metrics.log.2020-06-01.10:2: bad line: it does not start with a time in milliseconds
Added 5 lines; 1 were stored already.
`).has(Incomplete, "Read 100%")
	d.want("a second import", decode[importSummary](d.load(d.path, "--app", "cart", "--json").has(OK, "{")).Total, "{0 1 0 0 0 0 0}")
}

func TestImportSendsALargeFileInPieces(t *testing.T) {
	d := newLogDir(t)
	// A cut inside a second would make its lines of one name look like copies.
	name, text := strings.Repeat("n", 18_200), "" // pieceBytes is reached after line 115, the first of its second
	for second := range int64(40) {
		text += logLines(name, second, second, second)
	}
	path := d.write("copy.txt", text+logLines("a", 13*3600)+"oops\n"+logLines("a", 30*3600, 50*3600))
	d.load(path).has(Failed, "give --app")
	d.load(path, "--app", "shop", "--machine", "127.0.0.5").has(Incomplete, "copy.txt:122: bad line", "Added 123 lines; 0 were", "127.0.0.5:8719")
	if stays, err := store.AppStays(t.Context(), d.Store, "shop", time.Time{}); err != nil || len(stays) != 1 {
		t.Errorf("got %+v, %v", stays, err)
	}
}

func TestImportGoesOnAfterARefusedFile(t *testing.T) {
	d := newLogDir(t)
	d.write("shop-metrics.log.pid1.2020-06-01", logLines("a", 0, 10))
	d.write("shop-metrics.log.pid2.2020-06-01", logLines("a", 5, 10))
	d.write("shop-metrics.log.pid3.2020-06-01", logLines("a", 20))
	d.load(d.path).has(Failed, "pid2.2020-06-01: another process wrote shop-metrics.log.pid1.2020-06-01 at the same time", "Added 3 lines", "1 of 3")
}

func TestImportNamesWhatIsWrongWithItsArguments(t *testing.T) {
	d := newLogDir(t)
	d.load(d.path).has(BadUsage, "has no file named like")
	d.load(filepath.Join(d.path, "missing")).has(BadUsage, "no such file")
	d.load(d.write("shop-metrics.log.idx", "")).has(BadUsage, "only .idx and .lck")
	d.load(d.write("shop-metrics.log", strings.Repeat("x", 9<<20))).has(Failed, "line 1 is over 8 MiB")
	path := d.write("cart-metrics.log", logLines("a", 0))
	d.load(d.path, "--app", "till").has(BadUsage, `none of "till"`)
	d.url += "/wrong"
	d.load(path).has(Unreachable, "doubles nothing")
}
