package rule

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// Limits on references, which could otherwise multiply a small list, or lead in a circle.
const (
	maxReferenceDepth  = 32
	maxReferencedBytes = 8 << 20
)

// RefKey is the only member of the object that fastjson writes in place of one that it has written before.
// Its value is the path to that one, such as "$[0].clusterConfig".
const RefKey = "$ref"

var (
	// pathStep matches an index, a quoted name, or a name after a dot. A backslash in a name quotes the next character.
	pathStep   = regexp.MustCompile(`^(?:\[(\d+)\]|\[['"]((?:\\.|[^\\'"])*)['"]\]|\.((?:\\.|[^\\.\[])+))`)
	pathEscape = regexp.MustCompile(`\\+(.)`)
)

// A resolver writes out the references of one list.
type resolver struct {
	rules []Rule
	// decoded caches the rules, by index, as plain Go values.
	decoded map[int]any
	spent   int
}

// resolve returns rule i without references.
func (r *resolver) resolve(i int) (Rule, *Mistake) {
	refers := false
	for name, value := range r.rules[i] {
		refers = refers || name == RefKey || bytes.Contains(value, []byte(RefKey))
	}
	if !refers {
		return r.rules[i], nil
	}
	value, mistake := r.expand(r.decode(i), "", 0, false)
	if mistake != nil {
		return nil, mistake
	}
	var whole Rule
	err := json.Unmarshal(marshal(value), &whole)
	return whole, require(err == nil, RefKey, "it must lead to a rule")
}

func (r *resolver) decode(i int) any {
	value, has := r.decoded[i]
	if !has {
		decoder := json.NewDecoder(bytes.NewReader(marshal(r.rules[i])))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // it was just written
		r.decoded[i] = value
	}
	return value
}

// expand copies a value, with each reference replaced by what it leads to. Only what is referenced counts
// against the limit on size, and a mistake in it is given for the field of the first reference.
func (r *resolver) expand(value any, field string, depth int, referenced bool) (_ any, mistake *Mistake) {
	if depth > maxReferenceDepth {
		return nil, require(false, field, "with its references written out it is nested more than %d deep, or has no end", maxReferenceDepth)
	}
	if r.spent > maxReferencedBytes {
		return nil, require(false, field, "the references of a list may stand for %d MiB", maxReferencedBytes>>20)
	}
	inner := func(name string, member any) any {
		path := field
		if referenced {
			r.spent += len(name) + 2
		} else {
			path = strings.TrimPrefix(field+"."+name, ".")
		}
		if mistake == nil {
			member, mistake = r.expand(member, path, depth+1, referenced)
		}
		return member
	}
	switch value := value.(type) {
	case map[string]any:
		if path, is := value[RefKey].(string); is && len(value) == 1 {
			r.spent += len(path)
			target := r.find(path)
			if target == nil {
				return nil, require(false, field, "%s %.64q leads to no other part of this list: write the object out", RefKey, path)
			}
			return r.expand(target, field, depth+1, true)
		}
		object := make(map[string]any, len(value))
		for name, member := range value {
			object[name] = inner(name, member)
		}
		return object, mistake
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = inner(strconv.Itoa(i), item)
		}
		return items, mistake
	}
	if referenced {
		r.spent += len(fmt.Sprint(value))
	}
	return value, nil
}

// find returns what a path leads to, or nil. The paths "$", "@" and ".." lead to an object that holds the
// reference itself, which no rule can do.
func (r *resolver) find(path string) (value any) {
	rest, absolute := strings.CutPrefix(path, "$")
	for first := true; absolute && rest != ""; first = false {
		step := pathStep.FindStringSubmatch(rest)
		if step == nil {
			return nil
		}
		rest = rest[len(step[0]):]
		index, err := strconv.Atoi(step[1])
		items, _ := value.([]any)
		object, _ := value.(map[string]any)
		switch {
		case step[1] == "":
			value = object[pathEscape.ReplaceAllString(step[2]+step[3], "$1")]
		case err == nil && first && index < len(r.rules):
			value = r.decode(index)
		case err == nil && index < len(items):
			value = items[index]
		default:
			return nil
		}
	}
	return value
}
