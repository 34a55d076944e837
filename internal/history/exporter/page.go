package exporter

import (
	"slices"
	"strings"

	dto "github.com/prometheus/client_model/go"

	"github.com/muster-metrics/muster/store"
)

// maxLabelBytes bounds a resource's name in a label, apart from its digest.
const maxLabelBytes = 256

// A page collects metric families. It builds them directly, since a registry
// would hash, check and sort a hundred thousand series in each scrape.
type page []*dto.MetricFamily

type family struct{ *dto.MetricFamily }

type labels []*dto.LabelPair

func (p *page) family(kind dto.MetricType, name, help string) family {
	f := &dto.MetricFamily{Name: new("muster_" + name), Help: &help, Type: &kind}
	*p = append(*p, f)
	return family{f}
}

func (p *page) gauge(name, help string) family { return p.family(dto.MetricType_GAUGE, name, help) }

// filled returns the families that have a series: no format allows any other.
func (p *page) filled() []*dto.MetricFamily {
	return slices.DeleteFunc(*p, func(f *dto.MetricFamily) bool { return len(f.Metric) == 0 })
}

// withoutApps removes the series of hidden apps. It relies on the app being the first label.
func withoutApps(p page, hidden func(app string) bool) []*dto.MetricFamily {
	for _, f := range p {
		f.Metric = slices.DeleteFunc(f.Metric, func(m *dto.Metric) bool { return len(m.Label) > 0 && hidden(m.Label[0].GetValue()) })
	}
	return p.filled()
}

func (f family) add(l labels, value float64) {
	m := &dto.Metric{Label: l}
	if f.GetType() == dto.MetricType_COUNTER {
		m.Counter = &dto.Counter{Value: &value}
	} else {
		m.Gauge = &dto.Gauge{Value: &value}
	}
	f.Metric = append(f.Metric, m)
}

func ofApp(app string) labels { return labels{}.with("app", app) }

// with returns the labels and one more. The value must be valid UTF-8, as every stored name is.
func (l labels) with(name, value string) labels {
	return append(slices.Clip(l), &dto.LabelPair{Name: &name, Value: &value})
}

// shorten cuts a long name and appends a digest of the whole. The result is longer than any name that is not
// cut, so names stay distinct.
func shorten(name string) string {
	if len(name) <= maxLabelBytes {
		return name
	}
	return strings.ToValidUTF8(name[:maxLabelBytes], "") + "…" + store.Key(name)
}
