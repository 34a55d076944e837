package preflight

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/util/suggest"
)

// httpMethod is the prefix that Sentinel's web adapters put before a path, if they are set to.
var httpMethod = regexp.MustCompile(`^(?i:GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS)[: ] *`)

// Nearest returns the known name that a name was probably meant to be, or "".
func Nearest(name string, known map[string]bool) string {
	choices, best, bestScore := slices.Sorted(maps.Keys(known)), "", -1
	for _, choice := range choices {
		score := routeScore(httpMethod.ReplaceAllString(name, ""), httpMethod.ReplaceAllString(choice, ""))
		if score >= 0 && strings.EqualFold(httpMethod.FindString(name), httpMethod.FindString(choice)) {
			score++
		}
		if score > bestScore {
			best, bestScore = choice, score
		}
	}
	if best != "" {
		return best
	}
	return suggest.Nearest(name, choices)
}

// routeScore is negative unless the path is a call of the route, such as /orders/7 of /orders/{id}. It is higher
// the more of the route is literal.
func routeScore(path, route string) (score int) {
	path, _, _ = strings.Cut(path, "?")
	have, want := strings.Split(strings.Trim(path, "/ "), "/"), strings.Split(strings.Trim(route, "/ "), "/")
	if len(have) != len(want) {
		return -1
	}
	for i, segment := range want {
		switch {
		case segment == have[i]:
			score += 2
		case !strings.HasPrefix(segment, "{") && !strings.HasPrefix(segment, ":"):
			return -1
		}
	}
	return score
}
