// Package incident has what an alert finds: one subject for which its condition holds, from start to end.
// Open incidents are kept in the coordinator, so that they are told while the store is down. Ended ones move to the store.
package incident

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

// A Watch is what an alert looks at.
type Watch string

// The watches. No alert has Blindness: it marks the incident by which Muster says that it cannot evaluate alerts.
// Nor has any Change, which is for what has become of a canary or a plan.
const (
	Resources  Watch = "resources"
	App        Watch = "app"
	Collection Watch = "collection"
	Rules      Watch = "rules"
	Expiry     Watch = "expiry"
	Blindness  Watch = "blindness"
	Change     Watch = "change"
)

// A Severity is passed on to the receivers that have one.
type Severity string

// The severities. No alert has Info.
const (
	Critical Severity = "critical"
	Warning  Severity = "warning"
	Info     Severity = "info"
)

// A State says whether an incident is open, or how it ended.
type State string

// The states. Only Recovered says that the condition has stopped holding.
const (
	Firing State = "firing"
	// LacksData is open, and lately the data was too incomplete to say whether the condition still holds.
	LacksData State = "lacks_data"
	Recovered State = "recovered"
	// NoData has ended, because it lacked data for too long.
	NoData State = "no_data"
	// Removed has ended, because its alert was deleted, disabled or given another subject.
	Removed State = "removed"
	// Happened is the only state of the watch Change. It was never open.
	Happened State = "happened"
)

// A Key identifies what an incident is about. At most one incident with a key is open.
type Key struct {
	Alert string `json:"alert"`
	App   string `json:"app,omitempty" doc:"Absent if alerts are blind"`
	Subject
}

// A Subject is a part of an app. The zero Subject is the app as a whole.
type Subject struct {
	Resource string `json:"resource,omitempty"`
	Machine  string `json:"machine,omitempty" doc:"As ip:port"`
	Kind     string `json:"kind,omitempty" doc:"A kind of rules"`
	Others   bool   `json:"others,omitempty" doc:"It stands for all subjects past the limit of one alert in one app"`
}

// Fingerprint returns 16 hex digits that are the same for all incidents with the key.
func (k Key) Fingerprint() string {
	text, _ := json.Marshal(k) // it cannot fail
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// IDAt returns the id of the incident with this key that starts at the given time.
func (k Key) IDAt(started time.Time) string {
	return fmt.Sprintf("%d-%s", started.Unix(), k.Fingerprint())
}

// An Incident is one firing of an alert.
type Incident struct {
	ID string `json:"id"`
	Key
	Watch    Watch    `json:"watch" enum:"resources,app,collection,rules,expiry,blindness,change"`
	Severity Severity `json:"severity" enum:"critical,warning,info"`
	// When may name other apps if AllApps is set.
	When    string    `json:"when,omitempty" doc:"The alert's condition. That of an alert on all apps is shown only to a viewer of all"`
	AllApps bool      `json:"allApps,omitempty" doc:"Its alert is not limited to one app"`
	State   State     `json:"state" enum:"firing,lacks_data,recovered,no_data,removed,happened"`
	Started time.Time `json:"started" doc:"The end of the first range in which the condition held"`
	Ended   time.Time `json:"ended,omitzero"`
	Missed  bool      `json:"missed,omitempty" doc:"It was found only afterwards, so nobody was told"`
	Facts   Facts     `json:"facts" doc:"As they were when it fired"`
	// Told has, by receiver, the state that it was last told of.
	Told map[string]State `json:"told,omitempty" doc:"By receiver, the state that it was last told of"`
}

// Open reports whether the incident has not ended.
func (i Incident) Open() bool { return i.State == Firing || i.State == LacksData }

// Facts answer the first questions about an incident. What could not be found out is left zero.
type Facts struct {
	Traffic *Traffic `json:"traffic,omitempty"`
	// Affected is how many of the app's Expected machines are concerned, and Machines names the worst few.
	Affected int      `json:"affected,omitempty" doc:"How many machines are concerned"`
	Expected int      `json:"expected,omitempty" doc:"How many the app had"`
	Machines []string `json:"machines,omitempty" doc:"The worst few, by host name if they have one"`
	Limit    *Limit   `json:"limit,omitempty"`
	// RuleChange and Arrivals are from the quarter of an hour before.
	RuleChange *RuleChange `json:"ruleChange,omitempty" doc:"The latest in the 15 minutes before"`
	Arrivals   *Arrivals   `json:"arrivals,omitempty" doc:"New machines in the 15 minutes before"`
	Others     int         `json:"others,omitempty" doc:"How many subjects the incident stands for"`
	// Cause and Fix are messages in English, which package messages can translate.
	Cause string `json:"cause,omitempty" doc:"Why a machine is not collected, its rules are not in force, or alerts are blind"`
	Fix   string `json:"fix,omitempty"`
	// Expires and Temporary are for the watch Expiry.
	Expires   time.Time `json:"expires,omitzero" doc:"When the temporary rule ends"`
	Temporary []string  `json:"temporary,omitempty" doc:"The first few resources whose rules end then"`
	// Plan, Version and Canary are for the watch Change.
	Plan    string             `json:"plan,omitempty" doc:"The plan that has not started"`
	Version int64              `json:"version,omitempty" doc:"The version that a verdict has made"`
	Canary  []rulebook.Figures `json:"canary,omitempty" doc:"The figures behind that verdict"`
}

// Traffic is the subject's calls in the range in which the condition held.
type Traffic struct {
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Partial bool      `json:"partial,omitempty" doc:"The counts may still grow"`
	Pass    int64     `json:"pass"`
	Block   int64     `json:"block"`
	// Exception counts the calls that failed.
	Exception       int64   `json:"exception"`
	RT              float64 `json:"rt" doc:"The mean, in milliseconds"`
	MachinePeakPass int64   `json:"machinePeakPass"`
	LastWeek        *int64  `json:"lastWeek,omitempty" doc:"Calls, passed and blocked, a week before. Present if the condition compares with that"`
}

// A Limit is what one of the machines concerned held for the resource when the incident fired.
type Limit struct {
	Machine string `json:"machine" doc:"The machine from which it was read"`
	// Found is false if no flow rule limits the resource's calls a second.
	Found     bool    `json:"found" doc:"Whether a flow rule limits the resource's rate. If not, another kind of rule blocks"`
	PerSecond float64 `json:"perSecond,omitempty"`
	Shared    bool    `json:"shared,omitempty" doc:"A token server counts it for all machines together"`
}

// A RuleChange is a version of an app's rules.
type RuleChange struct {
	Kind    string    `json:"kind"`
	Version int64     `json:"version"`
	Time    time.Time `json:"time"`
	Author  string    `json:"author"`
	Reason  string    `json:"reason,omitempty"`
}

// Arrivals are the machines that have lately joined an app.
type Arrivals struct {
	Count  int       `json:"count"`
	Latest string    `json:"latest" doc:"By host name if it has one"`
	Time   time.Time `json:"time"`
}

// linkMargin is how much time a link shows before an incident's start, and after its start or end.
const linkMargin = 5 * time.Minute

// Link returns the console's page about the incident, as a fragment such as "#/resource?app=shop&...".
func (i Incident) Link() string {
	page, query := "alerts", url.Values{}
	set := func(name, value string) {
		if value != "" {
			query.Set(name, value)
		}
	}
	set("app", i.App)
	switch i.Watch {
	case Resources, App:
		if page = "app"; i.Resource != "" {
			page = "resource"
		}
		end := i.Started
		if !i.Open() {
			end = i.Ended
		}
		set("resource", i.Resource)
		set("from", i.Started.Add(-linkMargin).UTC().Format(time.RFC3339))
		set("to", end.Add(linkMargin).UTC().Format(time.RFC3339))
	case Collection:
		page = "machines"
	case Rules, Expiry, Change:
		if i.Facts.Plan != "" {
			return "#/plans?" + url.Values{"plan": {i.Facts.Plan}}.Encode()
		}
		page = "rules"
		set("kind", i.Kind)
	case Blindness:
		return "#/alerts"
	}
	return "#/" + page + "?" + query.Encode()
}

// ByUrgency puts open incidents before ended ones, critical ones before warnings, and then the most blocked first.
func ByUrgency(a, b Incident) int {
	rank := func(i Incident) (rank, blocked int64) {
		if i.Open() {
			rank += 2
		}
		if i.Severity == Critical {
			rank++
		}
		if i.Facts.Traffic != nil {
			blocked = i.Facts.Traffic.Block
		}
		return rank, blocked
	}
	rankA, blockedA := rank(a)
	rankB, blockedB := rank(b)
	return cmp.Or(cmp.Compare(rankB, rankA), cmp.Compare(blockedB, blockedA), strings.Compare(a.ID, b.ID))
}
