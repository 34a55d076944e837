package sentinel

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/metric"
)

func TestParseLineTakesEveryReleasesFields(t *testing.T) {
	check := func(raw string, occupied, concurrency int64, class uint8) {
		t.Helper()
		want := Line{Second: 1798218252, Resource: []byte("r"), Class: class, Raw: []byte(raw), Values: metric.Values{
			Pass: 9, Block: 8, Success: 7, Exception: 6, TotalRT: 35, OccupiedPass: occupied, Concurrency: concurrency, Lines: 1,
		}}
		if diff := cmp.Diff(want, ParseLine([]byte(raw))); diff != "" {
			t.Error(raw, diff)
		}
	}
	check("1798218252000|r|9|8|7|6|5", 0, 0, 0)
	check("1798218252000|r|9|8|7|6|5|4", 4, 0, 0)
	check("1798218252000|r|9|8|7|6|5|4|3|2", 4, 3, 2)
	check("1798218252999|r|9|8|7|6|5|4|3|2|a future|field", 4, 3, 2)
	check("1798218252000|r|9|8|7|6|5|4|3|256", 4, 3, 255)
}

func TestParseLineKeepsNamesAsTheyAre(t *testing.T) {
	for _, name := range []string{
		"", " spaces at the ends ", "a+b", "100%", "%41", "订单查询", "GET:/a/{id}", "a.B:find(java.lang.String,int[])",
		"42", "tab\tand\x00nul", "\xb6\xa9\xb5\xa5", strings.Repeat("长", 200),
	} {
		if line := ParseLine([]byte("5000|" + name + "|1|0|1|0|3")); line.Broken || string(line.Resource) != name {
			t.Errorf("%q became %+v", name, line)
		}
	}
}

func TestABrokenLineKeepsOnlyItsTime(t *testing.T) {
	for raw, second := range map[string]int64{
		"":                                 0,
		"No metrics":                       0,
		"-5000|r|1|0|1|0|3":                0,
		"100000000000000|r|1|0|1|0|3":      0,
		"5000":                             5,
		"5000|r":                           5,
		"5000|r|1":                         5,
		"5000|r|1|0|1|0":                   5,
		"5000|r|1|0|1|0|":                  5,
		"5000|r|1|0|1|0|3|":                5,
		"5000|r|1||1|0|3":                  5,
		"5000|r|-1|0|1|0|3":                5,
		"5000|r|1|0|1|0|3.5":               5,
		"5000|a|b|1|0|1|0|3":               5,
		"5000|r|100000000000000|0|1|0|3":   5,
		"5000|r|1|0|9999999999|0|99999999": 5, // rt times success is no longer exact
	} {
		if diff := cmp.Diff(Line{Second: second, Broken: true, Raw: []byte(raw)}, ParseLine([]byte(raw))); diff != "" {
			t.Error(raw, diff)
		}
	}
}

// A line that parses says what a plain split of it says.
func FuzzParseLine(f *testing.F) {
	f.Add([]byte("1798218252000|订单|2|3|2|1|15|0|0|1"))
	f.Add([]byte("5000|r|1|0|1|0|3"))
	f.Add([]byte("5000|r|1|0|99999999|0|99999999|"))
	f.Fuzz(func(t *testing.T, raw []byte) {
		line := ParseLine(raw)
		if !bytes.Equal(line.Raw, raw) || line.Second < 0 {
			t.Fatalf("got %+v", line)
		}
		if line.Broken {
			if line.Resource != nil || line.Values != (metric.Values{}) {
				t.Fatalf("a broken line has values: %+v", line)
			}
			return
		}
		fields := strings.Split(string(raw), "|")
		if len(fields) < 7 {
			t.Fatalf("took %d fields", len(fields))
		}
		number := func(at int) (n int64) {
			if at < len(fields) {
				if _, err := fmt.Sscanf(fields[at]+"|", "%d|", &n); err != nil || n < 0 {
					t.Fatalf("took %q for a count", fields[at])
				}
			}
			return n
		}
		want := Line{Second: number(0) / 1000, Resource: []byte(fields[1]), Class: uint8(min(number(9), 255)), Raw: raw, Values: metric.Values{
			Pass: number(2), Block: number(3), Success: number(4), Exception: number(5), TotalRT: number(4) * number(6),
			OccupiedPass: number(7), Concurrency: number(8), Lines: 1,
		}}
		if diff := cmp.Diff(want, line); diff != "" {
			t.Fatal(diff)
		}
		if number(4) > 0 && line.Values.RT() != float64(number(6)) {
			t.Fatalf("rt became %v", line.Values.RT())
		}
	})
}
