package console

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/internal/access"
)

// Policies returns the policy of every route, by pattern.
func Policies(config Config) map[string]access.Policy {
	config.Metrics = prometheus.NewRegistry()
	c := newConsole(config)
	c.handler()
	return c.policies
}
