package rule

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
)

// CheckNulls refuses a null that makes one rule for fastjson, which keeps the field's default, and another
// valid one for Jackson, which takes 0. The rules are those of a file, and have not come through Read.
func CheckNulls(kind Kind, rules []Rule) error {
	for i, r := range rules {
		for _, name := range slices.Sorted(maps.Keys(r)) {
			if mistake := checkNull(kind, r, name); mistake != nil {
				mistake.Rule = i + 1
				return mistake
			}
		}
	}
	return nil
}

func checkNull(kind Kind, r Rule, name string) *Mistake {
	if string(r[name]) != "null" {
		return nil
	}
	// Pointers are left out: they are the fields that have no default.
	shape := reflect.TypeOf(kind.defaults()).Elem()
	if !slices.ContainsFunc(reflect.VisibleFields(shape), func(f reflect.StructField) bool {
		return f.Tag.Get("json") == name && reflect.Zero(f.Type).CanConvert(reflect.TypeFor[int]())
	}) {
		return nil
	}
	zeroed := maps.Clone(r)
	zeroed[name] = json.RawMessage("0")
	byDefault, unreadable := readOne(kind, r)
	byZero, _ := readOne(kind, zeroed)
	if unreadable != nil || byZero == nil || view(kind, byZero).check() != nil || actsApartBy(kind, byDefault, byZero) == "" {
		return nil
	}
	return require(false, name, "a service reads null as %s with fastjson, but as 0 with Jackson: write the one that you mean", byDefault[name])
}

// actsApartBy returns the first known field by which two rules act differently, or "".
func actsApartBy(kind Kind, a, b Rule) string {
	var known [2]Rule
	for i, r := range [...]Rule{a, b} {
		fields := view(kind, r)
		fields.canonicalize()
		_ = json.Unmarshal(marshal(fields), &known[i]) // it was just written
	}
	if names := differing(known[0], known[1]); names != nil {
		return names[0]
	}
	return ""
}
