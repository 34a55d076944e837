package fakeapollo

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"
)

type object = map[string]any

// A failure is a reply other than 200.
type failure struct {
	Status  int    `json:"status"`
	Message string `json:"message"`
}

var (
	noNamespace = failure{http.StatusNotFound, "namespace not found"}
	noUser      = failure{http.StatusBadRequest, "user not exists"}
)

// A call is one request about a namespace, which is nil if it does not exist.
type call struct {
	*http.Request
	*namespace
	server *Server
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	status, intercept := 0, func(*http.Request) int { return 0 }
	s.locked(func() {
		if s.requests++; s.down {
			status = http.StatusServiceUnavailable
		} else if s.intercept != nil {
			intercept = s.intercept
		}
	})
	if status += intercept(r); status == 0 && r.Header.Get("Authorization") != Token {
		status = http.StatusUnauthorized
	}
	if status != 0 {
		// It repeats the token, as a careless proxy might, so that tests see whether an error shows it.
		reply(w, failure{status, http.StatusText(status) + " for " + r.Header.Get("Authorization")})
		return
	}
	s.routes.ServeHTTP(w, r)
}

// reply sends nil as Spring does: with an empty body.
func reply(w http.ResponseWriter, body any) {
	if f, failed := body.(failure); failed {
		w.WriteHeader(f.Status)
	}
	if body != nil {
		_ = json.NewEncoder(w).Encode(body) // the caller may have left
	}
}

func (s *Server) newRoutes() http.Handler {
	const (
		namespaces = "/envs/{env}/apps/{app}/clusters/{cluster}/namespaces"
		one        = namespaces + "/{namespace}"
	)
	mux := http.NewServeMux()
	for pattern, handler := range map[string]func(call) any{
		"GET /apps/authorized":                        call.apps,
		"GET /apps/{app}/envclusters":                 call.clusters,
		"GET " + namespaces:                           call.list,
		"GET " + one:                                  call.show,
		"GET " + one + "/releases/latest":             call.latest,
		"POST " + one + "/releases":                   call.publish,
		"GET " + one + "/items":                       call.page,
		"PUT " + one + "/items/{key}":                 call.setItem,
		"DELETE " + one + "/items/{key}":              call.deleteItem,
		"GET " + one + "/branches":                    call.showBranch,
		"POST " + one + "/branches":                   call.createBranch,
		"DELETE " + one + "/branches/{branch}":        call.deleteBranch,
		"GET " + one + "/branches/{branch}/rules":     call.showRules,
		"PUT " + one + "/branches/{branch}/rules":     call.setRules,
		"POST " + one + "/branches/{branch}/releases": call.publish,
	} {
		mux.HandleFunc(strings.Replace(pattern, " ", " /openapi/v1", 1), func(w http.ResponseWriter, r *http.Request) {
			var name string
			var body any = noNamespace
			s.locked(func() {
				c := call{Request: r, server: s}
				// Apollo says that a namespace which does not exist has no release, and no branch.
				if name, c.namespace = s.find(r); c.namespace != nil || r.PathValue("namespace") == "" {
					body = handler(c)
				} else if r.Method == http.MethodGet && (strings.HasSuffix(pattern, "/latest") || strings.HasSuffix(pattern, "/branches")) {
					body = nil
				}
			})
			if _, failed := body.(failure); !failed && r.Method != http.MethodGet && r.PathValue("key") == "" {
				s.tell(name)
			}
			reply(w, body)
		})
	}
	return mux
}

// find returns the namespace or the branch that a request is about, and the name of the main one.
func (s *Server) find(r *http.Request) (string, *namespace) {
	app, cluster := r.PathValue("env")+"/"+r.PathValue("app")+"/", r.PathValue("cluster")
	if branch := r.PathValue("branch"); branch != "" {
		cluster = branch
	}
	if name := app + cluster + "/" + r.PathValue("namespace"); s.namespaces[name] != nil {
		return name, s.namespaces[name]
	}
	for name, n := range s.namespaces {
		if n.branch != nil && n.branch.name == cluster && strings.HasPrefix(name, app) {
			return name, n.branch
		}
	}
	return "", nil
}

// parts returns the distinct values of one part of the namespaces' names, among those that start with the prefix.
func (c call) parts(prefix string, index int) (values []string) {
	for name := range c.server.namespaces {
		if strings.HasPrefix(name, prefix) {
			values = append(values, strings.Split(name, "/")[index])
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func objects(field string, values []string) []object {
	all := []object{}
	for _, value := range values {
		all = append(all, object{field: value})
	}
	return all
}

func (c call) apps() any { return objects("appId", c.parts("", 1)) }

func (c call) clusters() any {
	envs := objects("env", c.parts("", 0))
	for _, env := range envs {
		env["clusters"] = c.parts(env["env"].(string)+"/"+c.PathValue("app")+"/", 2)
	}
	return envs
}

func (c call) list() any {
	return objects("namespaceName", c.parts(c.PathValue("env")+"/"+c.PathValue("app")+"/"+c.PathValue("cluster")+"/", 3))
}

func (c call) show() any { return object{"namespaceName": c.PathValue("namespace")} }

func (c call) latest() any {
	if c.released == nil {
		return nil
	}
	return object{"configurations": maps.Clone(c.released)}
}

func (c call) decode(into any) bool { return json.NewDecoder(c.Body).Decode(into) == nil }

func length(text string) int { return len(utf16.Encode([]rune(text))) }

func (c call) publish() any {
	var body struct{ ReleaseTitle, ReleasedBy string }
	switch {
	case !c.decode(&body) || body.ReleaseTitle == "" || length(body.ReleaseTitle) > 64:
		return failure{http.StatusBadRequest, "bad releaseTitle"}
	case body.ReleasedBy != Operator:
		return noUser
	}
	c.release()
	c.server.releases++
	return c.latest()
}

func (c call) page() any {
	number, _ := strconv.Atoi(c.FormValue("page"))
	size, _ := strconv.Atoi(c.FormValue("size"))
	all := []item{{Comment: "# a line of comment has no key"}}
	for _, key := range slices.Sorted(maps.Keys(c.items)) {
		all = append(all, c.items[key])
	}
	return object{"page": number, "size": size, "total": len(all), "content": all[min(number*size, len(all)):min((number+1)*size, len(all))]}
}

func (c call) setItem() any {
	var i item
	switch _, exists := c.items[c.PathValue("key")]; {
	case !c.decode(&i) || i.Key != c.PathValue("key"):
		return failure{http.StatusBadRequest, "Key in path and payload is not consistent"}
	case i.ModifiedBy != Operator || !exists && i.CreatedBy != Operator:
		return noUser
	case length(i.Comment) > 256 || length(i.Value) > 20_000:
		return failure{http.StatusBadRequest, "value or comment too long"}
	case !exists && c.FormValue("createIfNotExists") != "true":
		return failure{http.StatusNotFound, "item not found"}
	}
	c.items[i.Key] = i
	return nil
}

// operated runs a change that names its user in the query.
func (c call) operated(change func()) any {
	if c.URL.Query().Get("operator") != Operator {
		return noUser
	}
	change()
	return nil
}

func (c call) deleteItem() any {
	if _, exists := c.items[c.PathValue("key")]; !exists {
		return failure{http.StatusNotFound, "item not found"}
	}
	return c.operated(func() { delete(c.items, c.PathValue("key")) })
}

func (n *namespace) openBranch(user string) {
	n.branch = &namespace{items: map[string]item{}, parent: n, name: "20260101000000-" + rand.Text()[:16], createdBy: user}
}

func (c call) showBranch() any {
	if c.branch == nil {
		return nil
	}
	return object{"clusterName": c.branch.name, "namespaceName": c.PathValue("namespace"), "dataChangeCreatedBy": c.branch.createdBy}
}

func (c call) createBranch() any {
	if c.branch != nil {
		return failure{http.StatusBadRequest, "namespace already has branch"}
	}
	if failed := c.operated(func() { c.openBranch(Operator) }); failed != nil {
		return failed
	}
	return c.showBranch()
}

func (c call) deleteBranch() any { return c.operated(func() { c.parent.branch = nil }) }

func (c call) showRules() any {
	if c.rules == nil {
		return nil
	}
	return object{"ruleItems": c.rules}
}

func (c call) setRules() any {
	var body struct{ RuleItems []rule }
	if !c.decode(&body) || body.RuleItems == nil {
		return failure{http.StatusBadRequest, "bad ruleItems"}
	}
	return c.operated(func() { c.rules = body.RuleItems })
}
