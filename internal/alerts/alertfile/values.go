package alertfile

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/util/suggest"
	"github.com/muster-metrics/muster/internal/util/yamlfile"
)

// A reader fills the API's types from nodes. Those types bound the nesting.
type reader struct {
	File
	getenv func(name string) string
	budget yamlfile.Budget
	// misshapen says that text stood where a list or keys must come, which a mistyped character may explain.
	misshapen bool
}

func (r *reader) value(written *yaml.Node, to reflect.Value, f field) error {
	node := yamlfile.Resolve(written)
	if err := r.budget.Spend(node, 0); err != nil {
		return err
	}
	if !strings.HasPrefix(node.ShortTag(), "!!") {
		return yamlfile.MistakeAt(node, "%s starts with !, which YAML takes for a tag: put the value in quotes", f.name)
	}
	if to.Kind() == reflect.Pointer {
		to.Set(reflect.New(to.Type().Elem()))
		to = to.Elem()
	}
	switch to.Type() {
	case reflect.TypeFor[alertbook.Alert]():
		r.AlertPlaces, f.name = append(r.AlertPlaces, Place{written}), "an alert"
	case reflect.TypeFor[receiver.Receiver]():
		r.ReceiverPlaces, f.name = append(r.ReceiverPlaces, Place{written}), "a receiver"
	}
	switch {
	case to.Kind() == reflect.Struct:
		return r.object(node, to, f)
	case to.Kind() == reflect.Slice:
		return r.list(node, to, f)
	case node.Kind != yaml.ScalarNode:
		return yamlfile.MistakeAt(node, "%s takes one value: if that is text with brackets or a colon, put it in quotes", f.name)
	case yamlfile.IsNull(node) && (node.Value == "" || f.isSecret()):
		return yamlfile.MistakeAt(node, "%s has no value: give one, in quotes if it starts with # or &", f.name)
	case to.Kind() == reflect.Bool:
		truth, known := truths[strings.ToLower(node.Value)]
		if !known {
			return yamlfile.MistakeAt(node, "%s must be true or false", f.name)
		}
		to.SetBool(truth)
		return nil
	}
	text, err := r.text(node, f)
	to.SetString(text)
	return err
}

var truths = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func (r *reader) object(node *yaml.Node, to reflect.Value, whole field) error {
	fields := fieldsOf(to.Type())
	if node.Kind != yaml.MappingNode {
		r.misshapen = node.Kind == yaml.ScalarNode && node.Style == 0
		return yamlfile.MistakeAt(node, "%s must have keys with values, as in {%s: ...}", whole.name, fields[0].name)
	}
	pairs, err := r.budget.Members(node, 0)
	if err != nil {
		return err
	}
	given := make([]bool, len(fields))
	for _, p := range pairs {
		at := slices.IndexFunc(fields, func(f field) bool { return folded(f.name) == folded(p.Key.Value) })
		if at < 0 {
			return unknownKey(p, whole, namesOf(fields))
		} else if given[at] {
			return yamlfile.MistakeAt(p.Key, "%q is given twice", fields[at].name)
		}
		given[at] = true
		// Programs that write JSON give null for what is not set.
		if value := yamlfile.Resolve(p.Value); yamlfile.IsNull(value) && value.Value != "" && !fields[at].required && !fields[at].isSecret() {
			continue
		}
		if err := r.value(p.Value, to.Field(at), fields[at]); err != nil {
			return err
		}
	}
	for at, f := range fields {
		if f.required && to.Field(at).IsZero() {
			return yamlfile.MistakeAt(node, "%s lacks %s", whole.name, f.name)
		}
	}
	return nil
}

// plainKey matches the keys that may be quoted. After a slip, such as a missing space, a key can hold a secret.
var plainKey = regexp.MustCompile(`^[\pL_ -]{1,24}$`)

func unknownKey(p yamlfile.Pair, whole field, known []string) error {
	key, keys := p.Key.Value, strings.Join(known, ", ")
	// The rest of a password after a comma is a key without a value.
	if !plainKey.MatchString(key) || yamlfile.IsNull(yamlfile.Resolve(p.Value)) && suggest.Nearest(key, known) == "" {
		return yamlfile.MistakeAt(p.Key, "%s has an unknown key: write a space after each colon, and quotes around a value with a comma. Its keys are %s", whole.name, keys)
	}
	if instead := suggest.Instead(key, known); instead != "" {
		return yamlfile.MistakeAt(p.Key, "%s has no key %q%s", whole.name, key, instead)
	}
	return yamlfile.MistakeAt(p.Key, "%s has no key %q: its keys are %s", whole.name, key, keys)
}

func (r *reader) list(node *yaml.Node, to reflect.Value, f field) error {
	items := node.Content
	switch {
	case node.Kind == yaml.SequenceNode:
	case yamlfile.IsNull(node):
		return nil
	case node.Kind == yaml.ScalarNode && to.Type().Elem().Kind() == reflect.String:
		items = []*yaml.Node{node}
	default:
		r.misshapen = node.Kind == yaml.ScalarNode && node.Style == 0
		return yamlfile.MistakeAt(node, "%s must be a list: start each entry with a dash and a space", f.name)
	}
	to.Set(reflect.MakeSlice(to.Type(), 0, 0))
	for _, item := range items {
		entry := reflect.New(to.Type().Elem()).Elem()
		if err := r.value(item, entry, f); err != nil {
			return err
		}
		to.Set(reflect.Append(to, entry))
	}
	return nil
}

var (
	variable = regexp.MustCompile(`^\$\{([A-Za-z_]\w*)\}$`)
	number   = regexp.MustCompile(`^\d+(\.\d+)?$`)
)

// text keeps a scalar's spelling, so that a name or a password such as 007 or 1e3 stays that.
func (r *reader) text(node *yaml.Node, f field) (string, error) {
	text := node.Value
	switch name := variable.FindStringSubmatch(text); {
	case f.isSecret() && name != nil:
		if text = r.getenv(name[1]); text == "" {
			return "", yamlfile.MistakeAt(node, "%s: the environment variable %s is not set, or is empty", f.name, name[1])
		}
	case f.isSecret() && strings.Contains(text, "${"):
		return "", yamlfile.MistakeAt(node, "%s: ${NAME} must be the whole value, so put all of it into the variable", f.name)
	case f.isSecret(), f.name == "when":
	case name != nil && f.name != "name" && f.name != "receivers":
		return "", yamlfile.MistakeAt(node, "%s is no secret, and only a secret can come from the environment: write its value", f.name)
	case strings.Contains(text, "://"): // the node would quote it in its refusal
		return "", yamlfile.MistakeAt(node, "%s takes no URL: only a receiver's url does", f.name)
	case f.isLength() && text != "0" && number.MatchString(text):
		return "", yamlfile.MistakeAt(node, "%s needs a unit: write %ss for seconds, or %sm for minutes", f.name, text, text)
	case len(f.choices) > 0 && text != "":
		if text = strings.ToLower(text); !slices.Contains(f.choices, text) {
			return "", yamlfile.MistakeAt(node, "%s must be one of %s%s", f.name, strings.Join(f.choices, ", "), suggest.Instead(text, f.choices))
		}
	}
	return text, nil
}
