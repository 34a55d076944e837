package doctor

import (
	"fmt"
	"iter"
	"regexp"
	"slices"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/transport"
)

const (
	// NoisyResources is how many busy resources make an app noisy.
	NoisyResources = 1000
	// nearPercent is the share of one of Sentinel's limits at which it is near.
	nearPercent = 80
)

const fixNames = "Keep ids and parameters out of the names: GET:/order/{id}, not GET:/order/17. Sentinel's web adapters take a UrlCleaner for that."

// idPattern matches a UUID, a hash or a number.
var idPattern = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\b[0-9a-f]{16,}\b|\d+`)

// commonPattern returns a phrase that names the most common pattern among names that differ only in an id, or "" if no
// pattern is common.
func commonPattern(names iter.Seq[string]) string {
	counts, commonest, all := map[string]int{}, "", 0
	for name := range names {
		shape := idPattern.ReplaceAllString(name, "*")
		counts[shape]++
		if counts[shape] > counts[commonest] {
			commonest = shape
		}
		all++
	}
	if counts[commonest] < max(2, all/4) {
		return ""
	}
	return fmt.Sprintf("; many look like %.100q", commonest)
}

func (r *Report) addNoisyApp(app, howMany string, names iter.Seq[string]) {
	r.addForMachine(transport.Machine{App: app}, Warning, "noisy", howMany+commonPattern(names), fixNames+" Each name costs memory, log space and storage.")
}

func (r *Report) checkCensus(machine transport.Machine, census sentinel.Census) {
	const fix = " Then restart the service, since Sentinel forgets no name and the limit cannot be raised."
	check := func(kind string, count, limit int, detail, fix string) {
		switch {
		case count >= limit:
			r.addForMachine(machine, Error, kind+"_limit", fmt.Sprintf("it has reached Sentinel's limit of %d %ss, so calls in new ones are neither protected nor logged%s", limit, kind, detail), fix)
		case 100*count >= nearPercent*limit:
			r.addForMachine(machine, Warning, kind+"_limit", fmt.Sprintf("it has %d %ss, and Sentinel protects and logs only %d%s", count, kind, limit, detail), fix)
		}
	}
	if census.Limited {
		check("resource", len(census.Resources), sentinel.MaxResources, commonPattern(slices.Values(census.Resources)), fixNames+fix)
		check("context", census.Contexts, sentinel.MaxContexts, "",
			"Give ContextUtil.enter a few fixed names. With Spring's web adapter, keep web-context-unify true."+fix)
	}
}
