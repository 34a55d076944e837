package console_test

import (
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"
	"github.com/getkin/kin-openapi/routers/legacy"
	"github.com/google/go-cmp/cmp"

	"github.com/muster-metrics/muster/console"
)

// A description is the served OpenAPI document, parsed by an independent library. Every request to a site and
// its response are validated against it.
type description struct {
	*openapi3.T
	router routers.Router
	// compiled saves compiling a schema again for each request.
	compiled openapi3.JSONSchema2020Cache
}

var descriptions = map[string]*description{} // by base path

func loadDescription(s *site, config console.Config) *description {
	if config.HeartbeatsOnly {
		return nil
	}
	if loaded, known := descriptions[config.BasePath]; known {
		return loaded
	}
	recorder := httptest.NewRecorder()
	s.handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "http://localhost"+config.BasePath+"/api/v1/openapi.json", nil))
	document, err := openapi3.NewLoader().LoadFromData(recorder.Body.Bytes())
	s.Must(err)
	document.Servers[0].URL = "http://localhost:8080" + document.Servers[0].URL
	router, err := legacy.NewRouter(document)
	s.Must(err)
	descriptions[config.BasePath] = &description{T: document, router: router}
	return descriptions[config.BasePath]
}

func (d *description) check(request *http.Request, r reply) {
	r.t.Helper()
	if d == nil || !strings.Contains(request.URL.Path, "/api/v1/") || strings.HasSuffix(request.URL.Path, "/openapi.json") {
		return
	}
	route, parameters, err := d.router.FindRoute(request)
	if err != nil && r.Code != http.StatusOK {
		return
	}
	request.Body, _ = request.GetBody()
	cached := []openapi3.SchemaValidationOption{openapi3.WithJSONSchema2020Cache(&d.compiled)}
	input := &openapi3filter.RequestValidationInput{Request: request, PathParams: parameters, Route: route,
		Options: &openapi3filter.Options{AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SchemaValidationOptions: cached}}
	if err == nil && r.Code == http.StatusOK {
		err = openapi3filter.ValidateRequest(context.Background(), input)
	}
	if err == nil {
		err = openapi3filter.ValidateResponse(context.Background(), &openapi3filter.ResponseValidationInput{
			RequestValidationInput: input, Status: r.Code, Header: r.Header(), Body: io.NopCloser(strings.NewReader(r.Body.String())),
			Options: &openapi3filter.Options{IncludeResponseStatus: true, SchemaValidationOptions: cached},
		})
	}
	if err != nil {
		r.t.Errorf("%s is not as described: %.2000v", r.request, err)
	}
}

func TestEveryDescribedRouteAnswersAsDescribed(t *testing.T) {
	withSite(t, console.Config{BasePath: "/sentinel"}, func(s *site) {
		s.shop()
		s.startWorker()
		s.service(1, "")
		s.sendJSON(http.MethodPost, "/sentinel/api/v1/rules/adopt?app=shop", "{}").has(200, `"version":1`)
		fill := strings.NewReplacer("{job}", "fetch", "{worker}", "w", "{name}", "n")
		routes := 0
		for path, item := range s.description.Paths.Map() {
			for method, operation := range item.Operations() {
				target := "/sentinel/api/v1" + fill.Replace(path) + "?"
				if operation.Parameters.GetByInAndName("query", "app") != nil {
					target += "app=shop&"
				}
				if operation.Parameters.GetByInAndName("query", "version") != nil {
					target += "version=1&"
				}
				if strings.HasPrefix(path, "/rules") && operation.Parameters.GetByInAndName("query", "kind") != nil {
					target += "kind=flow&"
				}
				// A route that needs more has a test of its own, whose exchanges are checked too.
				if operation.RequestBody == nil && !strings.Contains(path, "{name}") && !slices.Contains([]string{"/tree", "/rules/resource", "/rules/suggestion", "/rules/plan"}, path) {
					s.send(method, target, "").has(200, "{")
				}
				s.sendJSON(method, target+"colour=red", "{}").has(400, "colour: unknown query parameter")
				if operation.Responses.Status(200).Value.Content["text/csv"] != nil {
					if r := s.get(target, "Accept: text/csv"); !regexp.MustCompile(`^\w+(,\w+)+\n`).Match(r.Body.Bytes()) {
						s.t.Errorf("%s: got %s", r.request, r.Body)
					}
				}
				routes++
			}
		}
		if routes < 17 {
			s.t.Errorf("only %d routes are described", routes)
		}
	})
}

func TestEveryRefusalIsAProblem(t *testing.T) {
	withSite(t, console.Config{}, func(s *site) {
		for status, r := range map[int]reply{
			404: s.get("/api/v1/nothing"), 405: s.send("DELETE", "/api/v1/apps", ""), 400: s.get("/api/v1/apps?limit=0", "Accept: text/csv"),
		} {
			r.has(status, `"detail":"`)
			if r.Header().Get("Content-Type") != "application/problem+json" {
				s.t.Errorf("%s: got %v", r.request, r.Header())
			}
		}
	})
}

var update = flag.Bool("update", false, "rewrite testdata/openapi.json")

// Clients are generated from the description, so even a schema's name is part of the API.
func TestTheDescriptionChangesOnlyOnPurpose(t *testing.T) {
	const golden = "testdata/openapi.json"
	withSite(t, console.Config{}, func(s *site) {
		var got bytes.Buffer
		s.Must(json.Indent(&got, s.get("/api/v1/openapi.json").Body.Bytes(), "", " "))
		if *update {
			s.Must(os.WriteFile(golden, got.Bytes(), 0o644))
		}
		want, err := os.ReadFile(golden)
		s.Must(err)
		if diff := cmp.Diff(string(want), got.String()); diff != "" {
			s.t.Errorf("the description has changed. If that is meant, run this test with -update:\n%s", diff)
		}
	})
}
