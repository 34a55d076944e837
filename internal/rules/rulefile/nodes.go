package rulefile

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/yamlfile"
)

// toJSON keeps a scalar's spelling, so that a resource named 007 or 1.10 stays that.
func (r *reader) toJSON(node *yaml.Node, depth int) (json.RawMessage, error) {
	node = yamlfile.Resolve(node)
	err := r.budget.Spend(node, depth)
	switch tag := node.ShortTag(); {
	case err != nil:
		return nil, err
	case node.Kind == yaml.MappingNode:
		pairs, err := r.budget.Members(node, depth)
		object := map[string]json.RawMessage{}
		for i := 0; err == nil && i < len(pairs); i++ {
			name, value := pairs[i].Key.Value, pairs[i].Value
			if name == rule.RefKey {
				value = r.fromList(value)
			}
			object[name], err = r.toJSON(value, depth+1)
		}
		return marshalUnless(object, err)
	case node.Kind == yaml.SequenceNode:
		items := make([]json.RawMessage, len(node.Content))
		for i := 0; err == nil && i < len(items); i++ {
			items[i], err = r.toJSON(node.Content[i], depth+1)
		}
		return marshalUnless(items, err)
	case tag == "!!null":
		return json.RawMessage("null"), nil
	case (tag == "!!int" || tag == "!!float" || tag == "!!bool") && json.Valid([]byte(node.Value)):
		return json.RawMessage(node.Value), nil
	}
	return json.Marshal(node.Value)
}

// fromList makes the path of a reference start at the list, if it starts at the document and leads into the list.
func (r *reader) fromList(reference *yaml.Node) *yaml.Node {
	list, rest, found := strings.Cut(reference.Value, "[")
	if !found || strings.ReplaceAll(list, `\`, "") != r.path {
		return reference
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: "$[" + rest}
}

func marshalUnless[T any](value T, err error) (json.RawMessage, error) {
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}
