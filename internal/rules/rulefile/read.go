// Package rulefile reads and writes an app's rules as YAML or JSON, so that they can
// live in git. Every mistake in a file is given with its line.
package rulefile

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/yamlfile"
)

// MaxBytes bounds a file.
const MaxBytes = 32 << 20

// A List is one kind of one app's rules, as a file has them.
type List struct {
	// App is empty if the file does not say.
	App   string
	Kind  rule.Kind
	Rules []rule.Rule
	// Version is the one that the file was made from, or 0.
	Version int64

	node *yaml.Node
}

// Read parses documents that each have an app and its lists by kind. If only is set, it returns just that
// kind, and also accepts a bare list or a response of the stock dashboard. Finding no list is an error.
func Read(text []byte, only rule.Kind) (lists []List, err error) {
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("it is over %d MiB", MaxBytes>>20)
	}
	documents, err := yamlfile.Parse(text)
	r := reader{only: only}
	for i := 0; err == nil && i < len(documents); i++ {
		var found []List
		found, err = r.document(documents[i])
		if r.misshapen {
			err = yamlfile.BlameCharacter(text, err)
		}
		lists = append(lists, found...)
	}
	lists = slices.DeleteFunc(lists, func(l List) bool { return only != "" && l.Kind != only })
	if err == nil && len(lists) == 0 {
		err = fmt.Errorf("it has no list of %s, so nothing is changed", strings.TrimSpace(string(only)+" rules"))
	}
	return lists, err
}

type reader struct {
	only   rule.Kind
	budget yamlfile.Budget
	// path leads from the document to the list that is being read, as fastjson writes it: "$.data".
	path string
	// misshapen says that text stood where a list or names with values must come.
	misshapen bool
}

// misshapenAt is MistakeAt for a node of the wrong shape.
func (r *reader) misshapenAt(node *yaml.Node, message string) error {
	r.misshapen = node.Kind == yaml.ScalarNode && node.Style == 0 && !yamlfile.IsNull(node)
	return yamlfile.MistakeAt(node, "%s", message)
}

func (r *reader) document(root *yaml.Node) (lists []List, err error) {
	if yamlfile.IsNull(root) {
		return nil, nil
	}
	r.path = "$"
	if data := yamlfile.Member(root, "data"); data != nil && yamlfile.Member(root, "success") != nil {
		root, r.path = data, "$.data"
	}
	if root.Kind != yaml.MappingNode {
		if root.Kind == yaml.SequenceNode && r.only == "" {
			return nil, yamlfile.MistakeAt(root, "a bare list does not say which kind of rules it has: give --kind")
		}
		list, err := r.list(r.only, root)
		return []List{list}, err
	}
	pairs, err := r.budget.Members(root, 0)
	app, versions := "", map[rule.Kind]int64{}
	for i := 0; err == nil && i < len(pairs); i++ {
		switch key, value := pairs[i].Key, yamlfile.Resolve(pairs[i].Value); strings.ToLower(strings.TrimSpace(key.Value)) {
		case "app":
			app = strings.TrimSpace(value.Value)
			if app == "" || yamlfile.IsNull(value) {
				err = yamlfile.MistakeAt(key, "app must be a name")
			}
		case "versions":
			versions, err = r.versions(value)
		default:
			kind, unknown := rule.ParseKind(key.Value)
			if unknown != nil {
				return nil, yamlfile.MistakeAt(key, "%v", unknown)
			}
			if slices.ContainsFunc(lists, func(l List) bool { return l.Kind == kind }) {
				return nil, yamlfile.MistakeAt(key, "%s is given twice", kind)
			}
			var list List
			r.path = "$." + key.Value
			list, err = r.list(kind, value)
			lists = append(lists, list)
		}
	}
	for i := range lists {
		lists[i].App, lists[i].Version = app, versions[lists[i].Kind]
	}
	// API groups must come before the rules that name them.
	slices.SortFunc(lists, func(a, b List) int { return slices.Index(rule.Kinds(), a.Kind) - slices.Index(rule.Kinds(), b.Kind) })
	return lists, err
}

func (r *reader) versions(node *yaml.Node) (map[rule.Kind]int64, error) {
	pairs, err := r.budget.Members(node, 0)
	versions := map[rule.Kind]int64{}
	for _, p := range pairs {
		kind, unknown := rule.ParseKind(p.Key.Value)
		versions[kind], _ = strconv.ParseInt(p.Value.Value, 10, 64)
		if unknown != nil || versions[kind] < 1 {
			return nil, yamlfile.MistakeAt(p.Key, "versions must have a number from 1 for each kind")
		}
	}
	return versions, err
}

func (r *reader) list(kind rule.Kind, node *yaml.Node) (List, error) {
	list := List{Kind: kind, Rules: []rule.Rule{}, node: node}
	if node.Kind != yaml.SequenceNode {
		return list, r.misshapenAt(node, "a list of rules must come here, or [] for none")
	}
	for _, item := range node.Content {
		text, err := r.toJSON(item, 0)
		if err != nil {
			return list, err
		}
		var one rule.Rule
		if json.Unmarshal(text, &one) != nil || one == nil {
			return list, r.misshapenAt(item, "a rule must have fields, such as resource and count")
		}
		list.Rules = append(list.Rules, one)
	}
	// No service reads the dashboard's response, and the dashboard itself takes null for "not set".
	if r.path != "$.data" {
		if mistake, is := errors.AsType[*rule.Mistake](rule.CheckNulls(kind, list.Rules)); is {
			return list, &yamlfile.Mistake{Line: list.Line(mistake.Rule, mistake.Field), Message: mistake.Field + ": " + mistake.Message}
		}
	}
	return list, nil
}

// Line returns the line of a field in a rule, or of the field's nearest parent that exists. Rules count from 1.
func (l List) Line(number int, field string) int {
	if number < 1 || number > len(l.node.Content) {
		return l.node.Line
	}
	node := l.node.Content[number-1]
	if inner := yamlfile.Member(node, "rule"); inner != nil {
		node = inner
	}
	line := node.Line
	for name := range strings.SplitSeq(field, ".") {
		index, err := strconv.Atoi(name)
		node = yamlfile.Resolve(node)
		if node.Kind == yaml.SequenceNode && err == nil && index >= 0 && index < len(node.Content) {
			node, line = node.Content[index], node.Content[index].Line
		} else if at := yamlfile.KeyIndex(node, name); at >= 0 {
			node, line = node.Content[at+1], node.Content[at].Line
		} else {
			break
		}
	}
	return line
}
