package rule

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/muster-metrics/muster/internal/util/suggest"
)

// maxDepth bounds the nesting of a field that Muster does not know.
const maxDepth = 16

type field struct {
	name, folded string
	shape        reflect.Type
}

var fieldCache sync.Map // of reflect.Type to []field

func fieldsOf(shape reflect.Type) []field {
	if cached, has := fieldCache.Load(shape); has {
		return cached.([]field)
	}
	var fields []field
	for _, f := range reflect.VisibleFields(shape) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			if f.Type.Kind() == reflect.Pointer {
				f.Type = f.Type.Elem()
			}
			fields = append(fields, field{name, foldName(name), f.Type})
		}
	}
	fieldCache.Store(shape, fields)
	return fields
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// foldName gives the same result for names that a client's JSON library treats as one field.
func foldName(name string) string { return strings.ToLower(separators.Replace(name)) }

// normalizeObject gives known fields their standard names and types, and drops nulls.
func normalizeObject(object Rule, shape reflect.Type, path string) (Rule, *Mistake) {
	fields, normalized := fieldsOf(shape), make(Rule, len(object))
	if path == "" {
		fields = append(slices.Clip(fields), field{"id", "id", reflect.TypeFor[int64]()})
	}
	for _, name := range slices.Sorted(maps.Keys(object)) {
		value, folded := object[name], foldName(name)
		// A client assigns the index of a gateway rule's parameter itself.
		if string(value) == "null" || path+name == "paramItem.index" {
			continue
		}
		var mistake *Mistake
		if at := slices.IndexFunc(fields, func(f field) bool { return f.folded == folded }); at >= 0 {
			value, mistake = normalizeValue(value, fields[at].shape, path+name)
			if _, twice := normalized[fields[at].name]; twice {
				mistake = require(false, path+name, "%s is given twice", fields[at].name)
			}
			name = fields[at].name
		} else {
			mistake = checkUnknown(name, value, path, 0)
		}
		if mistake != nil {
			return nil, mistake
		}
		normalized[name] = value
	}
	return normalized, nil
}

// normalizeValue converts a value to its field's type. It accepts "10" and 10.0 for 10, and 10 for "10", since
// forms and YAML give those.
func normalizeValue(value json.RawMessage, shape reflect.Type, path string) (json.RawMessage, *Mistake) {
	text, nested := string(value), len(value) > 0 && (value[0] == '{' || value[0] == '[')
	_ = json.Unmarshal(value, &text) // a value that is not a string keeps its JSON text
	switch trimmed := strings.TrimSpace(text); shape.Kind() {
	case reflect.String:
		return marshal(text), require(!nested, path, "it must be text")
	case reflect.Bool:
		truth, err := strconv.ParseBool(strings.ToLower(trimmed))
		return marshal(truth), require(err == nil, path, "%.40q is neither true nor false", text)
	case reflect.Float64:
		number, err := strconv.ParseFloat(trimmed, 64)
		return marshal(number), require(err == nil && !math.IsNaN(number) && !math.IsInf(number, 0), path, "%.40q is not a number", text)
	case reflect.Int32, reflect.Int64:
		number, err := strconv.ParseInt(strings.TrimSuffix(trimmed, ".0"), 10, shape.Bits())
		return marshal(number), require(err == nil, path, "%.40q is not a whole number of up to %d bits", text, shape.Bits())
	case reflect.Slice:
		var items []json.RawMessage
		mistake := require(json.Unmarshal(value, &items) == nil, path, "it must be a list")
		for i := 0; mistake == nil && i < len(items); i++ {
			items[i], mistake = normalizeValue(items[i], shape.Elem(), fmt.Sprint(path, ".", i))
		}
		return marshal(items), mistake
	}
	var object Rule
	if json.Unmarshal(value, &object) != nil {
		return nil, require(false, path, "it must be an object")
	}
	object, mistake := normalizeObject(object, shape, path+".")
	return marshal(object), mistake
}

// checkUnknown refuses names such as "@type" and "$ref", which a client's JSON library treats as instructions.
func checkUnknown(name string, value json.RawMessage, path string, depth int) *Mistake {
	if strings.IndexAny(name, "@$") == 0 {
		return require(false, path+name, "a name may not start with @ or $, which a client takes for an instruction")
	}
	if depth > maxDepth {
		return require(false, path+name, "it is nested more than %d deep", maxDepth)
	}
	inner := Rule{}
	if items := []json.RawMessage{}; json.Unmarshal(value, &inner) != nil && json.Unmarshal(value, &items) == nil {
		for i, item := range items {
			inner[strconv.Itoa(i)] = item
		}
	}
	for innerName, item := range inner {
		if mistake := checkUnknown(innerName, item, path+name+".", depth+1); mistake != nil {
			return mistake
		}
	}
	return nil
}

// overlay returns top, with the members that only under has, at any depth.
func overlay(top, under json.RawMessage) json.RawMessage {
	switch top[0] {
	case '{':
		var members, others Rule
		_, _ = json.Unmarshal(top, &members), json.Unmarshal(under, &others)
		for name, other := range others {
			if own, has := members[name]; has {
				members[name] = overlay(own, other)
			} else if string(other) != `""` {
				members[name] = other
			}
		}
		return marshal(members)
	case '[':
		var items, others []json.RawMessage
		_, _ = json.Unmarshal(top, &items), json.Unmarshal(under, &others)
		for i := range min(len(items), len(others)) {
			items[i] = overlay(items[i], others[i])
		}
		return marshal(items)
	}
	return top
}

// An unknownField is a field that Muster does not know. Its key is like its path, but without list indexes.
type unknownField struct {
	name, path, key string
	siblings        []field
}

func (u unknownField) suggestion() string {
	names := make([]string, len(u.siblings))
	for i, f := range u.siblings {
		names[i] = f.name
	}
	return suggest.Instead(u.name, names)
}

func unknownIn(object Rule, shape reflect.Type, path string) (unknown []unknownField) {
	fields := fieldsOf(shape)
	for _, name := range slices.Sorted(maps.Keys(object)) {
		at := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		switch {
		case path+name == "id":
		case at < 0:
			unknown = append(unknown, unknownField{name, path + name, shape.Name() + "." + name, fields})
		case fields[at].shape.Kind() == reflect.Struct:
			var inner Rule
			_ = json.Unmarshal(object[name], &inner) // Read has checked the types
			unknown = append(unknown, unknownIn(inner, fields[at].shape, path+name+".")...)
		case fields[at].shape.Kind() == reflect.Slice:
			var items []Rule
			_ = json.Unmarshal(object[name], &items)
			for i, item := range items {
				unknown = append(unknown, unknownIn(item, fields[at].shape.Elem(), fmt.Sprint(path, name, ".", i, "."))...)
			}
		}
	}
	return unknown
}
