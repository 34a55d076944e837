// Package expr is the language that searches resources by name and measure. An
// expression is evaluated in memory, so it means the same on every store, and
// never reaches one. docs/queries.md describes it.
package expr

import (
	"fmt"
	"strings"

	"github.com/muster-metrics/muster/metric"
)

// Limits on one expression. A list after "in" is one condition.
const (
	MaxBytes      = 32 << 10
	MaxDepth      = 32
	MaxConditions = 200
)

// A Subject is one resource, and its summary over a range that is Seconds long.
type Subject struct {
	App, Resource string
	Summary       *metric.Summary
	Seconds       int64

	lowered string
}

func (s *Subject) lowerResource() string {
	if s.lowered == "" {
		s.lowered = strings.ToLower(s.Resource)
	}
	return s.lowered
}

// An Expression is safe for concurrent use.
type Expression struct {
	Matches func(*Subject) bool
	// App, if not empty, is the only one that can match.
	App string
	// Reading is the expression with nothing left implied, to show how it was understood.
	Reading string

	// joinedBy is "and" or "or" if that is the outermost operator.
	joinedBy string
}

// A Mistake says what is wrong with an expression, and what to write instead.
type Mistake struct {
	// Position counts characters from 1.
	Position int
	Message  string
}

func (m *Mistake) Error() string { return fmt.Sprintf("at character %d: %s", m.Position, m.Message) }

func mistake(at token, format string, values ...any) error {
	return &Mistake{at.position, fmt.Sprintf(format, values...)}
}

// Parse returns an error only as a *Mistake. An empty expression matches everything.
func Parse(source string) (Expression, error) {
	if len(source) > MaxBytes {
		return Expression{}, mistake(token{position: 1}, "the expression is longer than %d KiB; use a wildcard in place of a long list", MaxBytes>>10)
	}
	tokens, err := lex(source)
	if err != nil || len(tokens) == 1 {
		return Expression{Matches: func(*Subject) bool { return true }}, err
	}
	p := parser{tokens: tokens}
	e, err := p.either()
	if err == nil && p.peek().kind != end {
		err = mistake(p.peek(), "this bracket was never opened; remove it, or put the name in quotes")
	}
	return e, err
}
