package api

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/scheduler"
)

// A JobList is all jobs, sorted by name.
type JobList struct {
	Jobs []Job `json:"jobs"`
}

// A Job is a job's settings and how its shards are shared.
type Job struct {
	Name string `json:"name"`
	scheduler.Settings
	// Next is the next firing, unless the job is paused.
	Next   time.Time `json:"next,omitzero"`
	Leader string    `json:"leader"`
	Shards int       `json:"shards"`
	// ShardStranded counts the shards that no worker takes.
	ShardStranded int      `json:"stranded"`
	Workers       []Worker `json:"workers"`
}

// A Worker is one process in a job. In an on-demand job it owns no shards.
type Worker struct {
	ID       string         `json:"id"`
	Networks []netip.Prefix `json:"networks,omitempty"`
	Draining bool           `json:"draining"`
	Shards   int            `json:"shards"`
}

// A ShardPage is some of a job's shards, sorted by name.
type ShardPage struct {
	Shards []Shard `json:"shards"`
	// Next is the name that the next page starts from, if there is one.
	Next string `json:"next,omitempty"`
	// Incomplete says whose results are missing, and why.
	Incomplete string `json:"incomplete,omitempty"`
}

// A Shard is a shard's owner and its last run.
type Shard struct {
	Name   string     `json:"name"`
	Worker string     `json:"worker"`
	State  ShardState `json:"state"`
	// Problem says why no worker takes the shard, if its state is ShardStranded.
	Problem string            `json:"problem,omitempty"`
	LastRun *scheduler.Result `json:"lastRun,omitempty"`
}

// A ShardState sums up a shard in one word.
type ShardState string

// The states.
const (
	ShardStranded   ShardState = "stranded"   // no worker takes it
	ShardUnknown    ShardState = "unknown"    // its worker did not answer
	ShardWaiting    ShardState = "waiting"    // for its first run
	ShardUnfinished ShardState = "unfinished" // running, or interrupted and due again
	ShardFailed     ShardState = "failed"
	ShardOK         ShardState = "ok"
)

// A ShardQuery asks for a page of shards.
type ShardQuery struct {
	Job string
	// From is the lowest name.
	From  string
	Limit int
	// Failed leaves out the shards whose last run had no error.
	Failed bool
}

// Select returns the results that the page may need, and one more to show where
// the next starts. It modifies its argument.
func (q ShardQuery) Select(results []scheduler.Result) []scheduler.Result {
	results = slices.DeleteFunc(results, func(r scheduler.Result) bool { return r.Shard < q.From || q.Failed && r.Error == "" })
	slices.SortFunc(results, func(a, b scheduler.Result) int { return strings.Compare(a.Shard, b.Shard) })
	return results[:min(len(results), q.Limit+1)]
}
