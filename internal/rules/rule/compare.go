package rule

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"reflect"
	"slices"
	"strings"
)

// An effect is one thing that a list makes a client do.
type effect struct {
	key string
	// keyWithoutIndex is set for a parameter rule.
	keyWithoutIndex string
	// fromEnd says that the index counts from the last argument. A Java client
	// overwrites such an index with the one that it stands for, at the first call.
	fromEnd bool
	rule    Rule
	unknown []string
}

func effectsOf(kind Kind, rules []Rule) []effect {
	var effects []effect
	if kind == System {
		effects = systemEffects(rules)
	}
	for i := 0; kind != System && i < len(rules); i++ {
		fields := view(kind, rules[i])
		fields.canonicalize()
		e := effect{key: string(marshal(fields)), rule: rules[i]}
		if p, is := fields.(*paramFields); is && p.ParamIdx != nil {
			e.fromEnd, p.ParamIdx = *p.ParamIdx < 0, nil
			e.keyWithoutIndex = string(marshal(p))
		}
		for _, f := range unknownIn(rules[i], reflect.TypeOf(fields).Elem(), "") {
			if f.path == f.name {
				e.unknown = append(e.unknown, f.name)
			}
		}
		effects = append(effects, e)
	}
	slices.SortStableFunc(effects, func(a, b effect) int { return strings.Compare(a.key, b.key) })
	return effects
}

// Digest is the same for lists with the same effect, whatever their order and ids.
func Digest(kind Kind, rules []Rule) string {
	hash := sha256.New()
	for _, e := range effectsOf(kind, rules) {
		fmt.Fprintln(hash, e.key)
		for _, name := range e.unknown {
			fmt.Fprintf(hash, "%q %s\n", name, e.rule[name])
		}
	}
	return hex.EncodeToString(hash.Sum(nil)[:8])
}

// A Difference is how a machine's list differs in effect from the wanted one.
type Difference struct {
	Missing []Rule `json:"missing,omitempty" doc:"Wanted, and not held"`
	Extra   []Rule `json:"extra,omitempty" doc:"Held, and not wanted"`
}

// None reports that the lists have the same effect.
func (d Difference) None() bool { return len(d.Missing)+len(d.Extra) == 0 }

// Compare ignores a field that Muster does not know unless both rules have it,
// since a client drops one that it does not know either.
func Compare(kind Kind, wanted, held []Rule) (d Difference) {
	missing, extra := effectsOf(kind, wanted), effectsOf(kind, held)
	missing, extra = removeMatches(missing, extra, func(e effect) string { return e.key }, func(effect) bool { return true })
	missing, extra = removeMatches(missing, extra, func(e effect) string { return e.keyWithoutIndex }, func(e effect) bool { return e.fromEnd })
	for _, e := range missing {
		d.Missing = append(d.Missing, e.rule)
	}
	for _, e := range extra {
		d.Extra = append(d.Extra, e.rule)
	}
	return d
}

// removeMatches pairs each eligible wanted effect with a held one of the same key, and returns those left over.
func removeMatches(wanted, held []effect, keyOf func(effect) string, eligible func(effect) bool) (missing, extra []effect) {
	free, used := map[string][]int{}, make([]bool, len(held))
	for i, e := range held {
		free[keyOf(e)] = append(free[keyOf(e)], i)
	}
	for _, e := range wanted {
		places := free[keyOf(e)]
		at := slices.IndexFunc(places, func(i int) bool {
			return !used[i] && !slices.ContainsFunc(held[i].unknown, func(name string) bool {
				return e.rule[name] != nil && !sameValue(e.rule[name], held[i].rule[name])
			})
		})
		if at < 0 || !eligible(e) {
			missing = append(missing, e)
		} else {
			used[places[at]] = true
		}
	}
	for i, e := range held {
		if !used[i] {
			extra = append(extra, e)
		}
	}
	return missing, extra
}
