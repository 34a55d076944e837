package sentinel

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// logged returns a valid line with its line end.
func logged(second int, name string) string {
	return fmt.Sprintf("%d000|%s|1|0|1|0|3|0|0|0\n", second, name)
}

// outline shows each line as "second:name", with "?" for a broken one, and then the flags.
func outline(reply *Reply) string {
	var words []string
	for _, line := range reply.Lines {
		if line.Broken {
			line.Resource = []byte("?")
		}
		words = append(words, fmt.Sprintf("%d:%s", line.Second, line.Resource))
	}
	if reply.Backwards {
		words = append(words, "backwards")
	}
	if reply.Garbled {
		words = append(words, "garbled")
	}
	if reply.Clock != 0 {
		words = append(words, fmt.Sprintf("clock=%d,cpu=%d,load=%d", reply.Clock, reply.CPU, reply.Load))
	}
	return strings.Join(words, " ")
}

const gauges = "99000|__system_load__|46347|0|0|0|0|0|0|0\n99000|__cpu_usage__|7600|0|0|0|0|0|0|0\n"

var replies = []struct {
	name, body, want string
	err              error
}{
	{name: "empty"},
	{name: "No metrics", body: "No metrics"},
	{name: "No metrics and a line end", body: "No metrics\r\n"},
	{name: "a short line among good ones", body: logged(5, "a") + "6000|b|1\n" + logged(7, "c"), want: "5:a 6:? 7:c"},
	{name: "only gauges", body: gauges, want: "clock=99,cpu=7600,load=46347"},
	{name: "gauges are not the log", body: logged(200, "a") + gauges, want: "200:a clock=99,cpu=7600,load=46347"},
	{name: "one name twice", body: logged(5, "a") + logged(5, "a"), want: "5:a 5:a"},
	{name: "blank lines and CRLF", body: "\n5000|a|1|0|1|0|3\r\n\r\n", want: "5:a"},
	{name: "not UTF-8", body: logged(5, "\xb6"), want: "5:\xb6 garbled"},
	{name: "a second log", body: logged(6, "a") + logged(5, "b") + logged(7, "c") + gauges, want: "6:a backwards clock=99,cpu=7600,load=46347"},
	{name: "timeless first", body: "junk\n" + logged(5, "a"), want: "5:? 5:a"},
	{name: "timeless last", body: logged(5, "a") + "junk\n", want: "5:a 5:?"},
	{name: "broken with a wild time", body: logged(5, "a") + "900000|junk\n" + logged(6, "b"), want: "5:a 6:? 6:b"},
	{name: "a name with a line break", body: logged(5, "a") + logged(20, "b\nc") + logged(30, "d"), want: "5:a 20:? 20:? 30:d"},
	{name: "only a name with a line break", body: logged(20, "b\nc"), want: "20:? 20:?"},
	{name: "no final line end", body: logged(5, "a") + "6000|b|1|0|1|0|3", err: ErrCutShort},
	{name: "a page", body: "<html>\n<body>hello</body>\n</html>\n", err: ErrNotSentinel},
	{name: "JSON", body: `{"status":"UP"}`, err: ErrNotSentinel},
}

func TestParseReply(t *testing.T) {
	for _, c := range replies {
		reply, err := ParseReply([]byte(c.body))
		if !errors.Is(err, c.err) {
			t.Errorf("%s: got error %v, want %v", c.name, err, c.err)
		} else if got := outline(reply); err == nil && got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestGaugesDoNotCountTowardsTheLineCap(t *testing.T) {
	for lines, want := range map[int]bool{ReplyLineCap - 1: false, ReplyLineCap: true} {
		reply, err := ParseReply([]byte(strings.Repeat("5000|a|1|0|1|0|3\n", lines) + gauges))
		if err != nil || reply.Capped != want {
			t.Errorf("%d lines: capped is %v, %v", lines, reply.Capped, err)
		}
	}
}

// A reply that parses is whole, ascends, and drops no logged line without saying so.
func FuzzParseReply(f *testing.F) {
	for _, c := range replies {
		f.Add([]byte(c.body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		reply, err := ParseReply(body)
		if errors.Is(err, ErrCutShort) || errors.Is(err, ErrNotSentinel) || strings.TrimSpace(string(body)) == "No metrics" {
			return
		}
		if err != nil || len(body) > 0 && !bytes.HasSuffix(body, []byte("\n")) {
			t.Fatalf("took a cut body, or failed with %v", err)
		}
		var want []Line
		for raw := range bytes.SplitSeq(body, []byte("\n")) {
			line := ParseLine(bytes.TrimSuffix(raw, []byte("\r")))
			if name := string(line.Resource); len(line.Raw) > 0 && name != "__cpu_usage__" && name != "__system_load__" {
				want = append(want, line)
			}
		}
		if len(reply.Lines) > len(want) || reply.Backwards != (len(reply.Lines) < len(want)) {
			t.Fatalf("got %q from %d lines", outline(reply), len(want))
		}
		for i, line := range reply.Lines {
			if !bytes.Equal(line.Raw, want[i].Raw) || line.Values != want[i].Values || !line.Broken && line.Second != want[i].Second {
				t.Fatalf("line %d is %+v, want %+v", i, line, want[i])
			}
		}
		if !slices.IsSortedFunc(reply.Lines, func(a, b Line) int { return int(a.Second - b.Second) }) {
			t.Fatalf("%q does not ascend", outline(reply))
		}
	})
}

// The body is a live pull: two windows of 30 resources.
func BenchmarkParseReply(b *testing.B) {
	const lines = 300
	var body []byte
	for i := range lines {
		body = fmt.Appendf(body, "%d000|GET:/api/v1/orders/%d/items|%d|3|%[3]d|1|15|0|0|1\n", 1798218252+i/30, i%30, 100+i)
	}
	room := make([]Line, 0, lines)
	b.SetBytes(int64(len(body)))
	b.ReportAllocs()
	for b.Loop() {
		reply := Reply{Lines: room}
		if err := reply.parse(body); err != nil || len(reply.Lines) != lines {
			b.Fatal(len(reply.Lines), err)
		}
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*lines), "ns/line")
}
