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

// checkPattern refuses what Java cannot compile. It lets pass what only Go's parser
// does not know, such as look-ahead. Reading back shows a rule that was dropped for such a part.
func checkPattern(field, pattern string) *Mistake {
	if bareBrace.MatchString(literals.ReplaceAllString(pattern, "x")) {
		return unless(false, field, `it is no regular expression of Java's: write \{ for a brace`)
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
	return unless(!bad, field, "it is no regular expression: %s in %.64q", problem.Code, problem.Expr)
}
