package publish

import (
	"net/url"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// ReadCommand returns the command that reads one kind of rules.
func ReadCommand(kind rule.Kind) sentinel.Command {
	name, _, parameter := kind.Commands()
	return sentinel.Command{Name: name, Parameters: withType(parameter, url.Values{})}
}

// WriteCommand returns the command that replaces one kind of rules. Encoded comes from rule.Encode.
func WriteCommand(kind rule.Kind, encoded string) sentinel.Command {
	_, name, parameter := kind.Commands()
	return sentinel.Command{Name: name, Parameters: withType(parameter, url.Values{"data": {encoded}}), Write: true}
}

func withType(parameter string, values url.Values) url.Values {
	if parameter != "" {
		values.Set("type", parameter)
	}
	return values
}
