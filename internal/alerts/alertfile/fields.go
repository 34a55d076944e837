package alertfile

import (
	"reflect"
	"slices"
	"strings"
)

// A field is a key of the file. The API's types define them, so the two cannot differ.
type field struct {
	name     string
	required bool
	// choices is empty if any text will do.
	choices []string
}

// fieldsOf returns a struct's fields, in its order.
func fieldsOf(t reflect.Type) (fields []field) {
	for member := range t.Fields() {
		tag := member.Tag
		name, _, optional := strings.Cut(tag.Get("json"), ",")
		fields = append(fields, field{name, !optional, strings.FieldsFunc(tag.Get("enum"), func(r rune) bool { return r == ',' })})
	}
	return fields
}

func namesOf(fields []field) (names []string) {
	for _, f := range fields {
		names = append(names, f.name)
	}
	return names
}

func (f field) isSecret() bool {
	return slices.Contains([]string{"url", "token", "secret", "key", "password"}, f.name)
}

func (f field) isLength() bool {
	return slices.Contains([]string{"over", "before", "for", "hold", "noDataAfter", "every"}, f.name)
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// folded is equal for noDataAfter, no_data_after and No-Data-After.
func folded(key string) string { return strings.ToLower(separators.Replace(key)) }
