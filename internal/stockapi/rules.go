package stockapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/ruleedit"
)

// kindRoutes are the routes for one kind of rules.
type kindRoutes struct {
	*Routes
	kind rule.Kind
	// wholeApp is for /v2, which names no machine.
	wholeApp bool
}

func (s *Routes) ruleRoutes() []Route {
	flow, system := kindRoutes{s, rule.Flow, false}, kindRoutes{s, rule.System, false}
	routes := []Route{
		read("GET /v1/flow/rules", handle(flow.list)),
		edit("POST /v1/flow/rule", handleJSON(flow.add)),
		edit("PUT /v1/flow/save.json", handle(withFormAsBody(flow, flow.save))),
		edit("DELETE /v1/flow/delete.json", handle(flow.remove)),
		read("GET /system/rules.json", handle(system.list)),
		edit("/system/new.json", handle(withFormAsBody(system, system.addLimit))),
		edit("GET /system/save.json", handle(withFormAsBody(system, system.save))),
		edit("/system/delete.json", handle(system.remove)),
	}
	for _, f := range []struct {
		base, list string
		kindRoutes
	}{
		{"/v2/flow", "/rules", kindRoutes{s, rule.Flow, true}}, {"/degrade", "/rules.json", kindRoutes{s, rule.Degrade, false}},
		{"/authority", "/rules", kindRoutes{s, rule.Authority, false}}, {"/paramFlow", "/rules", kindRoutes{s, rule.Param, false}},
	} {
		routes = append(routes, read("GET "+f.base+f.list, handle(f.kindRoutes.list)), edit("POST "+f.base+"/rule", handleJSON(f.add)),
			edit("PUT "+f.base+"/rule/{id}", handleJSON(f.save)), edit("DELETE "+f.base+"/rule/{id}", handle(f.remove)))
	}
	for base, f := range map[string]kindRoutes{"/gateway/flow": {s, rule.Gateway, false}, "/gateway/api": {s, rule.API, false}} {
		routes = append(routes, read("GET "+base+"/list.json", handle(f.list)), edit("POST "+base+"/new.json", handleJSON(f.add)),
			edit("POST "+base+"/save.json", handleJSON(f.save)), edit("POST "+base+"/delete.json", handle(f.remove)))
	}
	return routes
}

// text returns a field that is a JSON string or number, or "" if it is missing or null.
func text(body rule.Rule, name string) string {
	value := string(body[name])
	if value == "null" {
		return ""
	}
	_ = json.Unmarshal(body[name], &value) // a number keeps its JSON text
	return value
}

// withFormAsBody adapts a handler that takes a rule to a route that sends the rule's fields as form parameters.
func withFormAsBody(f kindRoutes, answer func(*request, rule.Rule) (rule.Rule, error)) func(*request) (rule.Rule, error) {
	return func(r *request) (rule.Rule, error) {
		body := rule.Rule{}
		for _, name := range append(rule.Fields(f.kind), "app", "ip", "port") {
			if value := r.Form.Get(name); strings.TrimSpace(value) != "" {
				body[name], _ = json.Marshal(value) // text cannot fail
			}
		}
		return answer(r, body)
	}
}

func (f kindRoutes) place(r *request, role access.Role, value func(name string) string) (place ruleedit.Place, err error) {
	place.App = value("app")
	if err := r.require(role, place.App); err != nil || f.wholeApp {
		return place, err
	}
	port, badPort := strconv.ParseInt(strings.TrimSpace(value("port")), 10, 64)
	place.Machine, err = parseAddress(value("ip"), port)
	if cmp.Or(badPort, err) != nil {
		return place, errors.New("ip and port must name a machine")
	}
	return place, nil
}

func (f kindRoutes) entity(e ruleedit.Entry) rule.Rule {
	place := rule.Place{App: e.App}
	if e.Machine.IsValid() {
		place.IP, place.Port = e.Machine.Addr().String(), e.Machine.Port()
	}
	return rule.ToDashboard(f.kind, e.Rule, e.ID, place)
}

func (f kindRoutes) list(r *request) ([]rule.Rule, error) {
	place, err := f.place(r, access.Viewer, r.Form.Get)
	if err != nil {
		return nil, err
	}
	entries, err := f.Rules.List(r.Context(), f.kind, place)
	entities := make([]rule.Rule, len(entries))
	for i, e := range entries {
		entities[i] = f.entity(e)
	}
	return entities, err
}

func (f kindRoutes) add(r *request, body rule.Rule) (rule.Rule, error) {
	place, err := f.place(r, access.Editor, func(name string) string { return text(body, name) })
	if err != nil {
		return nil, err
	}
	added, err := f.Rules.Add(r.Context(), f.kind, place, body)
	if err != nil {
		return nil, err
	}
	return f.entity(added), nil
}

// addLimit adds a system rule. The stock dashboard allows only one limit in each.
func (f kindRoutes) addLimit(r *request, body rule.Rule) (rule.Rule, error) {
	if read, err := rule.Read(f.kind, []rule.Rule{body}); err == nil && strings.Contains(rule.Subject(f.kind, read[0]), ",") {
		return nil, errors.New("give only one of highestSystemLoad, highestCpuUsage, avgRt, maxThread and qps")
	}
	return f.add(r, body)
}

func parseID(text string) (int64, error) {
	id, err := strconv.ParseInt(strings.TrimSpace(text), 10, 64)
	if text == "" {
		return 0, errors.New("id is missing")
	} else if err != nil {
		return 0, withStatus(http.StatusBadRequest, fmt.Errorf("id %.64q is not a number", text))
	}
	return id, nil
}

func (f kindRoutes) save(r *request, body rule.Rule) (rule.Rule, error) {
	id, err := parseID(cmp.Or(r.PathValue("id"), text(body, "id")))
	if err != nil {
		return nil, err
	}
	saved, err := f.Rules.Change(r.Context(), f.kind, id, f.wholeApp, func(e ruleedit.Entry) (rule.Rule, error) {
		if app := text(body, "app"); app != "" && app != e.App {
			return nil, fmt.Errorf("the rule is not one of app %.64q, and cannot move there", app)
		}
		return rule.Amend(f.kind, e.Rule, body), nil
	})
	if err != nil {
		return nil, err
	}
	return f.entity(saved), nil
}

// remove answers null for an id that names no rule.
func (f kindRoutes) remove(r *request) (*int64, error) {
	id, err := parseID(cmp.Or(r.PathValue("id"), r.Form.Get("id")))
	if err != nil {
		return nil, err
	}
	_, err = f.Rules.Change(r.Context(), f.kind, id, f.wholeApp, func(ruleedit.Entry) (rule.Rule, error) { return nil, nil })
	if errors.Is(err, ruleedit.ErrNoRule) {
		return nil, nil
	}
	return &id, err
}
