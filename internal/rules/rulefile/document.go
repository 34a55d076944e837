package rulefile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// A Document is the content of a config in a config centre.
type Document struct {
	Rules []rule.Rule
	// Misread, if set, says why a service would get other rules from it, or none.
	Misread string
}

// ReadDocument reads a config as its author meant it. Only [] stands for no rules.
func ReadDocument(kind rule.Kind, content []byte) (d Document, err error) {
	lists, err := Read(content, kind)
	if err != nil {
		return d, err
	}
	if len(lists) != 1 || !bytes.Contains(content, []byte("[")) {
		return d, errors.New("it is not one JSON list of rules")
	}
	if d.Rules, err = rule.Read(kind, lists[0].Rules); err != nil {
		return d, err
	}
	if at := slices.IndexFunc(d.Rules, func(r rule.Rule) bool { return rule.Subject(kind, r) == "" }); at >= 0 {
		return Document{}, fmt.Errorf("rule %d is not a %s rule", at+1, kind)
	}
	d.Misread = misread(kind, content)
	return d, nil
}

func misread(kind rule.Kind, content []byte) string {
	var written []rule.Rule
	if json.Unmarshal(content, &written) != nil {
		return "it is not a plain JSON list, so Spring Cloud Alibaba refuses all of it: comments and trailing commas are common causes"
	}
	for _, r := range written {
		switch {
		case r["rule"] != nil && r["resource"] == nil:
			return `its rules are nested in "rule", as a fork of the dashboard stores them, so a service loads none`
		case kind == rule.Gateway && r["interval"] != nil && r["intervalSec"] == nil:
			if read, _ := rule.Read(kind, []rule.Rule{r}); len(read) == 1 && string(read[0]["intervalSec"]) != "1" {
				return `its rules have "interval", as a fork of the dashboard stores them, so a service counts over 1 s`
			}
		}
	}
	return ""
}

// WriteDocument returns strict JSON with one rule on each line, since people edit it by hand too.
func WriteDocument(rules []rule.Rule) []byte {
	var lines [][]byte
	for _, r := range rules {
		var line bytes.Buffer
		encoder := json.NewEncoder(&line)
		encoder.SetEscapeHTML(false)
		_ = encoder.Encode(r) // it was read from JSON
		lines = append(lines, bytes.TrimSpace(line.Bytes()))
	}
	if len(lines) == 0 {
		return []byte("[]")
	}
	return slices.Concat([]byte("[\n"), bytes.Join(lines, []byte(",\n")), []byte("\n]"))
}
