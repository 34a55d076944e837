package rulefile

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

const (
	maxDepth  = 32
	maxValues = 5_000_000
)

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

func keyIndex(node *yaml.Node, name string) int {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if strings.EqualFold(node.Content[i].Value, name) {
			return i
		}
	}
	return -1
}

func member(node *yaml.Node, name string) *yaml.Node {
	if at := keyIndex(node, name); at >= 0 {
		return resolve(node.Content[at+1])
	}
	return nil
}

// spend counts a node against the limits on depth and size.
func (r *reader) spend(node *yaml.Node, depth int) error {
	r.budget -= 1 + len(node.Value)/16
	if depth > maxDepth || r.budget < 0 {
		return mistakeAt(node, "a file may be nested %d deep and have %d values, with its aliases written out", maxDepth, maxValues)
	}
	return nil
}

type pair struct{ key, value *yaml.Node }

// members returns a mapping's own entries, and then those that it merges with "<<".
func (r *reader) members(node *yaml.Node, depth int) (pairs []pair, err error) {
	node = resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, mistakeAt(node, "names with values must come here")
	}
	var merged []pair
	seen := map[string]bool{}
	for two := range slices.Chunk(node.Content, 2) {
		key, sources := resolve(two[0]), two[1:]
		if err := r.spend(key, depth); err != nil {
			return nil, err
		}
		if seen[key.Value] {
			return nil, mistakeAt(key, "%.64q is given twice", key.Value)
		}
		seen[key.Value] = true
		if key.ShortTag() != "!!merge" {
			pairs = append(pairs, pair{key, two[1]})
			continue
		}
		if two[1].Kind == yaml.SequenceNode {
			sources = two[1].Content
		}
		for _, source := range sources {
			more, err := r.members(source, depth+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	for _, p := range merged {
		if !seen[p.key.Value] {
			pairs, seen[p.key.Value] = append(pairs, p), true
		}
	}
	return pairs, nil
}

// toJSON keeps a scalar's spelling, so that a resource named 007 or 1.10 stays that.
func (r *reader) toJSON(node *yaml.Node, depth int) (json.RawMessage, error) {
	node = resolve(node)
	err := r.spend(node, depth)
	switch tag := node.ShortTag(); {
	case err != nil:
		return nil, err
	case node.Kind == yaml.MappingNode:
		pairs, err := r.members(node, depth)
		object := map[string]json.RawMessage{}
		for i := 0; err == nil && i < len(pairs); i++ {
			name, value := pairs[i].key.Value, pairs[i].value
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

// fromJSON converts valid JSON to YAML nodes, with line numbers.
func fromJSON(text []byte) *yaml.Node {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	line, counted := 1, int64(0)
	var next func() *yaml.Node
	next = func() *yaml.Node {
		token, _ := decoder.Token()
		line, counted = line+bytes.Count(text[counted:decoder.InputOffset()], []byte("\n")), decoder.InputOffset()
		node := &yaml.Node{Kind: yaml.ScalarNode, Line: line}
		switch value := token.(type) {
		case json.Delim:
			node.Kind = yaml.SequenceNode
			if value == '{' {
				node.Kind = yaml.MappingNode
			}
			for decoder.More() {
				node.Content = append(node.Content, next())
			}
			_, _ = decoder.Token() // the closing one
		case string:
			node.Tag, node.Value = "!!str", value
			if checkBare(node, false) != nil { // so that YAML which is written from it can be read
				node.Style = yaml.DoubleQuotedStyle
			}
		case json.Number:
			node.Tag, node.Value = "!!int", value.String()
			if strings.ContainsAny(node.Value, ".eE") {
				node.Tag = "!!float"
			}
		case bool:
			node.Tag, node.Value = "!!bool", strconv.FormatBool(value)
		default:
			node.Tag, node.Value = "!!null", "null"
		}
		return node
	}
	return next()
}
