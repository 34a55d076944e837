// Package suggest finds the word that a mistyped one was meant to be.
package suggest

import (
	"fmt"
	"strings"

	"github.com/agnivade/levenshtein"
)

// longest bounds the work: no one types a longer word by hand.
const longest = 200

// Instead returns `; did you mean "word"?` for the nearest choice, or "" if none is near.
func Instead(typed string, choices []string) string {
	if best := Nearest(typed, choices); best != "" {
		return fmt.Sprintf("; did you mean %q?", best)
	}
	return ""
}

// Nearest returns the nearest choice, or "" if none is near.
func Nearest(typed string, choices []string) string {
	best, limit := "", 2+len([]rune(typed))/4
	for _, choice := range choices {
		if len(typed) > longest || len(choice) > longest {
			continue
		}
		if distance := levenshtein.ComputeDistance(strings.ToLower(typed), strings.ToLower(choice)); distance < limit {
			best, limit = choice, distance
		}
	}
	return best
}
