package cli

import (
	"context"
	"net/http"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
)

type ruleSettings struct {
	AppArgument
	ReasonFlag
	Drift string `placeholder:"repair|leave" help:"Set what becomes of a change that did not come through Muster."`
	JSON  bool   `name:"json" help:"Print the settings as the API gives them."`
}

func (s ruleSettings) Run(ctx context.Context, command *kong.Context, rules *Rules) error {
	drift := rulebook.DriftPolicy(strings.ToLower(strings.TrimSpace(s.Drift)))
	if s.Drift != "" && drift != rulebook.Repair && drift != rulebook.Leave {
		return BadUsage.Errorf("--drift is repair or leave, not %q", s.Drift)
	}
	current, err := get[api.Rules](ctx, rules.Node, "rules", listOf(s.App, rules.oneKind()))
	settings := current.Settings
	if err == nil && drift != "" {
		settings, err = submit[rulebook.Settings](ctx, rules.Node, http.MethodPut, "rules/settings", parameters("app", s.App), api.RuleNewSettings{Drift: drift, Reason: s.Reason})
	}
	if err != nil {
		return err
	}
	policy := string(settings.Drift)
	if settings.Drift != current.Settings.Drift {
		policy += " (was " + string(current.Settings.Drift) + ")"
	}
	rows := table{{"SETTING", "VALUE"}, {"drift", policy}}
	for _, kind := range rule.Kinds() {
		if location := settings.Location(kind); location != "" {
			rows.add(string(kind)+" source", location)
		}
	}
	return show(command, s.JSON, settings, rows)
}
