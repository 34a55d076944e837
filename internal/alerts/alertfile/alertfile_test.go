package alertfile

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
)

func read(text string) (File, error) {
	return Read([]byte(text), func(name string) string { return map[string]string{"HOOK": "http://127.0.0.1/hush"}[name] })
}

func TestFilesAreReadAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]string{
		"alerts: [{Name: 007, no_data_after: 2m, for: 0, receivers: 1.10, disabled: yes, severity: Warning}]": `{"alerts":[{"name":"007","for":"0","noDataAfter":"2m","severity":"warning","receivers":["1.10"],"disabled":true}]}`,
		"receivers: [{name: a, defaults: off, email: {server: s, password: 1e3, from: f, to: a@b}}]":          `{"receivers":[{"name":"a","defaults":false,"email":{"server":"s","password":"1e3","from":"f","to":["a@b"]}}]}`,
		"receivers:\n- name: a\n  slack:\n    url: ${HOOK}":                                                   `{"receivers":[{"name":"a","slack":{"url":"http://127.0.0.1/hush"}}]}`,
		"alerts: [{name: a}]\n---\n---\nreceivers:\nalerts: [{name: b}]":                                      `{"alerts":[{"name":"a"},{"name":"b"}]}`,
		"alerts: [&a {name: a, over: 5s}, {<<: *a, name: b}]":                                                 `{"alerts":[{"name":"a","over":"5s"},{"name":"b","over":"5s"}]}`,
		`{"alerts": [{"name": "a", "hold": null},]} // none`:                                                  `{"alerts":[{"name":"a"}]}`,
		"alerts: []": `{}`,
	} {
		file, err := read(text)
		if got, _ := json.Marshal(file.Contents); err != nil || string(got) != want {
			t.Errorf("%s: got %s (%v), want %s", text, got, err, want)
		}
	}
}

func TestAMistakeHasItsLineAndNoSecret(t *testing.T) {
	const alert, hook = "alerts:\n- name: a\n  ", "receivers:\n- name: a\n  webhook:"
	for text, want := range map[string]string{
		"":                                      "nothing is changed",
		"# later\nalerts:\n":                    "nothing is changed",
		"alert: []":                             `line 1: the file has no key "alert"; did you mean "alerts"?`,
		"- name: a":                             "line 1: the file must have keys",
		"alerts:\n  name: a":                    "line 2: alerts must be a list",
		"alerts:\n- over: 5s":                   "line 2: an alert lacks name",
		"alerts:\n- name：a":                     "line 2: it has the full-width",
		alert + "over: 10":                      "line 3: over needs a unit: write 10s",
		alert + "expr: x":                       `line 3: an alert has no key "expr": its keys are name, watch, when`,
		alert + "name: b":                       `line 3: "name" is given twice`,
		alert + "Name: b":                       `line 3: "name" is given twice`,
		alert + "watch: rule":                   `did you mean "rules"?`,
		alert + "disabled: 2":                   "line 3: disabled must be true or false",
		alert + "when: [a]":                     "line 3: when takes one value",
		alert + "over: ${HOOK}":                 "line 3: over is no secret",
		alert + "receivers: http://h/hush":      "line 3: receivers takes no URL",
		hook + " http://h/hush":                 "line 3: webhook must have keys with values, as in {url: ...}",
		hook + " {url:http://h/hush}":           "line 3: a URL stands where a key must",
		hook + " {token:hush}":                  "line 3: webhook has an unknown key",
		hook + " {key:hush, key:hush}":          "line 3: a key is given twice",
		hook + " {url: u, token: a,hush}":       "line 3: webhook has an unknown key",
		hook + " {url: u, token: *hush}":        "line 3: a value starts with *",
		hook + "\n    token: !hush":             "line 4: token starts with !",
		hook + "\n    token: #hush":             "line 4: token has no value",
		hook + "\n    token: &hush":             "line 4: token has no value",
		hook + "\n    url: ${UNSET}":            "line 4: url: the environment variable UNSET is not set",
		hook + "\n    url: http://hush/${HOOK}": "line 4: url: ${NAME} must be the whole value",
		hook + " {url: ${HOOK}}":                `line 3: between { and } a variable needs quotes`,
		"{\"receivers\":\n[\"hush\\q\"]}":       "line 2: it is not JSON",
		"alerts: [&a {<<: *a}]":                 "nested 32 deep",
		strings.Repeat(" ", MaxBytes+1):         "over 8 MiB",
	} {
		if _, err := read(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%.200q: got %v, want %s", text, err, want)
		}
	}
}

func TestTheSecretsAreThoseThatTheAPIMasks(t *testing.T) {
	for at, service := range fieldsOf(reflect.TypeFor[receiver.Receiver]()) {
		var r receiver.Receiver
		settings := reflect.ValueOf(&r).Elem().Field(at)
		if settings.Kind() != reflect.Pointer || settings.Type().Elem().Kind() != reflect.Struct {
			continue
		}
		settings.Set(reflect.New(settings.Type().Elem()))
		for i, f := range fieldsOf(settings.Type().Elem()) {
			if value := settings.Elem().Field(i); value.Kind() == reflect.String {
				value.SetString("hush")
				masked := reflect.ValueOf(r.Masked()).Field(at).Elem().Field(i).String() == receiver.Kept
				if shown := strings.Contains(fmt.Sprint(Settings(&r)), "."+f.name+" hush"); masked != f.isSecret() || masked == shown {
					t.Errorf("%s.%s: masked %t, shown %t", service.name, f.name, masked, shown)
				}
			}
		}
	}
}

func TestWhatIsWrittenIsReadBack(t *testing.T) {
	for _, text := range []string{"007", "null", "~", "yes", "a: b # c", "“订单”", "*a", "a // b", "<<", "a\nb\x1b"} {
		want := Contents{
			Receivers: []receiver.Receiver{{Name: text, Defaults: new(false), Slack: &receiver.Slack{URL: receiver.Kept}}},
			Alerts:    []alertbook.Alert{{Name: text, When: text, For: "0", Receivers: []string{text}}},
		}
		written, err := want.YAML()
		if got, readErr := read(string(written)); err != nil || readErr != nil || !reflect.DeepEqual(got.Contents, want) {
			t.Errorf("%s is read as %+v (%v, %v)", written, got.Contents, err, readErr)
		}
	}
}
