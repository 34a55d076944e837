package console

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"net/url"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/muster-metrics/muster/internal/access"
)

// The policies that most routes have.
var (
	appViewer   = access.Viewer.OnApp()
	appEditor   = access.Editor.OnApp()
	appAdmin    = access.Admin.OnApp()
	fleetViewer = access.Viewer.OnAll()
	fleetAdmin  = access.Admin.OnAll()
)

// A router registers routes, each with its access policy.
type router struct {
	gate access.Gate
	mux  *http.ServeMux
	// policies has the policy of every route, by pattern.
	policies map[string]access.Policy
}

func (c console) newRouter() router { return router{c.Gate, http.NewServeMux(), c.policies} }

// admit returns the context of a request that the policy lets through.
func (rt router) admit(r *http.Request, policy access.Policy, app string) (context.Context, error) {
	if policy == access.Public {
		return r.Context(), nil
	}
	caller, err := rt.gate.Caller(r)
	if err != nil {
		return nil, err
	}
	ctx := access.WithCaller(r.Context(), caller)
	return ctx, policy.Admit(ctx, app)
}

// add registers a route. It checks only that the caller has the role on some app: the handler must check the
// app that the request is about.
func (rt router) add(pattern string, policy access.Policy, handler http.Handler, refuse func(http.ResponseWriter, error)) {
	rt.policies[pattern] = policy
	rt.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if ctx, err := rt.admit(r, policy, ""); err != nil {
			refuse(w, err)
		} else {
			handler.ServeHTTP(w, r.WithContext(ctx))
		}
	})
}

func (rt router) handle(pattern string, policy access.Policy, handler http.Handler) {
	rt.add(pattern, policy, handler, refuseWithProblem)
}

func refuseWithProblem(w http.ResponseWriter, err error) {
	maps.Copy(w.Header(), access.Headers(err))
	writeProblem(w, asProblem(err))
}

type requestKey struct{}

// requestOf returns the request that an operation of the API serves.
func requestOf(ctx context.Context) *http.Request { return ctx.Value(requestKey{}).(*http.Request) }

// guard makes an operation check its policy, on the app in its query, before it reads its input.
func (rt router) guard(op *huma.Operation, policy access.Policy) {
	rt.policies[op.Method+" "+apiPrefix+op.Path] = policy
	op.Security = []map[string][]string{}
	if policy != access.Public {
		op.Security = []map[string][]string{{"token": {}}, {"cookie": {}}, {"password": {}}}
		op.Extensions = map[string]any{"x-role": policy.Role, "x-role-on": policy.Reach}
	}
	op.Middlewares = append(op.Middlewares, func(call huma.Context, next func(huma.Context)) {
		r, w := humago.Unwrap(call)
		query, _ := url.ParseQuery(r.URL.RawQuery) // console.api has already refused a malformed query
		ctx, err := rt.admit(r, policy, query.Get("app"))
		// The app that is checked must be the one that is served.
		if err == nil && (len(query["app"]) > 1 || call.Query("app") != query.Get("app")) {
			err = problem{http.StatusBadRequest, errors.New("give app once, with a value")}
		}
		if err != nil {
			refuseWithProblem(w, err)
			return
		}
		next(huma.WithContext(call, context.WithValue(ctx, requestKey{}, r)))
	})
}

var securitySchemes = map[string]*huma.SecurityScheme{
	"token":    {Type: "http", Scheme: "bearer"},
	"cookie":   {Type: "apiKey", In: "cookie", Name: access.CookieName},
	"password": {Type: "http", Scheme: "basic"},
}
