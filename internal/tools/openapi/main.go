// Command openapi prints the API's description, from which the web console's types are made.
package main

import (
	"log"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
)

func main() {
	handler := console.New(console.Config{Gate: access.Gate{Mode: access.Always}, Metrics: prometheus.NewRegistry()})
	answer := httptest.NewRecorder()
	handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "/api/v1/openapi.json", nil))
	if _, err := answer.Body.WriteTo(os.Stdout); err != nil || answer.Code != http.StatusOK {
		log.Fatalf("print the description: HTTP %d, %v", answer.Code, err)
	}
}
