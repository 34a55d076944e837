package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulefile"
)

// Rules is the command "muster rules".
type Rules struct {
	Node
	Kind string `short:"k" predictor:"kind" help:"flow, degrade, system, authority, param-flow, gateway-api or gateway-flow (default: all; where one is needed, flow)."`

	Get       getRules      `cmd:"" help:"Print an app's rules as a file."`
	Diff      diffRules     `cmd:"" help:"Show what applying files would change."`
	Apply     applyRules    `cmd:"" help:"Make the files' lists the wanted rules, and wait until the machines have them."`
	Set       setRule       `cmd:"" help:"Set one resource's limit, and wait until the machines have it."`
	Unset     unsetRule     `cmd:"" help:"Remove one resource's rule."`
	Plan      rulePlans     `cmd:"" aliases:"plans" help:"Change single rules of many apps at one time, with one status and one undo."`
	Status    ruleStatus    `cmd:"" help:"Show how far the wanted rules are in force."`
	History   ruleHistory   `cmd:"" help:"List one kind's versions, or show what one of them changed."`
	Rollback  rollBackRules `cmd:"" help:"Bring an earlier version's rules back."`
	Promote   stepRules     `cmd:"" help:"Take a canary's rules to all machines."`
	Abort     stepRules     `cmd:"" help:"Give a canary's machines the others' rules again."`
	Keep      stepRules     `cmd:"" help:"Keep the changes that were to expire."`
	Republish stepRules     `cmd:"" help:"Publish the wanted rules again, also over drift that was left."`
	Push      stepRules     `cmd:"" help:"Send bound rules straight to the machines, while their config centre is down."`
	Source    ruleSource    `cmd:"" help:"List or bind the configs in Nacos or Apollo from which services read their rules."`
	Settings  ruleSettings  `cmd:"" help:"Show an app's settings, or set its drift policy."`
	Replay    replayLimit   `cmd:"" help:"Estimate what a QPS limit would have rejected."`
	Review    reviewRules   `cmd:"" help:"Compare each resource's one-second demand with its limit, and say which limits are wrong. The range is 30 days by default."`
	Suggest   suggestLimit  `cmd:"" help:"Work out a count for one resource from its history, and replay it."`
	Adopt     adoptRules    `cmd:"" help:"Take the machines' rules as the wanted ones."`
	Release   releaseRules  `cmd:"" help:"Go back to only observing."`

	// answers is nil for standard input.
	answers io.Reader
}

// Validate spells the kind as the API does.
func (r *Rules) Validate() error {
	if r.Kind == "" {
		return nil
	}
	kind, err := rule.ParseKind(r.Kind)
	r.Kind = string(kind)
	return err
}

func (r *Rules) oneKind() rule.Kind { return cmp.Or(rule.Kind(r.Kind), rule.Flow) }

func (r *Rules) kinds() []rule.Kind {
	if r.Kind == "" {
		return nil
	}
	return []rule.Kind{r.oneKind()}
}

func listOf(app string, kind rule.Kind) url.Values {
	return parameters("app", app, "kind", string(kind))
}

func (r *Rules) wanted(ctx context.Context, app string, kind rule.Kind) (api.RuleWanted, error) {
	reply, err := get[api.Rules](ctx, r.Node, "rules", listOf(app, kind))
	if err != nil || len(reply.Kinds) == 0 {
		return api.RuleWanted{}, cmp.Or(err, Failed.Errorf("the node gave no %s rules", kind))
	}
	return reply.Kinds[0], nil
}

// AppArgument is the app that a command is about.
type AppArgument struct {
	App string `arg:"" predictor:"app" help:"The app."`
}

type getRules struct {
	AppArgument
	At       string `placeholder:"TIME" help:"As they were wanted then: RFC 3339, or how long ago."`
	Versions bool   `help:"Add the versions, so that apply refuses the file if someone else has changed the rules since."`
	JSON     bool   `name:"json" help:"Print JSON in place of YAML."`
	Shape    string `enum:"file,client,dashboard" default:"file" help:"client and dashboard print one kind's bare list, as Sentinel or the stock dashboard has it."`
}

func (g getRules) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	kind := rule.Kind(rules.Kind)
	if g.Shape != "file" {
		kind = rules.oneKind()
	}
	reply, err := get[api.Rules](ctx, rules.Node, "rules", parameters("app", g.App, "kind", string(kind), "at", g.At))
	var lists []rulefile.List
	for _, wanted := range reply.Kinds {
		if list := (rulefile.List{Kind: wanted.Kind, Rules: wanted.Rules}); wanted.Adopted {
			if g.Versions {
				list.Version = wanted.Number
			}
			lists = append(lists, list)
		}
	}
	if err == nil && len(lists) == 0 && g.At == "" {
		fmt.Fprintln(command.Stderr, "These rules are not adopted: this is what the machines hold.")
		lists, err = rules.observed(ctx, g.App, kind)
	}
	switch {
	case err != nil:
		return err
	case len(lists) == 0:
		return NotFound.Errorf("app %q has no such rules", g.App)
	case g.Shape != "file":
		for i := 0; g.Shape == "dashboard" && i < len(lists[0].Rules); i++ {
			lists[0].Rules[i] = rule.ToDashboard(kind, lists[0].Rules[i], lists[0].Rules[i].ID(), rule.Place{App: g.App})
		}
		return printJSON(command.Stdout, lists[0].Rules)
	case g.JSON:
		return printJSON(command.Stdout, rulefile.JSON(g.App, lists))
	}
	text, err := rulefile.YAML(g.App, lists)
	if err == nil {
		_, err = command.Stdout.Write(text)
	}
	return err
}

// observed returns the rules that the machines hold. It fails if they differ, or if a machine cannot be read.
func (r *Rules) observed(ctx context.Context, app string, kind rule.Kind) (lists []rulefile.List, err error) {
	reply, err := get[api.RuleObservation](ctx, r.Node, "rules/observed", listOf(app, kind))
	for _, o := range reply.Kinds {
		switch {
		case len(o.Failures) > 0:
			return nil, Incomplete.Errorf("%d machines cannot be read, such as %s: %s", len(o.Failures), o.Failures[0].Machine, printable(o.Failures[0].Error))
		case len(o.Lists) > 1:
			return nil, Conflict.Errorf("the machines hold %d different lists of %s rules, such as %s and %s: muster rules adopt lets you choose",
				len(o.Lists), o.Kind, o.Lists[0].Machines[0], o.Lists[1].Machines[0])
		case len(o.Lists) == 1:
			lists = append(lists, rulefile.List{Kind: o.Kind, Rules: o.Lists[0].Rules})
		}
	}
	return lists, err
}

type ruleHistory struct {
	AppArgument
	Version int64 `arg:"" optional:"" help:"Show what this version changed."`
	Limit   int   `default:"20" help:"Most versions to list, up to 1000."`
	JSON    bool  `name:"json" help:"Print the API's reply."`
}

func (h ruleHistory) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	query := listOf(h.App, rules.oneKind())
	if h.Version != 0 {
		query.Set("version", fmt.Sprint(h.Version))
		version, err := get[api.RuleComparison](ctx, rules.Node, "rules/version", query)
		if err != nil {
			return err
		} else if h.JSON {
			return printJSON(command.Stdout, version)
		}
		heading := fmt.Sprintf("Version %d: %s by %s at %s. %s", version.Number, version.Action, printable(version.Author), timeCell(version.Time), printable(version.Reason))
		return printLines(command.Stdout, slices.Concat([]string{heading}, changeLines(rules.oneKind(), version.Groups, version.Diff), verdictLines(version.Verdict)))
	}
	query.Set("limit", strconv.Itoa(h.Limit))
	history, err := get[api.RuleHistory](ctx, rules.Node, "rules/history", query)
	if err != nil {
		return err
	} else if len(history.Versions) == 0 {
		return NotFound.Errorf("the %s rules of %q were never adopted", rules.oneKind(), h.App)
	}
	rows := table{{"VERSION", "TIME", "AUTHOR", "ACTION", "CHANGES", "REASON"}}
	for _, v := range history.Versions {
		action, reason := string(v.Action), v.Reason
		if v.Verdict != nil {
			action, reason = fmt.Sprintf("%s (%s)", action, v.Verdict.Result), said(reason)
		} else if v.Plan != "" {
			action += " (plan " + v.Plan + ")"
		}
		rows.add(fmt.Sprint(v.Number), timeCell(v.Time), v.Author, action, summaryText(v.Summary), reason)
	}
	return show(command, h.JSON, history, rows)
}

// ReasonFlag is the flag that every changing command has.
type ReasonFlag struct {
	Reason string `short:"m" help:"Why, for the audit log."`
}

type replayLimit struct {
	AppArgument
	Resource string  `arg:"" help:"The resource."`
	Limit    float64 `arg:"" help:"Calls a second, on each machine."`
	From     string  `default:"1h" predictor:"time" help:"RFC 3339, or how long ago."`
	To       string  `predictor:"time" help:"Likewise (default: now)."`
	JSON     bool    `name:"json" help:"Print the API's reply."`
}

func (l replayLimit) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	trial := api.RuleTrial{Rule: rule.LimitRule(l.Resource, l.Limit), From: l.From, To: l.To}
	replay, err := submit[api.RuleReplay](ctx, rules.Node, http.MethodPost, "rules/replay", listOf(l.App, rules.oneKind()), trial)
	if err != nil {
		return err
	}
	if l.JSON {
		return cmp.Or(printJSON(command.Stdout, replay), coverageError(len(replay.Machines), replay.Period))
	}
	rows := table{{"MACHINE", "CALLS", "PEAK", "WERE BLOCKED", "WOULD BE REJECTED", "SECONDS OVER"}}
	for _, m := range replay.Machines {
		rows.add(m.Machine, fmt.Sprint(m.Calls), fmt.Sprint(m.Peak), fmt.Sprint(m.Blocked), fmt.Sprint(m.Rejected), fmt.Sprint(m.Seconds))
	}
	lines := slices.Concat(rows.lines(), []string{"", "This is " + replay.Summary + "."}, coverageLines(replay.Period, time.UTC))
	return cmp.Or(printLines(command.Stdout, lines), coverageError(len(replay.Machines), replay.Period))
}
