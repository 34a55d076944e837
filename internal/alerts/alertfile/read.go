// Package alertfile reads and writes alerts and receivers as YAML or JSON, so that they can live in git.
// Every mistake in a file is given with its line, and none quotes a secret.
package alertfile

import (
	"bytes"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/util/yamlfile"
)

// MaxBytes bounds a file. The API takes no larger change.
const MaxBytes = 8 << 20

// Contents are the keys of a file.
type Contents struct {
	Receivers []receiver.Receiver `json:"receivers,omitzero"`
	Alerts    []alertbook.Alert   `json:"alerts,omitzero"`
}

// A File is the sum of a file's documents, with the place of each alert and receiver.
type File struct {
	Contents
	ReceiverPlaces, AlertPlaces []Place
}

// A Place is where an alert or a receiver is written.
type Place struct{ node *yaml.Node }

// Line returns the line of a field, or the first line of the whole if that lacks the field.
func (p Place) Line(field string) int {
	for i, node := 0, yamlfile.Resolve(p.node); i < len(node.Content); i += 2 {
		if folded(node.Content[i].Value) == folded(field) {
			return node.Content[i].Line
		}
	}
	return p.node.Line
}

// Read parses a file. A secret that is written as ${NAME} comes from getenv. Finding no list is an error, so that
// a file which was emptied by accident never stands for "no alerts".
func Read(text []byte, getenv func(name string) string) (File, error) {
	if len(text) > MaxBytes {
		return File{}, fmt.Errorf("it is over %d MiB", MaxBytes>>20)
	}
	documents, err := yamlfile.Parse(text)
	if err != nil {
		return File{}, blameVariable(text, withoutSecrets(err))
	}
	r, hasList := reader{getenv: getenv}, false
	for _, root := range documents {
		if yamlfile.IsNull(root) {
			continue
		}
		var found Contents
		if err := r.value(root, reflect.ValueOf(&found).Elem(), field{name: "the file"}); err != nil {
			if r.misshapen {
				err = yamlfile.BlameCharacter(text, err)
			}
			return File{}, withoutSecrets(err)
		}
		hasList = hasList || found.Receivers != nil || found.Alerts != nil
		r.Receivers, r.Alerts = append(r.Receivers, found.Receivers...), append(r.Alerts, found.Alerts...)
	}
	if !hasList {
		return File{}, errors.New("it has no alerts and no receivers, so nothing is changed")
	}
	return r.File, nil
}

var doubledKey = regexp.MustCompile(`^"(.*)" is given twice$`)

// withoutSecrets rewords the parsers' messages that quote the file.
func withoutSecrets(err error) error {
	mistake, is := errors.AsType[*yamlfile.Mistake](err)
	if !is {
		return err
	}
	switch doubled := doubledKey.FindStringSubmatch(mistake.Message); {
	case strings.Contains(mistake.Message, "invalid literal"):
		return &yamlfile.Mistake{Line: mistake.Line, Message: "it is not JSON: a text lacks its double quotes, or has a wrong escape"}
	case strings.Contains(mistake.Message, "unknown anchor"):
		return &yamlfile.Mistake{Line: mistake.Line, Message: "a value starts with *, and no anchor has that name: if it is text, put it in quotes"}
	case doubled != nil && !plainKey.MatchString(doubled[1]):
		return &yamlfile.Mistake{Line: mistake.Line, Message: "a key is given twice"}
	}
	return err
}

var bareVariable = regexp.MustCompile(`[{,]\s*\w+:\s+\$\{`)

// blameVariable returns err, unless its line has {url: ${NAME}}, where YAML takes the inner braces for its own.
func blameVariable(text []byte, err error) error {
	if mistake, is := errors.AsType[*yamlfile.Mistake](err); is {
		if lines := bytes.Split(text, []byte("\n")); mistake.Line > 0 && mistake.Line <= len(lines) && bareVariable.Match(lines[mistake.Line-1]) {
			return &yamlfile.Mistake{Line: mistake.Line, Message: `between { and } a variable needs quotes: write "${NAME}"`}
		}
	}
	return err
}
