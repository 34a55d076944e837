package rule

// A Rate is the most calls a second that a rule lets through.
type Rate struct {
	PerSecond float64
	// Shared says that a token server counts it for all machines together. Otherwise it is for each machine.
	Shared bool
}

// Rates returns the lowest rate for each resource, by its name in the metric log. It leaves out the rules that do
// not limit all of one resource's calls a second, such as those for one caller or by a pattern.
func Rates(kind Kind, rules []Rule) map[string]Rate {
	rates := map[string]Rate{}
	for _, r := range rules {
		viewed := view(kind, r)
		rate, limits := rateOf(viewed)
		name := Logged(viewed.subject())
		if lowest, known := rates[name]; limits && (!known || rate.PerSecond < lowest.PerSecond) {
			rates[name] = rate
		}
	}
	return rates
}

// Target returns a rule's Subject, and whether that is a regular expression for resources.
func Target(kind Kind, r Rule) (subject string, isPattern bool) {
	viewed := view(kind, r)
	p, has := viewed.(protecting)
	return viewed.subject(), has && p.protects().Regex
}

func rateOf(viewed typedFields) (_ Rate, limits bool) {
	const forAllTogether = 1
	switch f := viewed.(type) {
	case *FlowFields:
		if f.Grade == GradeQPS && f.Count != nil && f.LimitApp == anyCaller && f.Strategy == 0 && !f.Regex {
			return Rate{*f.Count, f.ClusterMode && f.ClusterConfig != nil && f.ClusterConfig.ThresholdType == forAllTogether}, true
		}
	case *gatewayFields:
		if f.Grade == GradeQPS && f.Count != nil && f.ParamItem == nil && f.IntervalSec > 0 {
			return Rate{PerSecond: *f.Count / float64(f.IntervalSec)}, true
		}
	}
	return Rate{}, false
}
