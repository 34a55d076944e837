package rule

import (
	"strings"
)

// systemFields are limits on all inbound calls. A negative one is not set.
type systemFields struct {
	HighestSystemLoad float64 `json:"highestSystemLoad"`
	HighestCPUUsage   float64 `json:"highestCpuUsage"`
	QPS               float64 `json:"qps"`
	AvgRT             int64   `json:"avgRt"`
	MaxThread         int64   `json:"maxThread"`
	// A client reports these of every rule, and never reads them.
	Resource string `json:"resource,omitempty"`
	Regex    bool   `json:"regex"`
	LimitApp string `json:"limitApp,omitempty"`
}

var noLimits = systemFields{HighestSystemLoad: -1, HighestCPUUsage: -1, QPS: -1, AvgRT: -1, MaxThread: -1}

type limit struct {
	name  string
	value float64
}

func (s *systemFields) limits() (set []limit) {
	for _, l := range [...]limit{
		{"highestSystemLoad", s.HighestSystemLoad}, {"highestCpuUsage", s.HighestCPUUsage}, {"qps", s.QPS},
		{"avgRt", float64(s.AvgRT)}, {"maxThread", float64(s.MaxThread)},
	} {
		if l.value >= 0 {
			set = append(set, l)
		}
	}
	return set
}

func (s *systemFields) subject() string {
	var names []string
	for _, l := range s.limits() {
		names = append(names, l.name)
	}
	return strings.Join(names, ", ")
}

func (s *systemFields) identity() string { return s.subject() }
func (s *systemFields) canonicalize()    { s.Resource, s.Regex, s.LimitApp = "", false, "" }

// check leaves a rule without any valid limit to the table, which says that it spoils the others.
func (s *systemFields) check() *Mistake {
	return require(s.HighestCPUUsage <= 1 || len(s.limits()) == 1, "highestCpuUsage", "it must be from 0 to 1")
}

// systemEffects returns the lowest value of each limit, which is all that a client keeps.
func systemEffects(rules []Rule) (effects []effect) {
	lowest := map[string]limit{}
	from := map[string]Rule{}
	for _, r := range rules {
		for _, l := range view(System, r).(*systemFields).limits() {
			if other, has := lowest[l.name]; !has || l.value < other.value {
				lowest[l.name], from[l.name] = l, r
			}
		}
	}
	for name, l := range lowest {
		effects = append(effects, effect{key: name + string(marshal(l.value)), rule: from[name]})
	}
	return effects
}
