package expr

import (
	"cmp"

	"github.com/muster-metrics/muster/metric"
)

// A parser reads:
//
//	either = both { "or" both }
//	both   = single { ["and"] single }
//	single = "not" single | "(" either ")" | condition
type parser struct {
	tokens            []token
	measures          []metric.Measure
	depth, conditions int
	fields, resources []string
	// afterComparison says that the last condition was a comparison, and that no keyword has come since.
	afterComparison bool
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(distance int) token { return p.tokens[min(distance, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.peek()
	if t.kind != end {
		p.tokens = p.tokens[1:]
	}
	return t
}

func (p *parser) take(text string) bool {
	found := p.peek().is(text)
	if found {
		p.next()
		p.afterComparison = p.afterComparison && text == ")"
	}
	return found
}

func (p *parser) either() (Expression, error) {
	e, err := p.both()
	for err == nil && p.take("or") {
		left := e
		e, err = p.both()
		e = Expression{Decide: joined(left, e, True), Reading: left.within("or") + " or " + e.within("or"), joinedBy: "or"}
	}
	return e, err
}

func (p *parser) both() (Expression, error) {
	e, err := p.single()
	for err == nil && p.peek().kind != end && !p.peek().is("or", ")") {
		p.take("and")
		left := e
		e, err = p.single()
		e = Expression{
			Decide: joined(left, e, False), App: cmp.Or(left.App, e.App),
			Reading: left.within("and") + " and " + e.within("and"), joinedBy: "and",
		}
	}
	return e, err
}

func (p *parser) single() (Expression, error) {
	first := p.peek()
	if !first.is("not", "(") {
		p.conditions++
		if p.conditions > MaxConditions {
			return Expression{}, mistake(first, "there are more than %d conditions; gather names in a list, as in: resource in (a, b)", MaxConditions)
		}
		return p.condition()
	}
	defer func() { p.depth-- }()
	p.depth++
	if p.depth > MaxDepth {
		return Expression{}, mistake(first, "brackets and \"not\" are nested more than %d deep; leave some out", MaxDepth)
	}
	p.afterComparison = false
	if p.next().is("not") {
		e, err := p.single()
		return negated(e), err
	}
	e, err := p.either()
	if err == nil && !p.take(")") {
		err = mistake(first, "this bracket is not closed; add a ), or put the name in quotes")
	}
	return e, err
}

// joined is "or" if the deciding truth is True, and "and" if that is False.
func joined(left, right Expression, deciding Truth) func(*Subject) Truth {
	return func(s *Subject) Truth {
		first := left.Decide(s)
		if first == deciding {
			return first
		}
		if second := right.Decide(s); second == deciding || first != Unknown {
			return second
		}
		return Unknown
	}
}

func negated(e Expression) Expression {
	return Expression{Decide: func(s *Subject) Truth { return True - e.Decide(s) }, Reading: "not " + e.within("not")}
}

// within returns the reading as an operand of the keyword, in brackets if it is joined by another.
func (e Expression) within(keyword string) string {
	if e.joinedBy == "" || e.joinedBy == keyword {
		return e.Reading
	}
	return "(" + e.Reading + ")"
}
