package messages

import (
	_ "embed"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"unicode"
)

// catalogueText explains its own format.
//
//go:embed catalogue.txt
var catalogueText string

// notAMessage stands in place of the Chinese of a text that no reader gets as a message.
const notAMessage = "-"

var (
	verb = regexp.MustCompile(`%[sqdw%]`)
	// placeholder matches {1} for a value, and <1> for a message inside a message.
	placeholder = regexp.MustCompile(`\{\d\}|<\d>`)
)

// An entry is one format in both languages.
type entry struct {
	section, code, english, chinese string
	// literals has the text before each slot, and last the text after them all.
	literals []string
	slots    []slot
	// letters counts those of the literals. The more there are, the less likely is a match by chance.
	letters int
}

// A slot is the place of one parameter.
type slot struct {
	verb      byte
	isMessage bool
}

var catalogue = sync.OnceValue(func() []*entry { return readCatalogue(catalogueText) })

func readCatalogue(text string) (entries []*entry) {
	section := ""
	for line := range strings.Lines(text) {
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || line[0] == '#':
		case line[0] == '[':
			section = strings.Trim(trimmed, "[]")
		case line[0] == ' ' || line[0] == '\t':
			entries[len(entries)-1].chinese = trimmed
		default:
			code, english, _ := strings.Cut(trimmed, " ")
			entries = append(entries, &entry{section: section, code: code, english: english})
		}
	}
	for _, e := range entries {
		e.split()
	}
	return entries
}

// split fills in the literals and the slots.
func (e *entry) split() {
	between := verb.Split(e.english, -1)
	e.literals = []string{between[0]}
	for i, found := range verb.FindAllString(e.english, -1) {
		if found == "%%" {
			e.literals[len(e.literals)-1] += "%" + between[i+1]
			continue
		}
		e.slots = append(e.slots, slot{found[1], strings.Contains(e.chinese, fmt.Sprintf("<%d>", len(e.slots)+1))})
		e.literals = append(e.literals, between[i+1])
	}
	for _, r := range strings.Join(e.literals, "") {
		if unicode.IsLetter(r) {
			e.letters++
		}
	}
}

// isWord reports whether the entry is a single word. A name could be the same, so it counts only as a whole parameter.
func (e *entry) isWord() bool { return !strings.Contains(e.english, " ") }

// isVague reports whether the entry has so few letters that it could match some library's text by chance.
func (e *entry) isVague() bool { return e.letters < 14 }
