package rulefile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/util/yamlfile"
)

// An object is JSON whose members keep their order.
type object struct{ members [][]byte }

func (o *object) add(name string, value []byte) {
	key, _ := json.Marshal(name) // text cannot fail
	o.members = append(o.members, fmt.Appendf(nil, "%s:%s", key, value))
}

func (o *object) text() []byte { return fmt.Appendf(nil, "{%s}", bytes.Join(o.members, []byte(","))) }

// JSON returns the document of one app's lists. It leaves out ids and defaults, and
// the versions unless a list has one.
func JSON(app string, lists []List) json.RawMessage {
	var document, versions object
	name, _ := json.Marshal(app) // text cannot fail
	document.add("app", name)
	for _, list := range lists {
		if list.Version != 0 {
			versions.add(string(list.Kind), fmt.Append(nil, list.Version))
		}
	}
	if len(versions.members) > 0 {
		document.add("versions", versions.text())
	}
	for _, list := range lists {
		rules := make([][]byte, len(list.Rules))
		for i, r := range list.Rules {
			rules[i] = Brief(list.Kind, r)
		}
		document.add(string(list.Kind), fmt.Appendf(nil, "[%s]", bytes.Join(rules, []byte(","))))
	}
	return document.text()
}

// Brief returns one rule as JSON, without its id and defaults, and with its fields in the usual order.
func Brief(kind rule.Kind, r rule.Rule) []byte {
	var fields object
	rest := rule.Brief(kind, r.WithID(0))
	for _, name := range slices.Concat(rule.Fields(kind), slices.Sorted(maps.Keys(rest))) {
		if value, has := rest[name]; has {
			fields.add(name, value)
			delete(rest, name)
		}
	}
	return fields.text()
}

// YAML returns the same document as JSON does.
func YAML(app string, lists []List) ([]byte, error) {
	return yamlfile.Write(JSON(app, lists))
}
