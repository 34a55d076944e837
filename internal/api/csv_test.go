package api

import (
	"slices"
	"strings"
	"testing"
)

func TestCSVTextKeepsASpreadsheetFromRunningAName(t *testing.T) {
	for name, want := range map[string]string{"": "", "GET:/a=b": "GET:/a=b", "=1+1": "'=1+1", "  @x": "'  @x", "-1": "'-1", "\tx": "'\tx", "'a": "''a"} {
		if got := CSVText(name); got != want {
			t.Errorf("%q: got %q, want %q", name, got, want)
		}
	}
}

func TestEveryTableEscapesNamesAndFillsItsColumns(t *testing.T) {
	const name = "=x"
	for _, table := range []Table{
		AppPage{Apps: []App{{App: name}}},
		MachinePage{Machines: []Machine{{Machine: name, Hostname: name}}},
		ResourcePage{Resources: []Resource{{App: name, Resource: name, BusiestMachine: name}}},
		ComparisonPage{Resources: []Comparison{{App: name, Resource: name}}},
		Chart{App: name, Times: []int64{0}, Points: []Tally{{}}, Series: []Series{{Resource: name, Machine: name}}},
		EventPage{Events: []Event{{App: name, Machine: name, Hostname: name}}},
		GapPage{Gaps: []Gap{{App: name}}},
	} {
		got := table.Records()
		if len(got) != 2 || len(got[0]) != len(got[1]) || slices.Contains(got[1], name) || !slices.Contains(got[1], "'"+name) {
			t.Errorf("%T: got %q", table, got)
		}
	}
}

func TestAChartTellsNoTrafficFromNotCollected(t *testing.T) {
	chart := Chart{
		App: "shop", Times: []int64{0, 60}, Points: []Tally{{Complete, 2, 2}, {Incomplete, 0, 2}}, Measures: []string{"pass"},
		Series: []Series{
			{Resource: "a,b", Values: map[string]Points{"pass": {new(0.0), nil}}},
			{Resource: "c", States: []CoverageState{Complete, Unknown}, Values: map[string]Points{"pass": {new(1e21), new(0.5)}}},
		},
	}
	const want = `time,app,resource,machine,state,collected,expected,pass
1970-01-01T00:00:00Z,shop,"a,b",,complete,2,2,0
1970-01-01T00:00:00Z,shop,c,,complete,2,2,1000000000000000000000
1970-01-01T00:01:00Z,shop,"a,b",,incomplete,0,2,
1970-01-01T00:01:00Z,shop,c,,unknown,0,2,0.5
`
	var got strings.Builder
	if err := WriteCSV(&got, chart.Records()); err != nil || got.String() != want {
		t.Errorf("got (%v)\n%s", err, &got)
	}
}
