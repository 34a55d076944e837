// Package rules translates between Java Sentinel's rules, as JSON, and those in force in sentinel-golang. A rule that
// the other side cannot express is refused with an error that names it, and is never approximated.
package rules

import (
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A Kind is one of Java's lists of rules. Calls must not overlap.
type Kind struct {
	// Get returns the rules in force as a JSON array.
	Get func() ([]byte, error)
	// Set replaces them all. After a refusal they are as they were.
	Set func(data []byte) error
}

// The kinds.
var (
	Flow      = Kind{getFlow, setFlow}
	Degrade   = Kind{getDegrade, setDegrade}
	System    = Kind{getSystem, setSystem}
	Parameter = Kind{getParameter, setParameter}
	Authority = Kind{
		Get: func() ([]byte, error) { return []byte("[]"), nil },
		Set: func(data []byte) error {
			return decodeEach(data, subject{}, func(subject) error { return errors.New("sentinel-golang has no authority rules") })
		},
	}
)

// maxRefusals bounds the length of an error.
const maxRefusals = 20

// A subject holds the fields that most of Java's rules share.
type subject struct {
	ID       *int64 `json:"id,omitempty"`
	Resource string `json:"resource"`
	LimitApp string `json:"limitApp"`
	Regex    bool   `json:"regex"`
}

// newSubject leaves out an id that is not a number, since Java's ids are numbers.
func newSubject(id, resource string) subject {
	s := subject{Resource: resource, LimitApp: "default"}
	if number, err := strconv.ParseInt(id, 10, 64); err == nil {
		s.ID = &number
	}
	return s
}

func (s subject) name() string { return s.Resource }

func (s subject) id() string {
	if s.ID == nil {
		return ""
	}
	return strconv.FormatInt(*s.ID, 10)
}

func (s subject) check() error {
	switch {
	case strings.TrimSpace(s.Resource) == "":
		return errors.New("resource is blank")
	case s.Regex:
		return errors.New("regex: sentinel-golang matches resources by their exact name")
	case s.LimitApp != "default" && strings.TrimSpace(s.LimitApp) != "":
		return fmt.Errorf("limitApp %.100q: sentinel-golang does not know who calls", s.LimitApp)
	}
	return nil
}

var errClusterMode = errors.New("clusterMode: sentinel-golang has no token server")

type javaRule interface{ name() string }

// decodeEach decodes every rule over the defaults, and names those that take refuses.
func decodeEach[R javaRule](data []byte, defaults R, take func(R) error) error {
	var list []json.RawMessage
	if err := json.Unmarshal(data, &list); err != nil {
		return fmt.Errorf("data is not a JSON array of rules: %w", err)
	} else if list == nil {
		return errors.New("data is null: send [] to remove all rules")
	}
	var refusals []error
	for i := 0; i < len(list) && len(refusals) < maxRefusals; i++ {
		rule := defaults
		err := json.Unmarshal(list[i], &rule)
		if err == nil {
			err = take(rule)
		}
		if err != nil {
			refusals = append(refusals, fmt.Errorf("rule %d (%.100q) is refused: %w", i+1, rule.name(), err))
		}
	}
	return errors.Join(refusals...)
}

// setEach loads a list in which each of Java's rules becomes one of Go's, unless any is refused.
func setEach[R javaRule, G any](data []byte, defaults R, toGo func(R) (*G, error), loadRules func([]*G) (bool, error)) error {
	var rules []*G
	err := decodeEach(data, defaults, func(r R) error {
		rule, err := toGo(r)
		rules = append(rules, rule)
		return err
	})
	if err != nil {
		return err
	}
	return load(loadRules, rules)
}

// A listing collects the rules in force, in Java's form.
type listing[R javaRule] struct {
	rules    []R
	refusals []error
}

func (l *listing[R]) add(rule R, err error) {
	if err == nil {
		l.rules = append(l.rules, rule)
	} else if len(l.refusals) < maxRefusals {
		l.refusals = append(l.refusals, fmt.Errorf("the rule in force for %.100q has no Java form: %w", rule.name(), err))
	}
}

func (l *listing[R]) json() ([]byte, error) {
	if err := errors.Join(l.refusals...); err != nil {
		return nil, err
	}
	slices.SortStableFunc(l.rules, func(a, b R) int { return strings.Compare(a.name(), b.name()) })
	return json.Marshal(append([]R{}, l.rules...))
}

// checkWholeNumber checks a value that sentinel-golang keeps in, or compares with, an integer.
func checkWholeNumber[N int32 | int64 | float64](field string, value N, least, most int64) error {
	if v := float64(value); v != math.Trunc(v) || v < float64(least) || v > float64(most) {
		return fmt.Errorf("%s %v: sentinel-golang takes a whole number from %d to %d", field, value, least, most)
	}
	return nil
}

func refuseIf(refused bool, format string, args ...any) error {
	if refused {
		return fmt.Errorf(format, args...)
	}
	return nil
}

// load calls one of sentinel-golang's LoadRules functions, and returns only its error.
func load[R any](loadRules func([]*R) (bool, error), rules []*R) error {
	_, err := loadRules(rules)
	return err
}
