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
	mu         sync.Mutex
	start, now map[string]string
	writes     int
	take       func(kind, list string) (held, reply string)
}

// NewRules returns those of a service that loads the given lists at each start. It has the
// modules for the first four kinds, and for any other that is given.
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
	r.now = maps.Clone(r.start)
}

// Get returns a list.
func (r *Rules) Get(kind string) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.now[kind]
}

// Set replaces a list, as someone other than Muster would.
func (r *Rules) Set(kind, list string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.now[kind] = list
}

// Writes counts the commands that came to change a list.
func (r *Rules) Writes() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.writes
}

// OnWrite lets take decide what the service holds after a write, and what it answers.
func (r *Rules) OnWrite(take func(kind, list string) (held, reply string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.take = take
}

var kindOfCommand = map[string]string{
	"getParamFlowRules": "param-flow", "setParamFlowRules": "param-flow", "gateway/getRules": "gateway-flow", "gateway/updateRules": "gateway-flow",
	"gateway/getApiDefinitions": "gateway-api", "gateway/updateApiDefinitions": "gateway-api",
}

// Command answers as a command port does. The status is 0 if the command is none of its own.
func (r *Rules) Command(name string, form url.Values) (status int, reply string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	kind := kindOfCommand[name]
	if name == "getRules" || name == "setRules" {
		kind = form.Get("type")
	}
	switch {
	case r.now[kind] == "":
		return 0, ""
	case strings.Contains(name, "get"):
		return http.StatusOK, r.now[kind]
	}
	r.writes++
	list, err := url.QueryUnescape(form.Get("data")) // a second time
	if err != nil {
		return http.StatusBadRequest, "decode rule data error"
	}
	if r.now[kind], reply = list, "success"; r.take != nil {
		r.now[kind], reply = r.take(kind, list)
	}
	return http.StatusOK, reply
}
