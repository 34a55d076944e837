package api

import (
	"time"

	"github.com/muster-metrics/muster/metric"
)

// ProblemDetails are the body of an error, in the format of RFC 9457.
type ProblemDetails struct {
	Title    string `json:"title"`
	Status   int    `json:"status"`
	Detail   string `json:"detail" doc:"The cause, and what to do"`
	Position int    `json:"position,omitempty" doc:"Where the mistake in q, or in an alert's when, is, in characters from 1"`
	Code     string `json:"code,omitempty" enum:"limit" doc:"limit: the parameters are good, but this range or step cannot be answered"`

	Part           int    `json:"part,omitempty" doc:"Which part of the plan is wrong, from 1"`
	Rule           int    `json:"rule,omitempty" doc:"Which rule of the list is wrong, from 1"`
	Field          string `json:"field,omitempty" doc:"Which of its fields" example:"clusterConfig.flowId"`
	CurrentVersion int64  `json:"currentVersion,omitempty" doc:"The version of the rules that the request conflicts with"`

	Alert    int `json:"alert,omitempty" doc:"Which alert of the change is wrong, from 1"`
	Receiver int `json:"receiver,omitempty" doc:"Which receiver of the change is wrong, from 1"`
}

// CodeLimit marks a query that may succeed for a shorter range.
const CodeLimit = "limit"

// A Period is the range that an answer is about, and how complete it is.
type Period struct {
	From     time.Time `json:"from"`
	To       time.Time `json:"to" doc:"Not included"`
	Coverage Coverage  `json:"coverage"`
}

// Covered returns the coverage.
func (p Period) Covered() Coverage { return p.Coverage }

// A CoverageState is one of the four that docs/queries.md explains.
type CoverageState string

// The states.
const (
	Complete    CoverageState = "complete"
	Provisional CoverageState = "provisional"
	Unknown     CoverageState = "unknown"
	Incomplete  CoverageState = "incomplete"
)

// A Tally counts the machines behind a number.
type Tally struct {
	State     CoverageState `json:"state" enum:"complete,provisional,unknown,incomplete"`
	Collected int           `json:"collected" doc:"Expected machines that lack no second"`
	Expected  int           `json:"expected"`
}

// Coverage says how complete an answer is.
type Coverage struct {
	Tally
	Summary         string    `json:"summary" example:"198 of 200 machines"`
	ProvisionalFrom time.Time `json:"provisionalFrom,omitzero" doc:"Seconds from here on may still grow"`
	Missing         []Missing `json:"missing" nullable:"false" doc:"The latest 1,000, oldest first"`
	MissingOmitted  int       `json:"missingOmitted,omitempty" doc:"How many earlier ones are left out; narrow the range to see them"`
}

// Missing is a range that an answer lacks.
type Missing struct {
	App     string    `json:"app,omitempty" doc:"Absent if all apps lack it"`
	Machine string    `json:"machine,omitempty" doc:"Absent if all machines lack it"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Cause   string    `json:"cause"`

	KnownCollected bool `json:"knownCollected,omitempty" doc:"With not_listening: every known machine was collected all through this time, so only one that was never heard can be missing"`
}

// Paging has a list's size, and the cursor of its next page.
type Paging struct {
	Total int    `json:"total" doc:"Rows on all pages"`
	Next  string `json:"next,omitempty" doc:"The cursor of the next page; absent on the last"`
}

// Paged returns the paging.
func (p Paging) Paged() Paging { return p }

// Measures has each of metric.Measures by name.
type Measures map[string]float64

// MeasuresOf returns the measures of a range with that summary and length.
func MeasuresOf(s *metric.Summary, seconds int64) Measures {
	measures := Measures{}
	for _, m := range metric.Measures() {
		measures[m.Name] = m.Of(s, seconds)
	}
	return measures
}

// MeasureNames returns the names of all measures, in the order of CSV's columns.
func MeasureNames() (names []string) {
	for _, m := range metric.Measures() {
		names = append(names, m.Name)
	}
	return names
}

// An AppPage is one page of apps.
type AppPage struct {
	Period
	Paging
	Apps []App `json:"apps" nullable:"false"`
}

// An App has the measures of all its resources together.
type App struct {
	App string `json:"app"`
	Tally
	Measures Measures `json:"measures"`
}

// A MachinePage is one page of an app's machines.
type MachinePage struct {
	Period
	Paging
	Machines []Machine `json:"machines" nullable:"false"`
}

// A Machine has one machine's measures, for one resource or for all together.
type Machine struct {
	Machine  string        `json:"machine" doc:"ip:port"`
	Hostname string        `json:"hostname"`
	State    CoverageState `json:"state" enum:"complete,provisional,unknown,incomplete"`
	Measures Measures      `json:"measures"`
}

// A ResourcePage is one page of resources.
type ResourcePage struct {
	Period
	Paging
	Resources []Resource `json:"resources" nullable:"false"`
	ReadAs    string     `json:"readAs,omitempty" doc:"If nothing matches q: how it was read, with nothing left implied"`
}

// A Resource has its measures over the whole range.
type Resource struct {
	App            string   `json:"app"`
	Resource       string   `json:"resource"`
	Measures       Measures `json:"measures"`
	BusiestMachine string   `json:"busiestMachine,omitempty" doc:"The one that had machine_peak_pass"`
}

// A ComparisonPage is one page of resources, each in two periods.
type ComparisonPage struct {
	Period
	Paging
	Earlier   Period       `json:"earlier"`
	Measure   string       `json:"measure"`
	Resources []Comparison `json:"resources" nullable:"false"`
}

// A Comparison is one resource in two periods.
type Comparison struct {
	App      string   `json:"app"`
	Resource string   `json:"resource"`
	Measures Measures `json:"measures"`
	Earlier  Measures `json:"earlier"`
	Change   float64  `json:"change" doc:"The measure now, less the earlier one"`
	Ratio    *float64 `json:"ratio" doc:"The measure now, over the earlier one; null if that is 0"`
}

// A Chart is series over the same points.
type Chart struct {
	Period
	App      string   `json:"app"`
	Step     int64    `json:"step" doc:"In seconds. The first and the last point can be shorter"`
	Times    []int64  `json:"times" nullable:"false" doc:"Each point's first Unix second"`
	Points   []Tally  `json:"points" nullable:"false" doc:"Each point's coverage"`
	Measures []string `json:"measures" nullable:"false"`
	Series   []Series `json:"series" nullable:"false"`
}

// A Series is one resource's points.
type Series struct {
	Resource string            `json:"resource" doc:"Empty for the sum of all"`
	Machine  string            `json:"machine,omitempty"`
	Hostname string            `json:"hostname,omitempty" doc:"With by=machine, its latest host name in the range"`
	States   []CoverageState   `json:"states,omitempty" doc:"With by=machine, this machine's own state at each point"`
	Total    Measures          `json:"total" doc:"Over the whole range"`
	Values   map[string]Points `json:"values" doc:"By measure, at each point. 0 is no traffic; null is nothing collected, or not yet"`
}

// An EventPage is one page of arrivals and departures, the latest first.
type EventPage struct {
	Paging
	Events []Event `json:"events" nullable:"false"`
}

// An Event is an arrival or a departure.
type Event struct {
	Time     time.Time `json:"time"`
	Event    string    `json:"event" enum:"arrived,departed"`
	App      string    `json:"app"`
	Machine  string    `json:"machine"`
	Hostname string    `json:"hostname"`
	Cause    string    `json:"cause,omitempty"`
}

// A GapPage is one page of gaps, the oldest first.
type GapPage struct {
	Gaps []Gap  `json:"gaps" nullable:"false"`
	Next string `json:"next,omitempty" doc:"The cursor of the next page; absent on the last"`
}

// Paged returns the paging, without a total.
func (p GapPage) Paged() Paging { return Paging{Next: p.Next} }

// A Gap is a range that will stay incomplete.
type Gap struct {
	App   string    `json:"app"`
	IP    string    `json:"ip" doc:"Empty for a gap of the whole app"`
	Port  uint16    `json:"port"`
	From  time.Time `json:"from"`
	To    time.Time `json:"to"`
	Cause string    `json:"cause"`
}
