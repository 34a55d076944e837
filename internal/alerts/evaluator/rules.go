package evaluator

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

const (
	// rulesInterval is how often rules are checked, and limitsInterval how often one machine of an app is asked for its limits.
	rulesInterval  = 30 * time.Second
	limitsInterval = time.Minute
)

// checkRules takes the steps of the alerts on rules and their expiry, and reads the limits that alerts compare with.
func (e *Evaluator) checkRules(ctx context.Context) error {
	now, due := time.Now(), false
	watching := map[string][]incident.Watch{}
	var limited []*app
	e.locked(ctx, func() {
		if due = isDue(e.schedule.rules, now, rulesInterval); due {
			e.schedule.rules = now
		}
		for name, a := range e.apps {
			for _, m := range a.monitors {
				if due && (m.Watch == incident.Rules || m.Watch == incident.Expiry) {
					watching[name] = append(watching[name], m.Watch)
				}
				if m.Uses(alertbook.LimitRatio) && isDue(a.limitsRead, now, limitsInterval) {
					limited, a.limitsRead = append(limited, a), now
				}
			}
		}
	})
	relay.Each(limited, func(i int) error {
		rates, _, _ := e.config.Fleet.Rates(ctx, limited[i].name, "") // limits that cannot be read are unknown
		e.locked(ctx, func() { limited[i].limits = rates })
		return nil
	})
	if len(watching) == 0 {
		return nil
	}
	found, err := surveyRules(ctx, e.config.Fleet, watching)
	// The steps must be taken also if the time is up, since that makes them unknown.
	e.locked(context.WithoutCancel(ctx), func() {
		for name := range watching {
			if a := e.apps[name]; a != nil {
				found.advance(a, now.Truncate(time.Second), err)
			}
		}
	})
	return err
}

// A rulesSurvey is what is known of some apps' rules at one time.
type rulesSurvey struct {
	unverified map[string]publish.Unverified
	// temporary has the versions that have a temporary rule.
	temporary map[string]map[rule.Kind]rulebook.Version
}

func surveyRules(ctx context.Context, fleet Fleet, watching map[string][]incident.Watch) (s rulesSurvey, err error) {
	apps, err := fleet.Apps(ctx)
	s.temporary = map[string]map[rule.Kind]rulebook.Version{}
	for _, app := range apps {
		versions := map[rule.Kind]rulebook.Version{}
		for kind, head := range app.Kinds {
			if !head.Due.IsZero() && err == nil && slices.Contains(watching[app.Name], incident.Expiry) {
				versions[kind], err = fleet.Version(ctx, app.Name, kind, head.Version)
			}
		}
		s.temporary[app.Name] = versions
	}
	if err == nil {
		s.unverified, err = fleet.Unverified(ctx, slices.DeleteFunc(apps, func(app rulebook.App) bool {
			return !slices.Contains(watching[app.Name], incident.Rules)
		}))
	}
	return s, err
}

func (s rulesSurvey) advance(a *app, now time.Time, failure error) {
	for _, m := range a.monitors {
		switch {
		case m.Watch != incident.Rules && m.Watch != incident.Expiry:
		case failure != nil:
			m.advance(step{at: now, rest: expr.Unknown})
		case m.Watch == incident.Rules:
			m.advance(rulesStep(now, s.unverified[a.name]))
		default:
			m.advance(expiryStep(now, m.Lead, s.temporary[a.name]))
		}
	}
}

func rulesStep(now time.Time, u publish.Unverified) step {
	s := step{at: now}
	for _, lack := range u.Machines {
		cause := "its " + string(lack.Kind) + " rules are not verified: " + cmp.Or(lack.Detail, string(lack.State))
		s.findings = append(s.findings, finding{incident.Subject{Machine: lack.Machine}, expr.True, incident.Facts{
			Affected: len(u.Machines), Expected: u.Expected, Machines: []string{cmp.Or(lack.Hostname, lack.Machine)}, Cause: cause,
		}})
	}
	return s
}

func expiryStep(now time.Time, lead time.Duration, versions map[rule.Kind]rulebook.Version) step {
	s := step{at: now}
	for kind, v := range versions {
		reverts := slices.Clone(v.Reverts)
		if v.Canary != nil {
			reverts = append(reverts, v.Canary.Others.Reverts...)
		}
		slices.SortFunc(reverts, func(a, b rulebook.Revert) int { return a.At.Compare(b.At) })
		if len(reverts) == 0 || reverts[0].At.Sub(now) > lead {
			continue
		}
		facts := incident.Facts{Expires: reverts[0].At}
		for _, revert := range reverts {
			ending := revert.To // the rule may be one that is removed for a time
			if at := slices.IndexFunc(v.Rules, func(r rule.Rule) bool { return r.ID() == revert.ID }); at >= 0 {
				ending = v.Rules[at]
			}
			if name := rule.Subject(kind, ending); revert.At.Equal(facts.Expires) && len(facts.Temporary) < machinesNamed && !slices.Contains(facts.Temporary, name) {
				facts.Temporary = append(facts.Temporary, name)
			}
		}
		s.findings = append(s.findings, finding{incident.Subject{Kind: string(kind)}, expr.True, facts})
	}
	return s
}
