package rule

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
)

var (
	// literals are the quoted texts, escapes and classes, in which a brace is no repetition.
	literals  = regexp.MustCompile(`(?s)\\Q.*?(\\E|$)|\\[pPxNb]\{[^}]*\}|\\.|\[(\\.|[^\]\\])*\]`)
	bareBrace = regexp.MustCompile(`\{(\D|$)`)
)

// checkPattern refuses patterns that Java cannot compile. It allows syntax that only Go's parser rejects, such
// as look-ahead. If a client drops such a rule after all, the read-back shows it.
func checkPattern(field, pattern string) *Mistake {
	if bareBrace.MatchString(literals.ReplaceAllString(pattern, "x")) {
		return require(false, field, `it is no regular expression of Java's: write \{ for a brace`)
	}
	_, err := syntax.Parse(pattern, syntax.Perl)
	problem, bad := errors.AsType[*syntax.Error](err)
	if !bad {
		return nil
	}
	switch problem.Code {
	case syntax.ErrMissingBracket, syntax.ErrMissingParen, syntax.ErrUnexpectedParen, syntax.ErrMissingRepeatArgument, syntax.ErrTrailingBackslash:
	case syntax.ErrInvalidRepeatOp:
		bad = !strings.HasSuffix(problem.Expr, "+") && !strings.HasSuffix(problem.Expr, "}")
	default:
		bad = false
	}
	return require(!bad, field, "it is no regular expression: %s in %.64q", problem.Code, problem.Expr)
}
