package rule

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Limits on a list.
const (
	MaxRules = 10_000
	// maxID is the highest integer that JavaScript represents exactly.
	maxID = 1<<53 - 1
)

// A Rule is a JSON object in the shape that Sentinel's client uses. It may have fields that Muster does not
// know. All other functions expect rules that have come through Read, and never modify them.
type Rule map[string]json.RawMessage

// ID returns the rule's id, or 0 if it has none.
func (r Rule) ID() int64 {
	if id, err := strconv.ParseInt(string(r["id"]), 10, 64); err == nil && 0 < id && id <= maxID {
		return id
	}
	return 0
}

// WithID returns a copy with the id, or without one if that is 0.
func (r Rule) WithID(id int64) Rule {
	clone := maps.Clone(r)
	delete(clone, "id")
	if id != 0 {
		clone["id"] = strconv.AppendInt(nil, id, 10)
	}
	return clone
}

// A Mistake says what is wrong with one rule of a list.
type Mistake struct {
	// Rule counts from 1.
	Rule int
	// Field is a path such as "clusterConfig.flowId" or "predicateItems.0.pattern", or empty.
	Field   string
	Message string
}

func (m *Mistake) Error() string {
	if m.Field == "" {
		return fmt.Sprintf("rule %d: %s", m.Rule, m.Message)
	}
	return fmt.Sprintf("rule %d: %.200s: %s", m.Rule, m.Field, m.Message)
}

// require returns a mistake unless ok is true.
func require(ok bool, field, format string, values ...any) *Mistake {
	if ok {
		return nil
	}
	return &Mistake{Field: field, Message: fmt.Sprintf(format, values...)}
}

// Read takes rules in the client's or the stock dashboard's shape, and returns them
// in the client's with every default filled in. It resolves fastjson's references, and refuses only
// what has the wrong type or two meanings.
func Read(kind Kind, rules []Rule) ([]Rule, error) {
	if len(rules) > MaxRules {
		return nil, &Mistake{Rule: MaxRules + 1, Message: fmt.Sprintf("a list may have %d rules", MaxRules)}
	}
	read, references := make([]Rule, len(rules)), resolver{rules: rules, decoded: map[int]any{}}
	for i := range rules {
		r, mistake := references.resolve(i)
		if mistake == nil {
			read[i], mistake = readOne(kind, r)
		}
		if mistake == nil {
			// The stock dashboard writes null for other fields that are not set, but never for the grade.
			mistake = cmp.Or(checkNull(kind, r, "grade"), checkOuter(kind, r, read[i]))
		}
		if mistake != nil {
			mistake.Rule = i + 1
			return nil, mistake
		}
	}
	return read, nil
}

func readOne(kind Kind, r Rule) (Rule, *Mistake) {
	r, mistake := fromDashboard(kind, r)
	if mistake != nil {
		return nil, mistake
	}
	fields := kind.defaults()
	if r, mistake = normalizeObject(r, reflect.TypeOf(fields).Elem(), ""); mistake != nil {
		return nil, mistake
	}
	if err := json.Unmarshal(marshal(r), fields); err != nil {
		return nil, &Mistake{Message: err.Error()}
	}
	if g, has := fields.(interface{ fillCaller() }); has && kind != Authority {
		g.fillCaller()
	}
	var whole Rule
	_ = json.Unmarshal(overlay(marshal(fields), marshal(r)), &whole) // it was just written
	return whole.WithID(r.ID()), nil
}

// ErrNotRules reports a reply that is not a list of rules. It quotes nothing, since the reply may come from another server.
var ErrNotRules = errors.New("the reply is not a list of rules")

// ReadReply is Read for a machine's reply, or a data source's document. It returns ErrNotRules.
func ReadReply(kind Kind, reply []byte) ([]Rule, error) {
	var rules []Rule
	if json.Unmarshal(reply, &rules) != nil {
		return nil, ErrNotRules
	}
	rules, err := Read(kind, rules)
	if err != nil || slices.ContainsFunc(rules, func(r Rule) bool { return view(kind, r).subject() == "" }) {
		return nil, ErrNotRules
	}
	return rules, nil
}

// view returns the known fields of a rule that has been read.
func view(kind Kind, r Rule) typedFields {
	fields := kind.defaults()
	_ = json.Unmarshal(marshal(r), fields) // Read has checked the types
	return fields
}

// Subject returns the resource or API group of a rule, or a system rule's limits.
func Subject(kind Kind, r Rule) string { return view(kind, r).subject() }

// Identity returns a key that tells a rule from others, and stays the same when only its limits change.
func Identity(kind Kind, r Rule) string { return view(kind, r).identity() }

// FlowOf returns the fields of a flow rule.
func FlowOf(r Rule) FlowFields { return *view(Flow, r).(*FlowFields) }

// CheckKnown returns the first field that neither Muster nor any of the current rules knows.
func CheckKnown(kind Kind, rules, current []Rule) error {
	shape, familiar := reflect.TypeOf(kind.defaults()).Elem(), map[string]bool{}
	for _, r := range current {
		for _, field := range unknownIn(r, shape, "") {
			familiar[field.key] = true
		}
	}
	for i, r := range rules {
		for _, field := range unknownIn(r, shape, "") {
			if !familiar[field.key] && !leftOver(kind, r, field.path) {
				return &Mistake{Rule: i + 1, Field: field.path, Message: "no such field is known" + field.suggestion()}
			}
		}
	}
	return nil
}

// leftOver reports a field of a flow rule that popular templates have in their gateway rules, where it means nothing.
func leftOver(kind Kind, r Rule, path string) bool {
	return kind == Gateway && (path == "limitApp" && string(r[path]) == `"default"` || path == "strategy" && string(r[path]) == "0")
}

// Fields returns the names of a kind's known fields, in the order in which people read them.
func Fields(kind Kind) []string {
	names := []string{"id"}
	for _, f := range fieldsOf(reflect.TypeOf(kind.defaults()).Elem()) {
		names = append(names, f.name)
	}
	return names
}

// Brief returns a rule without the fields that have their default.
func Brief(kind Kind, r Rule) Rule {
	var defaults Rule
	_ = json.Unmarshal(marshal(kind.defaults()), &defaults) // it was just written
	brief := maps.Clone(r)
	maps.DeleteFunc(brief, func(name string, value json.RawMessage) bool { return string(defaults[name]) == string(value) })
	return brief
}

// marshal is for values that cannot fail: our own types, and JSON that was parsed before.
func marshal[T any](value T) json.RawMessage {
	text, _ := json.Marshal(value)
	return text
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }
