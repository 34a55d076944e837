package simulator

import (
	"maps"
	"net/http"
	"net/url"
	"strings"
	"sync"
)

// Rules are a service's lists of rules, as JSON, by the names "flow", "degrade", "system",
// "authority", "param-flow", "gateway-flow" and "gateway-api". They are safe for concurrent use.
type Rules struct {
	mu             sync.Mutex
	start, current map[string]string
	writes         int
	onWrite        func(kind, list string) (held, reply string)
}

// NewRules returns the rules of a service that loads the given lists at each start. It has the modules for the first
// four kinds, and for any other that is given.
func NewRules(start map[string]string) *Rules {
	r := &Rules{start: map[string]string{"flow": "[]", "degrade": "[]", "system": "[]", "authority": "[]"}}
	maps.Copy(r.start, start)
	r.Restart()
	return r
}

// Restart forgets all that was set.
func (r *Rules) Restart() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current = maps.Clone(r.start)
}

// Get returns a list.
func (r *Rules) Get(kind string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.current[kind]
}

// Set replaces a list, as someone other than Muster would.
func (r *Rules) Set(kind, list string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.current[kind] = list
}

// Writes counts the commands that came to change a list.
func (r *Rules) Writes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.writes
}

// OnWrite sets a function that decides what the service holds after a write, and what it answers.
func (r *Rules) OnWrite(onWrite func(kind, list string) (held, reply string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.onWrite = onWrite
}

var kindOfCommand = map[string]string{
	"getParamFlowRules": "param-flow", "setParamFlowRules": "param-flow", "gateway/getRules": "gateway-flow", "gateway/updateRules": "gateway-flow",
	"gateway/getApiDefinitions": "gateway-api", "gateway/updateApiDefinitions": "gateway-api",
}

// Command answers as a command port does. The status is 0 if the command is not about a kind of rule that the service
// has.
func (r *Rules) Command(name string, form url.Values) (status int, reply string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kind := kindOfCommand[name]
	if name == "getRules" || name == "setRules" {
		kind = form.Get("type")
	}
	switch {
	case r.current[kind] == "":
		return 0, ""
	case strings.Contains(name, "get"):
		return http.StatusOK, r.current[kind]
	}
	r.writes++
	list, err := url.QueryUnescape(form.Get("data")) // Sentinel decodes the form's value a second time
	if err != nil {
		return http.StatusBadRequest, "decode rule data error"
	}
	r.current[kind], reply = list, "success"
	if r.onWrite != nil {
		r.current[kind], reply = r.onWrite(kind, list)
	}
	return http.StatusOK, reply
}
