package sentinel

import "regexp"

// springProperties has the property of Spring Cloud Alibaba for each setting of Sentinel that has one.
var springProperties = map[string]string{
	"csp.sentinel.api.port":                "transport.port",
	"csp.sentinel.dashboard.server":        "transport.dashboard",
	"csp.sentinel.heartbeat.client.ip":     "transport.client-ip",
	"csp.sentinel.heartbeat.interval.ms":   "transport.heartbeat-interval-ms",
	"csp.sentinel.log.dir":                 "log.dir",
	"csp.sentinel.log.use.pid":             "log.switch-pid",
	"csp.sentinel.charset":                 "metric.charset",
	"csp.sentinel.metric.file.single.size": "metric.file-single-size",
	"csp.sentinel.metric.file.total.count": "metric.file-total-count",
	"csp.sentinel.flow.cold.factor":        "flow.cold-factor",
}

// setting matches a setting's name, and its value if that is one word.
var setting = regexp.MustCompile(`(csp\.sentinel(?:\.[a-z]+)+)(=\w+)?`)

// WithSpring returns the advice with the Spring property after each setting of Sentinel that has one.
func WithSpring(advice string) string {
	return setting.ReplaceAllStringFunc(advice, func(found string) string {
		parts := setting.FindStringSubmatch(found)
		if property, exists := springProperties[parts[1]]; exists {
			return found + " (Spring: spring.cloud.sentinel." + property + parts[2] + ")"
		}
		return found
	})
}

// LazyStart explains why a service that runs may neither answer nor announce itself, and gives the fix.
const LazyStart = "Sentinel starts only at a service's first request, so an idle service has no command port and sends no heartbeat. " +
	"With Spring, set spring.cloud.sentinel.eager=true. Otherwise call InitExecutor.doInit() as the service starts."
