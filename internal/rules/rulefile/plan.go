package rulefile

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster-metrics/muster/internal/util/suggest"
	"github.com/muster-metrics/muster/internal/util/yamlfile"
)

// A Plan is a file of single rules to change in many apps at one time.
type Plan struct {
	// Settings has those of planSettings that the file gives.
	Settings map[string]Setting
	// Set and Unset have at most one list for each app and kind.
	Set, Unset []List
}

// A Setting is a value as it was written, and its line.
type Setting struct {
	Text string
	Line int
}

var planSettings = []string{"plan", "at", "zone", "expiresIn", "expiry", "canary", "judge", "reason"}

// ReadPlan parses a plan's file. Each item under set and unset has the shape of a document that Read takes.
func ReadPlan(text []byte) (p Plan, err error) {
	if len(text) > MaxBytes {
		return p, fmt.Errorf("it is over %d MiB", MaxBytes>>20)
	}
	documents, err := yamlfile.Parse(text)
	switch documents = slices.DeleteFunc(documents, yamlfile.IsNull); {
	case err != nil:
		return p, err
	case len(documents) == 0:
		return p, errors.New("it is empty, so nothing is planned")
	case len(documents) > 1:
		return p, yamlfile.MistakeAt(documents[1], "a file holds one plan: put all apps into one list under set")
	}
	var r reader
	if err = r.plan(documents[0], &p); r.misshapen {
		err = yamlfile.BlameCharacter(text, err)
	}
	switch {
	case err != nil:
		return p, err
	case p.Settings["plan"].Text == "":
		return p, errors.New("it has no name: add plan: NAME")
	case len(p.Set)+len(p.Unset) == 0:
		return p, errors.New("it has no rules under set or unset, so nothing is planned")
	}
	return p, nil
}

func (r *reader) plan(root *yaml.Node, p *Plan) error {
	if root.Kind != yaml.MappingNode {
		return r.misshapenAt(root, "a plan must have names with values, such as plan, at and set")
	}
	pairs, err := r.budget.Members(root, 0)
	names, given := append([]string{"set", "unset"}, planSettings...), map[string]bool{}
	p.Settings = map[string]Setting{}
	for i := 0; err == nil && i < len(pairs); i++ {
		key, value := pairs[i].Key, yamlfile.Resolve(pairs[i].Value)
		at := slices.IndexFunc(names, func(name string) bool {
			return strings.EqualFold(name, strings.NewReplacer("-", "", "_", "").Replace(strings.TrimSpace(key.Value)))
		})
		switch {
		case at < 0 && key.Value == "app":
			return yamlfile.MistakeAt(key, "in a plan each app is an item under set, and only the rules that are listed there change")
		case at < 0:
			return yamlfile.MistakeAt(key, "a plan has no %.64q, only %s%s", key.Value, strings.Join(names, ", "), suggest.Instead(key.Value, names))
		case given[names[at]]:
			return yamlfile.MistakeAt(key, "%s is given twice", names[at])
		case names[at] == "set":
			p.Set, err = r.apps(value)
		case names[at] == "unset":
			p.Unset, err = r.apps(value)
		case value.Kind != yaml.ScalarNode || yamlfile.IsNull(value) || strings.TrimSpace(value.Value) == "":
			return yamlfile.MistakeAt(key, "%s needs one value", names[at])
		default:
			p.Settings[names[at]] = Setting{strings.TrimSpace(value.Value), key.Line}
		}
		given[names[at]] = true
	}
	return err
}

func (r *reader) apps(node *yaml.Node) (all []List, err error) {
	if node.Kind != yaml.SequenceNode {
		return nil, r.misshapenAt(node, `a list of apps must come here, each starting with "- app: NAME"`)
	}
	for _, item := range node.Content {
		if item = yamlfile.Resolve(item); item.Kind != yaml.MappingNode {
			return nil, r.misshapenAt(item, "an item must have an app, and its rules by kind")
		}
		lists, err := r.document(item)
		if err != nil {
			return nil, err
		}
		if len(lists) == 0 || lists[0].App == "" {
			return nil, yamlfile.MistakeAt(item, "an item must have an app, and its rules by kind")
		}
		for _, l := range lists {
			if slices.ContainsFunc(all, func(other List) bool { return other.App == l.App && other.Kind == l.Kind }) {
				return nil, yamlfile.MistakeAt(item, "the %s rules of %.64q are given twice: put them into one list", l.Kind, l.App)
			}
			all = append(all, l)
		}
	}
	return all, nil
}
