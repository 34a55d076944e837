package fetcher

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	requests, gaps *prometheus.CounterVec
	lines, blocks  prometheus.Counter
	writeSeconds   prometheus.Histogram
}

func newMetrics(registerer prometheus.Registerer, diagnoses func(app string) []Diagnosis) metrics {
	factory := promauto.With(registerer)
	counter := func(name, help string) prometheus.CounterOpts {
		return prometheus.CounterOpts{Name: "muster_fetch_" + name, Help: help}
	}
	gauge := func(name, help string, fold func(sum float64, d Diagnosis) float64) {
		factory.NewGaugeFunc(prometheus.GaugeOpts{Name: "muster_fetch_" + name, Help: help}, func() (sum float64) {
			for _, d := range diagnoses("") {
				sum = fold(sum, d)
			}
			return sum
		})
	}
	gauge("machines", "Machines that this worker pulls.", func(sum float64, _ Diagnosis) float64 { return sum + 1 })
	gauge("failing_machines", "Machines whose last pull failed.", func(sum float64, d Diagnosis) float64 {
		if d.Error != nil {
			sum++
		}
		return sum
	})
	gauge("max_lag_seconds", "Age of the stored data of the machine that is furthest behind.", func(worst float64, d Diagnosis) float64 {
		return max(worst, d.Lag(time.Now()).Seconds())
	})
	return metrics{
		requests: factory.NewCounterVec(counter("requests_total", "Requests to command ports, by result."), []string{"result"}),
		gaps:     factory.NewCounterVec(counter("gaps_total", "Ranges recorded as incomplete, by cause."), []string{"cause"}),
		lines:    factory.NewCounter(counter("lines_total", "Log lines in the blocks written, corrections included.")),
		blocks:   factory.NewCounter(counter("blocks_total", "Blocks written, corrections included.")),
		writeSeconds: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "muster_fetch_write_duration_seconds", Help: "Time that the store took for one batch of blocks.",
		}),
	}
}
