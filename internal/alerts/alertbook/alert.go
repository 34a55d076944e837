package alertbook

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/util/suggest"
	"github.com/muster-metrics/muster/internal/util/when"
	"github.com/muster-metrics/muster/metric"
)

// An Alert is a condition, and whom to tell while it holds, as its author wrote them.
type Alert struct {
	Name        string            `json:"name"`
	Watch       incident.Watch    `json:"watch,omitempty" enum:"resources,app,collection,rules,expiry" doc:"By default resources"`
	When        string            `json:"when,omitempty" example:"app = shop and block > 0" doc:"A search. For collection, rules and expiry it only chooses the apps"`
	Over        string            `json:"over,omitempty" doc:"The range that the measures are of. By default 1m"`
	Before      string            `json:"before,omitempty" doc:"For expiry: how long before a temporary rule ends. By default 10m"`
	For         string            `json:"for,omitempty" doc:"How long the condition must hold before it fires. By default 0s, or 2m for collection and rules"`
	Hold        string            `json:"hold,omitempty" doc:"How long it must not hold before it recovers. By default 30s"`
	NoDataAfter string            `json:"noDataAfter,omitempty" doc:"How long data may be missing before a firing alert ends as no data. By default 5m"`
	Severity    incident.Severity `json:"severity,omitempty" enum:"critical,warning" doc:"By default critical"`
	Receivers   []string          `json:"receivers,omitempty" doc:"Without any it shows only in the console"`
	Disabled    bool              `json:"disabled,omitempty"`
}

// The measures that only alerts have.
const (
	WeekRatio   = "week_ratio"
	LastWeekQPS = "last_week_qps"
	LimitRatio  = "limit_ratio"
)

var extraMeasures = []metric.Measure{
	{Name: WeekRatio, Meaning: "Calls, passed and blocked, as a share of those a week before"},
	{Name: LastWeekQPS, Meaning: "Calls a second, passed and blocked, a week before"},
	{Name: LimitRatio, Meaning: "Calls let through in the busiest second, as a share of the resource's limit"},
}

// Limits on one alert.
const (
	// LongestFine is the longest range that is evaluated every few seconds. A longer one is evaluated each minute.
	LongestFine = 2 * time.Minute
	longestOver = time.Hour
	longestWait = 24 * time.Hour
	maxName     = 100
	maxWhen     = 4 << 10
	maxPerAlert = 20
)

// A Condition is an alert that has been checked, with its defaults filled in.
type Condition struct {
	Alert
	// App is the only app that it can concern, or empty. Saved is when it was last changed.
	App   string
	Saved time.Time
	// Default marks one of the default alerts that no alert of its name replaces.
	Default    bool
	Expression expr.Expression

	// Range, Lead, Wait, Linger and Patience are Over, Before, For, Hold and NoDataAfter.
	Range, Lead, Wait, Linger, Patience time.Duration
}

func refuse(format string, values ...any) error {
	return access.Refusal(fmt.Sprintf(format, values...))
}

func checkName(name string) error {
	unprintable := func(r rune) bool { return !unicode.IsPrint(r) || r == '/' }
	switch {
	case strings.TrimSpace(name) == "":
		return refuse("name is missing")
	case utf8.RuneCountInString(name) > maxName || strings.ContainsFunc(name, unprintable) || strings.TrimSpace(name) != name || strings.Trim(name, ".") == "":
		return refuse("a name has up to %d printable characters, no slash, and no space at either end", maxName)
	}
	return nil
}

// Compile checks an alert, apart from its receivers' names. A mistake in When wraps an *expr.Mistake.
func Compile(a Alert) (*Condition, error) {
	c := &Condition{Alert: a}
	c.Watch, c.Severity = cmp.Or(a.Watch, incident.Resources), cmp.Or(a.Severity, incident.Critical)
	watches := []string{"resources", "app", "collection", "rules", "expiry"}
	switch err := checkName(a.Name); {
	case err != nil:
		return nil, err
	case a.Name == BlindAlert:
		return nil, refuse("that name is Muster's own")
	case !slices.Contains(watches, string(c.Watch)):
		return nil, refuse("watch %.64q is none of %q%s", c.Watch, watches, suggest.Instead(string(c.Watch), watches))
	case c.Severity != incident.Critical && c.Severity != incident.Warning:
		return nil, refuse("severity %.64q is neither critical nor warning", c.Severity)
	case len(a.When) > maxWhen:
		return nil, refuse("when is longer than %d KiB: use a wildcard in place of a long list", maxWhen>>10)
	case len(a.Receivers) > maxPerAlert:
		return nil, refuse("an alert has up to %d receivers", maxPerAlert)
	}
	var err error
	if c.Expression, err = expr.Parse(a.When, extraMeasures...); err != nil {
		return nil, fmt.Errorf("when: %w", err)
	}
	c.App = c.Expression.App
	if err := cmp.Or(c.checkFields(), c.readLengths()); err != nil {
		return nil, err
	}
	return c, nil
}

// Owner returns the app whose editors may change the alert, or "" if only editors of all apps may.
func (c *Condition) Owner() string {
	if IsDefaultName(c.Name) {
		return ""
	}
	return c.App
}

// OfTraffic reports whether the condition is about calls.
func (c *Condition) OfTraffic() bool { return c.Watch == incident.Resources || c.Watch == incident.App }

// Uses reports whether When has one of the fields.
func (c *Condition) Uses(fields ...string) bool {
	return slices.ContainsFunc(c.Expression.Fields, func(used string) bool { return slices.Contains(fields, used) })
}

// UsesLastWeek reports whether When compares with last week.
func (c *Condition) UsesLastWeek() bool { return c.Uses(WeekRatio, LastWeekQPS) }

// Fine reports whether the condition is about calls, and is evaluated on every window.
func (c *Condition) Fine() bool { return c.OfTraffic() && c.Range <= LongestFine && !c.UsesLastWeek() }

func (c *Condition) checkFields() error {
	measure := slices.IndexFunc(c.Expression.Fields, func(field string) bool { return field != "app" && field != "resource" })
	switch {
	case c.OfTraffic() && measure < 0:
		return refuse("when has no measure, so it would always hold: add one, such as block > 0")
	case !c.OfTraffic() && measure >= 0:
		return refuse("with watch %s, when only chooses the apps: leave out %s", c.Watch, c.Expression.Fields[measure])
	case c.Watch != incident.Resources && c.Uses("resource", LimitRatio):
		return refuse("watch %s looks at no single resource: leave resources and their limits out of when, or leave out watch", c.Watch)
	case c.Over != "" && !c.OfTraffic():
		return refuse("watch %s takes no over", c.Watch)
	case c.Before != "" && c.Watch != incident.Expiry:
		return refuse("before goes only with watch expiry")
	}
	return nil
}

func (c *Condition) readLengths() error {
	wait, linger := "0s", "30s"
	switch c.Watch {
	case incident.Collection, incident.Rules:
		wait = "2m" // longer than a stopped machine stays listed, so that a deploy fires nothing
	case incident.Expiry:
		linger = "0s"
	default:
	}
	for _, length := range []struct {
		name, text  string
		to          *time.Duration
		least, most time.Duration
	}{
		{"over", cmp.Or(c.Over, "1m"), &c.Range, metric.WindowLength, longestOver},
		{"before", cmp.Or(c.Before, "10m"), &c.Lead, time.Minute, longestWait},
		{"for", cmp.Or(c.For, wait), &c.Wait, 0, longestWait},
		{"hold", cmp.Or(c.Hold, linger), &c.Linger, 0, longestWait},
		{"noDataAfter", cmp.Or(c.NoDataAfter, "5m"), &c.Patience, time.Minute, longestWait},
	} {
		var err error
		if *length.to, err = when.Length(length.text); err != nil {
			return refuse("%s: %v", length.name, err)
		}
		if *length.to < length.least || *length.to > length.most {
			return refuse("%s must be from %v to %v", length.name, length.least, length.most)
		}
	}
	switch {
	case c.Range%metric.WindowLength != 0:
		return refuse("over must be a multiple of 5s, since that is how often machines are read")
	case c.OfTraffic() && !c.Fine() && c.Range%time.Minute != 0:
		return refuse("over must be whole minutes if it is longer than 2m, or compares with last week")
	}
	return nil
}

// Concerns reports whether the condition can hold for an app's resource, or for any of its parts if that is empty.
func (c *Condition) Concerns(app, resource string) bool {
	anything := func(metric.Measure) (low, high float64) { return 0, math.Inf(1) }
	return c.Expression.Decide(&expr.Subject{App: app, Resource: resource, AnyResource: resource == "", Bounds: anything}) != expr.False
}

// defaultPrefix starts the names of the default alerts.
const defaultPrefix = "default-"

// defaults go to the receivers that want them. An alert with the same name replaces one.
var defaults = []Alert{
	{Name: defaultPrefix + "blocks", When: "block > 0", Over: "10s", Hold: "2m", Severity: incident.Warning},
	{Name: defaultPrefix + "failures", When: "exception >= 10 and exception_ratio >= 5%", Over: "1m", Hold: "2m"},
	{Name: defaultPrefix + "collection", Watch: incident.Collection, Severity: incident.Warning},
	{Name: defaultPrefix + "rules", Watch: incident.Rules},
}

// IsDefaultName reports whether an alert with this name replaces a default one.
func IsDefaultName(name string) bool {
	return slices.ContainsFunc(defaults, func(a Alert) bool { return a.Name == name })
}
