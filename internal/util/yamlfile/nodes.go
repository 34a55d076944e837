// Package yamlfile parses YAML and JSON as people type them, and gives every mistake its line.
package yamlfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"
)

// A Mistake is an error at a line of the file, counted from 1.
type Mistake struct {
	Line    int
	Message string
}

func (m *Mistake) Error() string { return fmt.Sprintf("line %d: %s", m.Line, m.Message) }

// MistakeAt returns a *Mistake at the node's line.
func MistakeAt(node *yaml.Node, format string, values ...any) error {
	return &Mistake{node.Line, fmt.Sprintf(format, values...)}
}

const (
	maxDepth  = 32
	maxValues = 5_000_000
)

// Resolve returns the node that an alias stands for, or else the node itself.
func Resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

// IsNull reports whether the node is null, or was left empty.
func IsNull(node *yaml.Node) bool { return node.ShortTag() == "!!null" }

// KeyIndex returns the place of a key, in any case, in a mapping's Content, or -1.
func KeyIndex(node *yaml.Node, name string) int {
	for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
		if strings.EqualFold(node.Content[i].Value, name) {
			return i
		}
	}
	return -1
}

// Member returns the value of a key, in any case, or nil.
func Member(node *yaml.Node, name string) *yaml.Node {
	if at := KeyIndex(node, name); at >= 0 {
		return Resolve(node.Content[at+1])
	}
	return nil
}

// A Budget counts the values of one file, since aliases can multiply them. Its zero value is ready for use.
type Budget struct{ spent int }

// Spend counts a node against the limits on depth and size.
func (b *Budget) Spend(node *yaml.Node, depth int) error {
	b.spent += 1 + len(node.Value)/16
	if depth > maxDepth || b.spent > maxValues {
		return MistakeAt(node, "a file may be nested %d deep and have %d values, with its aliases written out", maxDepth, maxValues)
	}
	return nil
}

// A Pair is one entry of a mapping.
type Pair struct{ Key, Value *yaml.Node }

// Members returns a mapping's own entries, and then those that it merges with "<<".
func (b *Budget) Members(node *yaml.Node, depth int) (pairs []Pair, err error) {
	node = Resolve(node)
	if node.Kind != yaml.MappingNode {
		return nil, MistakeAt(node, "names with values must come here")
	}
	var merged []Pair
	seen := map[string]bool{}
	for two := range slices.Chunk(node.Content, 2) {
		key, sources := Resolve(two[0]), two[1:]
		if err := b.Spend(key, depth); err != nil {
			return nil, err
		}
		if seen[key.Value] {
			return nil, MistakeAt(key, "%.64q is given twice", key.Value)
		}
		seen[key.Value] = true
		if key.ShortTag() != "!!merge" {
			pairs = append(pairs, Pair{key, two[1]})
			continue
		}
		if two[1].Kind == yaml.SequenceNode {
			sources = two[1].Content
		}
		for _, source := range sources {
			more, err := b.Members(source, depth+1)
			if err != nil {
				return nil, err
			}
			merged = append(merged, more...)
		}
	}
	for _, p := range merged {
		if !seen[p.Key.Value] {
			pairs, seen[p.Key.Value] = append(pairs, p), true
		}
	}
	return pairs, nil
}

// FromJSON converts valid JSON to YAML nodes, with line numbers.
func FromJSON(text []byte) *yaml.Node {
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

// Write returns valid JSON as YAML, with its members in the same order.
func Write(text []byte) ([]byte, error) {
	return yaml.Dump(FromJSON(text), yaml.WithV4Defaults(), yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
}
