package alertfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/util/yamlfile"
)

// YAML returns a file that Read takes. A list that is nil is left out.
func (c Contents) YAML() ([]byte, error) {
	text, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	return yamlfile.Write(text)
}

// A Setting is one value of an alert or a receiver, with a name such as "over" or "email.to".
type Setting struct{ Name, Value string }

// Settings returns what is set, apart from the name, and nothing for nil. A secret's value is "(secret)".
func Settings[T alertbook.Alert | receiver.Receiver](item *T) []Setting {
	if item == nil {
		return nil
	}
	return settingsOf(reflect.ValueOf(*item), "")
}

func settingsOf(object reflect.Value, prefix string) (settings []Setting) {
	for at, f := range fieldsOf(object.Type()) {
		if object.Field(at).IsZero() || f.name == "name" {
			continue
		}
		switch name, value := prefix+f.name, reflect.Indirect(object.Field(at)); {
		case f.isSecret():
			settings = append(settings, Setting{name, "(secret)"})
		case value.Kind() == reflect.Struct:
			settings = append(settings, settingsOf(value, name+".")...)
		case value.Kind() == reflect.Slice:
			settings = append(settings, Setting{name, "[" + strings.Join(value.Interface().([]string), ", ") + "]"})
		default:
			settings = append(settings, Setting{name, fmt.Sprint(value)})
		}
	}
	return settings
}
