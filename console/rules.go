package console

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/when"
)

const (
	maxRulesBytes = 8 << 20
	// checkTimeout gives a busy node time to validate the longest list, and then to commit.
	checkTimeout = 30 * time.Second
	// surveyTimeout gives time to ask all machines, and then to commit.
	surveyTimeout = 20 * time.Second
)

func (c console) registerRules(v1 routes) {
	op := func(method, path, id, summary string) huma.Operation {
		return huma.Operation{Method: method, Path: "/rules" + path, OperationID: id, Summary: summary, MaxBodyBytes: maxRulesBytes}
	}
	get(v1, appViewer, "/rules", "getRules", "An app's wanted rules, now or at some time", c.rules)
	get(v1, appViewer, "/rules/status", "getRuleStatus", "How far the wanted rules are in force, machine by machine", c.ruleStatus)
	get(v1, appViewer, "/rules/resource", "getRuleResource", "The name that the services use for a resource in the metrics", c.ruleResource)
	get(v1, appViewer, "/rules/history", "listRuleVersions", "Who changed one kind, when and why", c.ruleHistory)
	get(v1, appViewer, "/rules/version", "getRuleVersion", "One version, and how it differs from another", c.ruleVersion)
	handleWithin(v1, appViewer, op(http.MethodGet, "/observed", "observeRules", "What each machine holds now, and where they differ"), surveyTimeout, c.observe)
	handleWithin(v1, appAdmin, op(http.MethodPost, "/adopt", "adoptRules", "Take the machines' rules as the wanted ones"), surveyTimeout, c.adopt)
	handle(v1, appAdmin, op(http.MethodPost, "/release", "releaseRules", "Go back to observing"), c.release)
	handleWithin(v1, appEditor, op(http.MethodPut, "", "changeRules", "Replace one kind's list"), checkTimeout, withWarnings(c, c.changeRules))
	handleWithin(v1, appEditor, op(http.MethodPost, "/rollback", "rollBackRules", "Bring an earlier version's rules back"), checkTimeout, withWarnings(c, c.rollBack))
	handleWithin(v1, appEditor, op(http.MethodPost, "/promote", "promoteCanary", "Take a canary's rules to all machines"), checkTimeout, withWarnings(c, c.step(rulebook.Promote)))
	handle(v1, appEditor, op(http.MethodPost, "/abort", "abortCanary", "Give a canary's machines the others' rules again"), withWarnings(c, c.step(rulebook.Abort)))
	handle(v1, appEditor, op(http.MethodPost, "/keep", "keepRules", "Keep the changes that were to expire"), withWarnings(c, c.step(rulebook.Keep)))
	handleWithin(v1, appEditor, op(http.MethodPost, "/republish", "republishRules", "Publish again, also over drift that was left"), surveyTimeout, withWarnings(c, c.overwriting(rulebook.Republish)))
	handleWithin(v1, appEditor, op(http.MethodPost, "/push", "pushRules", "Send bound rules straight to the machines, while their config centre is down"), surveyTimeout, c.pushRules)
	handleWithin(v1, appViewer, op(http.MethodGet, "/sources", "getRuleSources", "The configs that an app's rules are bound to, or could be"), checkTimeout, c.ruleSources)
	handleWithin(v1, fleetAdmin, op(http.MethodPut, "/source", "bindRules", "Bind one kind to a config in Nacos or Apollo"), checkTimeout, c.bindRules)
	handle(v1, appAdmin, op(http.MethodPost, "/unbind", "unbindRules", "Push one kind to the machines again"), withWarnings(c, c.unbindRules))
	handleWithin(v1, appViewer, op(http.MethodPost, "/replay", "replayRule", "Estimate what a QPS limit would have rejected"), queryTimeout, c.replay)
	getTable(v1, "/rules/review", "reviewRules", "Each resource's one-second demand beside its limit, and the limits that are wrong. The range is 30 days by default", c.review)
	handleWithin(v1, appViewer, op(http.MethodGet, "/suggestion", "suggestLimit", "A count for one resource from its history, with its replay"), queryTimeout, c.suggestLimit)
	handle(v1, appAdmin, op(http.MethodPut, "/settings", "configureRules", "Set what becomes of drift, and which kinds go to ZooKeeper"), c.configureRules)
}

// AppParameter names the app that a request is about.
type AppParameter struct {
	App string `query:"app" required:"true" maxLength:"256"`
}

// OneKind names one of an app's lists.
type OneKind struct {
	AppParameter
	Kind rule.Kind `query:"kind" required:"true" enum:"flow,degrade,system,authority,param-flow,gateway-api,gateway-flow"`
}

// SomeKinds names one of an app's lists, or all.
type SomeKinds struct {
	AppParameter
	Kind rule.Kind `query:"kind" enum:"flow,degrade,system,authority,param-flow,gateway-api,gateway-flow" doc:"By default all"`
}

func (q SomeKinds) kinds() []rule.Kind {
	if q.Kind == "" {
		return rule.Kinds()
	}
	return []rule.Kind{q.Kind}
}

// knownApp reads an app's state. It refuses an app that has neither rules nor machines, so that a typo does
// not look like an app without rules.
func (c console) knownApp(ctx context.Context, name string) (rulebook.App, error) {
	app, err := c.Rules.App(ctx, name)
	if err != nil || len(app.Kinds)+len(app.Znodes) > 0 {
		return app, err
	}
	targets, err := c.Discovery.Targets(ctx, name)
	if err == nil && len(targets) == 0 {
		err = problem{http.StatusNotFound, fmt.Errorf("app %.64q has no machine now, and was never adopted", name)}
	}
	return app, err
}

func wantedOf(kind rule.Kind, version rulebook.Version) api.RuleWanted {
	if !version.Adopted() {
		version.Rules = []rule.Rule{}
	}
	return api.RuleWanted{Kind: kind, Adopted: version.Adopted(), Version: version}
}

type rulesQuery struct {
	SomeKinds
	At    string `query:"at" doc:"RFC 3339, or how long ago. By default now"`
	Shape string `query:"shape" enum:"client,dashboard" default:"client" doc:"dashboard is the stock dashboard's"`
}

func (c console) rules(ctx context.Context, q *rulesQuery) (api.Rules, error) {
	app, err := c.knownApp(ctx, q.App)
	answer := api.Rules{App: q.App, Settings: app.Settings}
	if err != nil {
		return answer, err
	}
	answer.Uncopied = c.Rules.Uncopied(q.App)
	read := func(kind rule.Kind) (rulebook.Version, error) {
		return c.Rules.Version(ctx, q.App, kind, app.Kinds[kind].Version)
	}
	if q.At != "" {
		at, err := when.Time(q.At, time.Now())
		if err != nil {
			return answer, badRequest("at: %w (write + as %%2B)", err)
		}
		read = func(kind rule.Kind) (rulebook.Version, error) { return c.Rules.At(ctx, q.App, kind, at) }
	}
	for _, kind := range q.kinds() {
		version, err := read(kind)
		if err != nil {
			return answer, err
		}
		for i := 0; q.Shape == "dashboard" && i < len(version.Rules); i++ {
			version.Rules[i] = rule.ToDashboard(kind, version.Rules[i], version.Rules[i].ID(), rule.Place{App: q.App})
		}
		wanted := wantedOf(kind, version)
		if head := app.Kinds[kind]; head.Version == version.Number {
			wanted.Trial = head.Trial
		}
		answer.Kinds = append(answer.Kinds, wanted)
	}
	return answer, nil
}

func (c console) publications(ctx context.Context, q *SomeKinds) (app rulebook.App, all []publish.Publication, versions map[rule.Kind]rulebook.Version, err error) {
	app, err = c.knownApp(ctx, q.App)
	versions = map[rule.Kind]rulebook.Version{}
	for _, kind := range q.kinds() {
		if head := app.Kinds[kind]; err == nil && head.Adopted {
			versions[kind], err = c.Rules.Version(ctx, q.App, kind, head.Version)
		}
	}
	if err == nil {
		all, err = c.Fleet.Status(ctx, app, versions)
	}
	return app, all, versions, err
}

func (c console) observe(ctx context.Context, q *SomeKinds) (o api.RuleObservation, err error) {
	_, err = c.knownApp(ctx, q.App)
	if err == nil {
		o.Kinds, err = c.Fleet.Observe(ctx, q.App, q.kinds())
	}
	return o, err
}

type historyQuery struct {
	OneKind
	Below int64 `query:"below" minimum:"1" doc:"The next of the page before"`
	Limit int   `query:"limit" minimum:"1" maximum:"1000" default:"20" doc:"The last 20 need no store"`
}

func (c console) ruleHistory(ctx context.Context, q *historyQuery) (h api.RuleHistory, err error) {
	_, err = c.knownApp(ctx, q.App)
	if err == nil {
		h.Versions, err = c.Rules.History(ctx, q.App, q.Kind, q.Below, q.Limit)
	}
	if len(h.Versions) == q.Limit && h.Versions[q.Limit-1].Number > 1 {
		h.Next = h.Versions[q.Limit-1].Number
	}
	return h, err
}

type versionQuery struct {
	OneKind
	Version int64 `query:"version" required:"true" minimum:"1"`
	Against int64 `query:"against" minimum:"1" doc:"By default the version before"`
}

func (c console) ruleVersion(ctx context.Context, q *versionQuery) (api.RuleComparison, error) {
	version, err := c.Rules.Version(ctx, q.App, q.Kind, q.Version)
	if err != nil {
		return api.RuleComparison{}, err
	}
	other, err := c.Rules.Version(ctx, q.App, q.Kind, cmp.Or(q.Against, q.Version-1))
	return api.RuleComparison{
		Version: version, Against: other.Number, Diff: rule.Diff(q.Kind, other.Rules, version.Rules), Groups: rulebook.Compare(q.Kind, other, version),
	}, err
}

func parseKinds(kinds []rule.Kind) (parsed []rule.Kind, err error) {
	for _, name := range kinds {
		kind, err := rule.ParseKind(strings.TrimSpace(string(name)))
		if err != nil {
			return nil, badRequest("%w", err)
		}
		parsed = append(parsed, kind)
	}
	return parsed, nil
}

func parseKindKeys[T any](byName map[rule.Kind]T) (map[rule.Kind]T, error) {
	byKind := map[rule.Kind]T{}
	for name, value := range byName {
		kinds, err := parseKinds([]rule.Kind{name})
		if err != nil {
			return nil, err
		}
		byKind[kinds[0]] = value
	}
	return byKind, nil
}
