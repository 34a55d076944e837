package expr

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"golang.org/x/text/width"
)

// A bare word searches for a name, so a slip would be a valid search that finds nothing, and that reads as all clear.
// This file has the slips that are plain enough to be mended or refused.

// otherUnits are words that belong to the number before them, beside those in exponents. Most are then refused.
var otherUnits = []string{"%", "us", "µs", "m", "min", "minutes", "h", "k", "w", "/s", "qps", "percent", "万", "千", "次", "分钟"}

// takeUnit adds a unit that is written apart, as in "50 ms", to its number.
func (p *parser) takeUnit(value *token) {
	unit := strings.ToLower(width.Fold.String(p.peek().text))
	if p.peek().kind == word && (exponents[unit] != "" || slices.Contains(otherUnits, unit)) && !p.hasOperator(1) {
		value.text += p.next().text
	}
}

// chineseKeywords maps Chinese conjunctions to the keywords to write instead.
var chineseKeywords = map[string]string{"且": "and", "并且": "and", "而且": "and", "和": "and", "与": "and", "或": "or", "或者": "or", "非": "not"}

// slip returns the mistake in a bare word that has just been read, if it is hardly meant as a name.
func (p *parser) slip(bare token) error {
	if bare.kind != word {
		return nil
	}
	// One word may stand where the operator should, as in "block gt 0".
	for distance := range 2 {
		value := p.ahead(distance)
		if !bare.isMeasure() || value.kind != word || value.isKeyword() {
			break
		}
		if _, isNumber := number(strings.ToLower(bare.text), value.text); isNumber {
			return mistake(p.peek(), "%s is a measure, so an operator must follow, as in: %s > %.64s; to search for that text, put it in quotes",
				bare.text, bare.text, value.text)
		}
	}
	if meant := p.keywordMeant(strings.ToLower(bare.text)); meant != "" {
		return mistake(bare, "%q is no keyword; write %q, or put it in quotes to search for that text", bare.text, meant)
	}
	return nil
}

// keywordMeant returns the keyword that a word beside a comparison was meant to be, or "".
func (p *parser) keywordMeant(typed string) string {
	next := p.peek()
	beforeComparison := next.is("(") || next.isField() && p.hasOperator(1)
	if next.kind == end || next.is(")", "and", "or") || !p.afterComparison && !beforeComparison || len(typed) > len("并且") {
		return ""
	}
	for _, keyword := range []string{"and", "or", "not"} {
		swapped := slices.Equal(slices.Sorted(strings.SplitSeq(typed, "")), slices.Sorted(strings.SplitSeq(keyword, "")))
		// Real words are one letter from a keyword, such as "add". Only between two comparisons is that a slip.
		if swapped || p.afterComparison && beforeComparison && levenshtein.ComputeDistance(typed, keyword) == 1 {
			return keyword
		}
	}
	return chineseKeywords[typed]
}
