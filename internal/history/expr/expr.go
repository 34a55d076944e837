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
	// Bounds, if set, replaces the summary. It returns the least and the most that a measure can be.
	Bounds func(m metric.Measure) (low, high float64)
	// AnyResource says that the resource's name is not known.
	AnyResource bool

	lowered string
}

func (s *Subject) bounds(m metric.Measure) (low, high float64) {
	if s.Bounds != nil {
		return s.Bounds(m)
	}
	value := m.Of(s.Summary, s.Seconds)
	return value, value
}

// A Truth is the value of an expression. The order makes "and" the minimum, and "or" the maximum.
type Truth int8

// The truths. Unknown says that the answer depends on what the subject leaves open.
const (
	False Truth = iota
	Unknown
	True
)

// truthOf takes whether something is certain, and whether it is possible.
func truthOf(certain, possible bool) Truth {
	switch {
	case certain:
		return True
	case possible:
		return Unknown
	}
	return False
}

func (s *Subject) lowerResource() string {
	if s.lowered == "" {
		s.lowered = strings.ToLower(s.Resource)
	}
	return s.lowered
}

// An Expression is safe for concurrent use.
type Expression struct {
	Decide func(*Subject) Truth
	// App, if not empty, is the only one that can match.
	App string
	// Reading is the expression with nothing left implied, to show how it was understood.
	Reading string

	// Fields and Resources have the fields that it uses, and the names that it compares the resource with by = or in.
	Fields, Resources []string

	// joinedBy is "and" or "or" if that is the outermost operator.
	joinedBy string
}

// Matches reports whether the expression is certainly true.
func (e Expression) Matches(s *Subject) bool { return e.Decide(s) == True }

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
// It may also use the extra measures, for which every subject must then have Bounds.
func Parse(source string, extra ...metric.Measure) (Expression, error) {
	if len(source) > MaxBytes {
		return Expression{}, mistake(token{position: 1}, "the expression is longer than %d KiB; use a wildcard in place of a long list", MaxBytes>>10)
	}
	tokens, err := lex(source)
	if err != nil || len(tokens) == 1 {
		return Expression{Decide: func(*Subject) Truth { return True }}, err
	}
	p := parser{tokens: tokens, measures: append(metric.Measures(), extra...)}
	e, err := p.either()
	if err == nil && p.peek().kind != end {
		err = mistake(p.peek(), "this bracket was never opened; remove it, or put the name in quotes")
	}
	e.Fields, e.Resources = p.fields, p.resources
	return e, err
}
