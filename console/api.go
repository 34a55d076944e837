package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/api"
)

const (
	apiPrefix = "/api/v1"
	// apiTimeout bounds the wait for a coordinator or store that is out of reach.
	apiTimeout = 10 * time.Second
	// queryTimeout bounds a query of stored metrics.
	queryTimeout = time.Minute
	csvType      = "text/csv; charset=utf-8"
)

// routes is where the API's operations are registered.
type routes struct {
	huma.API
	router
}

// api returns the handler of everything under apiPrefix. Each route's description
// is made from the types of its function, so the two cannot drift apart.
func (c console) api() http.Handler {
	v1 := routes{router: c.newRouter()}
	mux := v1.mux
	v1.API = humago.NewWithPrefix(mux, apiPrefix, huma.Config{
		OpenAPI: &huma.OpenAPI{
			Info:       &huma.Info{Title: "Muster", Version: c.Version, Description: "Sentinel's metrics for a whole fleet."},
			Servers:    []*huma.Server{{URL: c.BasePath + apiPrefix}},
			Components: &huma.Components{Schemas: huma.NewMapRegistry("#/components/schemas/", schemaName), SecuritySchemes: securitySchemes},
		},
		Formats:                      map[string]huma.Format{"application/json": huma.DefaultJSONFormat, "json": huma.DefaultJSONFormat, "text/csv": {Marshal: marshalCSV}},
		RejectUnknownQueryParameters: true,
		Transformers:                 []huma.Transformer{rewordProblem},
	})
	getTable(v1, "/apps", "listApps", "Apps, with their sums and coverage", c.apps)
	getTable(v1, "/machines", "listMachines", "One resource, or all, across an app's machines", c.machines)
	getTable(v1, "/resources", "listResources", "Search resources, and rank them by any measure", c.resources)
	getTable(v1, "/series", "getSeries", "Resources over time, by app or by machine", c.series)
	getTable(v1, "/compare", "compareResources", "Resources against an earlier period", c.compare)
	getTable(v1, "/gaps", "listGaps", "Ranges that will stay incomplete, and why", c.gaps)
	getTable(v1, "/presence", "listPresence", "Machines' arrivals and departures", c.presence)
	get(v1, appViewer, "/targets", "listTargets", "Announced machines, their lag, and what is wrong", c.targets)
	get(v1, appViewer, "/targets/apps", "countTargets", "How many machines each app has, and how many are in trouble", c.targetApps)
	get(v1, appViewer, "/departures", "listDepartures", "Machines that left in the last 24 hours, and have not come back", c.departures)
	get(v1, appViewer, "/connection", "getConnection", "What a service needs to announce itself here", c.connection)
	get(v1, fleetViewer, "/inventory", "listInventory", "Names and their ids", c.inventory)
	get(v1, fleetViewer, "/nodes", "listNodes", "The cluster's nodes, their roles, and what they lead", c.nodes)
	getTable(v1, "/audit", "listAudit", "Who changed what, when and why", c.auditLog)
	c.registerLive(v1)
	c.registerJobs(v1)
	c.registerRules(v1)
	c.registerPlans(v1)
	c.registerAlerts(v1)
	c.registerCommands(v1)
	c.registerImport(v1)
	c.registerSession(v1)
	c.registerAccounts(v1)
	registerMessages(v1)
	v1.handle("GET "+apiPrefix+"/openapi.json", access.Public, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		writeJSON(w, "application/json", http.StatusOK, v1.OpenAPI())
	}))

	changes := refuseCrossSite(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, pattern := mux.Handler(r)
		// URL.Query would silently drop a malformed parameter, and so change the meaning of the request.
		switch _, err := url.ParseQuery(r.URL.RawQuery); {
		case err != nil:
			writeProblem(w, problem{http.StatusBadRequest, fmt.Errorf("cannot read the parameters: %w", err)})
		case pattern == "":
			mux.ServeHTTP(noRoute{w, c.BasePath}, r)
		case r.Method == http.MethodGet || r.Method == http.MethodHead:
			mux.ServeHTTP(problemWriter{withBOM(w, r)}, r)
		default:
			changes.ServeHTTP(problemWriter{w}, r)
		}
	})
}

// A schema is named after its Go type, with a prefix where the type's name relies on its package.
var (
	schemaPrefixes = map[string]string{
		"rule": "Rule", "rulebook": "Rule", "publish": "Rule", "preflight": "Rule", "centre": "Rule", "audit": "Audit", "tokenserver": "Token",
		"alertbook": "Alert", "incident": "Incident", "receiver": "Receiver", "notifier": "Receiver", "plan": "Plan", "review": "Review",
	}
	schemaRenames = map[string]string{"InventoryPage": "Page", "InventoryRecord": "Record", "Trial": "RuleJudging"}
)

func schemaName(t reflect.Type, hint string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, prefix := huma.DefaultSchemaNamer(t, hint), schemaPrefixes[path.Base(t.PkgPath())]
	return cmp.Or(schemaRenames[name], prefix+strings.TrimPrefix(name, prefix))
}

func operation(method, path, id, summary string) huma.Operation {
	return huma.Operation{Method: method, Path: path, OperationID: id, Summary: summary}
}

// serve registers a function's result as JSON, and its error as a problem.
func serve[In, Out any](v1 routes, policy access.Policy, op huma.Operation, timeout time.Duration, compute func(context.Context, *In) (*Out, error)) {
	schema := v1.OpenAPI().Components.Schemas.Schema(reflect.TypeFor[api.ProblemDetails](), true, "")
	op.Responses = map[string]*huma.Response{"default": {Description: "A problem", Content: map[string]*huma.MediaType{problemType: {Schema: schema}}}}
	v1.guard(&op, policy)
	budgetBody(&op, policy)
	huma.Register(v1.API, op, func(ctx context.Context, in *In) (*Out, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		out, err := compute(ctx, in)
		if err != nil {
			return nil, asProblem(err)
		}
		return out, nil
	})
}

// jsonResponse is a response that is always JSON.
type jsonResponse[T any] struct {
	ContentType string `header:"Content-Type" hidden:"true"`
	Body        T
}

func handle[In, Out any](v1 routes, policy access.Policy, op huma.Operation, compute func(context.Context, *In) (Out, error)) {
	handleWithin(v1, policy, op, apiTimeout, compute)
}

func handleWithin[In, Out any](v1 routes, policy access.Policy, op huma.Operation, timeout time.Duration, compute func(context.Context, *In) (Out, error)) {
	serve(v1, policy, op, timeout, func(ctx context.Context, in *In) (*jsonResponse[Out], error) {
		body, err := compute(ctx, in)
		return &jsonResponse[Out]{"application/json", body}, err
	})
}

func get[In, Out any](v1 routes, policy access.Policy, path, id, summary string, compute func(context.Context, *In) (Out, error)) {
	handle(v1, policy, operation(http.MethodGet, path, id, summary), compute)
}

// tableResponse is a response in JSON or CSV. CSV has no place for the coverage and the cursor, so they are
// also sent as headers.
type tableResponse[T any] struct {
	ContentType string `header:"Content-Type" hidden:"true"`
	Coverage    string `header:"Muster-Coverage" doc:"The state and the summary, as in \"incomplete; 198 of 200 machines\""`
	Next        string `header:"Muster-Next" doc:"The cursor of the next page"`
	Body        T
}

// getTable registers a query of stored data that can also be answered as CSV.
func getTable[In interface{ WantsCSV() bool }, Out api.Table](v1 routes, path, id, summary string, compute func(context.Context, *In) (Out, error)) {
	serve(v1, appViewer, operation(http.MethodGet, path, id, summary), queryTimeout, func(ctx context.Context, in *In) (*tableResponse[Out], error) {
		body, err := compute(ctx, in)
		out := &tableResponse[Out]{ContentType: "application/json", Body: body}
		if (*in).WantsCSV() {
			out.ContentType = csvType
		}
		if period, has := any(body).(interface{ Covered() api.Coverage }); has {
			out.Coverage = fmt.Sprintf("%s; %s", period.Covered().State, period.Covered().Summary)
		}
		if page, has := any(body).(interface{ Paged() api.Paging }); has {
			out.Next = page.Paged().Next
		}
		return out, err
	})
	v1.OpenAPI().Paths[path].Get.Responses["200"].Content["text/csv"] = &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString}}
}

// marshalCSV writes a problem as JSON, whatever was asked for.
func marshalCSV(w io.Writer, value any) error {
	if table, is := value.(api.Table); is {
		return api.WriteCSV(w, table.Records())
	}
	return json.NewEncoder(w).Encode(value)
}

// keepSemicolons makes a ";" in a query part of its value, as in the stock dashboard.
func keepSemicolons(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.RawQuery, ";") {
			r = r.Clone(r.Context())
			r.URL.RawQuery = strings.ReplaceAll(r.URL.RawQuery, ";", "%3B")
		}
		next.ServeHTTP(w, r)
	})
}
