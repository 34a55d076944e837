package expr

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/muster-metrics/muster/internal/util/suggest"
	"github.com/muster-metrics/muster/metric"
)

// corrections maps operators of other languages to the ones to write instead.
var corrections = map[string]string{
	"&&": "and", "&": "and", "||": "or", "|": "or", "!": "not", "<>": "!=", "=>": ">=", "=<": "<=", "=~": "~", "~=": "~",
}

// condition reads a bare word, a comparison, or a field and its list.
func (p *parser) condition() (Expression, error) {
	first, after := p.next(), p.peek()
	switch {
	case corrections[first.text] != "" && first.kind == symbol:
		return Expression{}, mistake(first, "write %q in place of %q", corrections[first.text], first.text)
	case first.kind == end:
		return Expression{}, mistake(first, "a condition is missing here, such as: block > 0")
	case first.kind == symbol || first.isKeyword():
		return Expression{}, mistake(first, "expected a condition such as block > 0, not %.20q; to search for that text, put the name in quotes", first.text)
	case after.kind == symbol && corrections[after.text] != "":
		return Expression{}, mistake(after, "write %q in place of %q", corrections[after.text], after.text)
	case p.hasOperator(0):
		e, err := p.comparison(first)
		p.afterComparison = true
		return e, err
	}
	if err := p.slip(first); err != nil {
		return Expression{}, err
	}
	p.afterComparison = false
	pattern := "*" + first.text + "*"
	found := wildcard(pattern)
	p.fields = append(p.fields, "resource")
	return Expression{Decide: byName("resource", func(s *Subject) bool { return found(s.lowerResource()) }), Reading: "resource ~ " + quote(pattern)}, nil
}

// hasOperator reports whether the operator of a comparison is that far ahead.
func (p *parser) hasOperator(distance int) bool {
	t := p.ahead(distance)
	return t.is("in") || t.is("not") && p.ahead(distance+1).is("in") || t.kind == symbol && !among(brackets, rune(t.text[0]))
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

func (p *parser) comparison(field token) (e Expression, err error) {
	name := strings.ToLower(field.text)
	at := slices.IndexFunc(p.measures, func(m metric.Measure) bool { return m.Name == name })
	isMeasure := at >= 0
	if !isMeasure && name != "app" && name != "resource" {
		fields := []string{"app", "resource"}
		for _, m := range p.measures {
			fields = append(fields, m.Name)
		}
		return e, mistake(field, "there is no field %.64q%s", field.text,
			cmp.Or(suggest.Instead(name, fields), "; put a name in quotes, or use one of "+strings.Join(fields, ", ")))
	}
	negate, operator := p.take("not"), p.next()
	values, err := p.values(operator)
	if err != nil {
		return e, err
	}
	if isMeasure && !operator.is("in") {
		p.takeUnit(&values[0])
	}
	p.fields = append(p.fields, name)
	if name == "resource" && operator.is("=", "==", "in") && !negate {
		for _, value := range values {
			p.resources = append(p.resources, value.text)
		}
	}
	reading := comparisonText(name, negate, operator, values, isMeasure)
	switch strings.ToLower(operator.text) {
	case "in", "==":
		operator.text = "="
	case "!=", "!~":
		negate, operator.text = true, operator.text[1:]
	}
	if isMeasure {
		e, err = compareNumbers(p.measures[at], operator, values)
	} else {
		e, err = compareTexts(name, operator, values)
	}
	if negate {
		e = negated(e)
	}
	e.Reading = reading
	return e, err
}

func comparisonText(field string, negate bool, operator token, values []token, areNumbers bool) string {
	texts := make([]string, len(values))
	for i, value := range values {
		if texts[i] = value.text; !areNumbers {
			texts[i] = quote(value.text)
		}
	}
	switch list := "in (" + strings.Join(texts, ", ") + ")"; {
	case negate:
		return field + " not " + list
	case operator.is("in"):
		return field + " " + list
	}
	return field + " " + operator.text + " " + texts[0]
}

func (p *parser) values(operator token) (values []token, err error) {
	list := operator.is("in")
	if list && !p.take("(") {
		return nil, mistake(p.peek(), "expected a list in brackets, as in: app in (shop, cart)")
	}
	for {
		value := p.next()
		if value.kind == end || value.kind == symbol || value.isKeyword() {
			return nil, mistake(value, "a value is missing here; write a number, or a name in quotes")
		}
		values = append(values, value)
		if !list || p.take(")") {
			return values, nil
		}
		if !p.take(",") {
			return nil, mistake(p.peek(), "expected a comma, or a ) to end the list")
		}
	}
}

func compareTexts(field string, operator token, values []token) (e Expression, _ error) {
	exact, lower := func(s *Subject) string { return s.Resource }, (*Subject).lowerResource
	if field == "app" {
		exact, lower = func(s *Subject) string { return s.App }, func(s *Subject) string { return strings.ToLower(s.App) }
	}
	switch operator.text {
	case "=":
		set := map[string]bool{}
		for _, value := range values {
			set[value.text] = true
		}
		e.Decide = byName(field, func(s *Subject) bool { return set[exact(s)] })
		if field == "app" && len(set) == 1 {
			e.App = values[0].text
		}
	case "~":
		found := wildcard(values[0].text)
		e.Decide = byName(field, func(s *Subject) bool { return found(lower(s)) })
	default:
		return e, mistake(operator, "%s is text, so compare it with =, !=, ~, !~ or in", field)
	}
	return e, nil
}

// byName turns a test of the app's or the resource's name into a decision.
func byName(field string, test func(*Subject) bool) func(*Subject) Truth {
	ofResource := field == "resource"
	return func(s *Subject) Truth {
		if ofResource && s.AnyResource {
			return Unknown
		}
		return truthOf(test(s), false)
	}
}

// wildcard returns a test of lower-case text, in linear time. A * stands for any
// characters, and a ? for one.
func wildcard(pattern string) func(string) bool {
	pattern = strings.ToLower(pattern)
	if parts := strings.Split(pattern, "*"); len(parts) > 1 && !strings.Contains(pattern, "?") {
		return func(text string) bool { return hasInOrder(text, parts) }
	}
	inner := strings.Trim(pattern, "*")
	source := strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(inner))
	if !strings.HasPrefix(pattern, "*") {
		source = "^" + source
	}
	if !strings.HasSuffix(pattern, "*") {
		source += "$"
	}
	return regexp.MustCompile("(?s)" + source).MatchString
}

// hasInOrder reports whether the text starts with the first part, ends with the last,
// and has the others between. A regular expression is far slower.
func hasInOrder(text string, parts []string) bool {
	text, has := strings.CutPrefix(text, parts[0])
	for i := 1; has && i < len(parts)-1; i++ {
		_, text, has = strings.Cut(text, parts[i])
	}
	return has && strings.HasSuffix(text, parts[len(parts)-1])
}

func compareNumbers(measure metric.Measure, operator token, values []token) (Expression, error) {
	numbers := make([]float64, len(values))
	test := map[string]func(low, high float64) Truth{
		"=": func(low, high float64) Truth {
			possible := slices.ContainsFunc(numbers, func(n float64) bool { return low <= n && n <= high })
			return truthOf(possible && low == high, possible)
		},
		"<":  func(low, high float64) Truth { return truthOf(high < numbers[0], low < numbers[0]) },
		"<=": func(low, high float64) Truth { return truthOf(high <= numbers[0], low <= numbers[0]) },
		">":  func(low, high float64) Truth { return truthOf(low > numbers[0], high > numbers[0]) },
		">=": func(low, high float64) Truth { return truthOf(low >= numbers[0], high >= numbers[0]) },
	}[operator.text]
	if test == nil {
		return Expression{}, mistake(operator, "%s is a number, so compare it with =, !=, <, <=, >, >= or in", measure.Name)
	}
	for i, value := range values {
		var valid bool
		if numbers[i], valid = number(measure.Name, value.text); !valid {
			return Expression{}, mistake(value, "%.64q is not a number that %s can have; write one such as 200 or 0.5", value.text, measure.Name)
		}
	}
	return Expression{Decide: func(s *Subject) Truth { return test(s.bounds(measure)) }}, nil
}

// exponents turn the units of a response time into milliseconds.
var exponents = map[string]string{"ms": "e0", "毫秒": "e0", "s": "e3", "sec": "e3", "second": "e3", "seconds": "e3", "秒": "e3"}

// number parses a value of the measure. A ratio may end in %, and a response time in ms or s.
func number(measure, text string) (float64, bool) {
	text = strings.ToLower(width.Fold.String(text))
	switch {
	case strings.HasSuffix(measure, "_ratio"):
		text = strings.Replace(text, "%", "e-2", 1)
	case strings.HasSuffix(measure, "rt"):
		if digits := strings.TrimRightFunc(text, unicode.IsLetter); exponents[text[len(digits):]] != "" {
			text = digits + strings.TrimSuffix(exponents[text[len(digits):]], "e0")
		}
	}
	n, err := strconv.ParseFloat(text, 64)
	return n, err == nil && !math.IsNaN(n) && !math.IsInf(n, 0)
}
