package messages

import (
	"slices"
	"strconv"
	"strings"
)

const (
	// MaxBytes is the length of the longest text that is parsed. A longer one stays plain.
	MaxBytes = 4 << 10
	// stepsPerByte bounds the work. A text that needs more stays plain.
	stepsPerByte = 200
)

// Parse finds the messages in an English text. Of all ways to read it, it takes the one in which the catalogue
// explains the most letters. It never looks inside quotes, or inside a parameter that is a value.
func Parse(text string) Message {
	if len(text) > MaxBytes {
		return Message{Text: text}
	}
	p := parser{text: text, steps: stepsPerByte * (len(text) + 10), singles: map[span]reading{}, rows: map[span]reading{}}
	for _, e := range catalogue() {
		lacks := func(literal string) bool { return !strings.Contains(text, literal) }
		if e.chinese != "" && e.chinese != notAMessage && !slices.ContainsFunc(e.literals, lacks) {
			p.entries = append(p.entries, e)
		}
	}
	p.findCuts()
	best := p.row(span{0, len(text)})
	if p.steps < 0 {
		return Message{Text: text}
	}
	best.Text = text
	return best.Message
}

// A span is a part of the text, in bytes.
type span struct{ from, to int }

// A reading is one way to read a span. Its score is 0 if it is all plain text.
type reading struct {
	Message
	score int
}

type parser struct {
	text    string
	entries []*entry // those whose literals are all in the text
	steps   int      // how many are left
	// quoted marks the positions inside quotes, and cuts those at which one message may end and another begin.
	quoted, cuts  []bool
	singles, rows map[span]reading
}

func (p *parser) findCuts() {
	p.quoted, p.cuts = make([]bool, len(p.text)+1), make([]bool, len(p.text)+1)
	for at := 0; at < len(p.text); at++ {
		rest := p.text[at:]
		if quotation, err := strconv.QuotedPrefix(rest); rest[0] == '"' && err == nil {
			for range len(quotation) - 1 {
				at++
				p.quoted[at] = true
			}
		}
		for _, joint := range joints {
			if after, has := strings.CutPrefix(rest, joint[0]); has && (after == "" || after[0] == ' ') {
				p.cuts[at], p.cuts[at+len(joint[0])] = true, true
			}
		}
		p.cuts[at] = p.cuts[at] || strings.HasPrefix(rest, " (")
	}
}

func (p *parser) plain(s span) reading { return reading{Message: Message{Text: p.text[s.from:s.to]}} }

// row reads a span as messages and plain text, one after another.
func (p *parser) row(s span) reading {
	best, known := p.rows[s]
	if known || p.steps < 0 {
		return best
	}
	best = p.single(s)
	for cut := s.to - 1; cut > s.from; cut-- {
		if !p.cuts[cut] {
			continue
		}
		p.steps--
		first, rest := p.single(span{s.from, cut}), p.row(span{cut, s.to})
		if first.score+rest.score > best.score {
			best = reading{Message{Text: p.text[s.from:s.to], Parts: join(first.Message, rest.Message)}, first.score + rest.score}
		}
	}
	p.rows[s] = best
	return best
}

// join returns the parts of both, with no plain text beside another.
func join(first, rest Message) []Message {
	parts := []Message{rest}
	if rest.Parts != nil {
		parts = rest.Parts
	}
	if first.isPlain() && parts[0].isPlain() {
		first.Text, parts = first.Text+parts[0].Text, parts[1:]
	}
	return append([]Message{first}, parts...)
}

// single reads a span as one message, or else as plain text.
func (p *parser) single(s span) reading {
	best, known := p.singles[s]
	if known || p.steps < 0 {
		return best
	}
	best = p.plain(s)
	p.singles[s] = best
	for _, e := range p.entries {
		if found := p.as(e, s); found.score > best.score && !e.isWord() {
			best = found
		}
	}
	p.singles[s] = best
	return best
}

// as reads a span as one entry. Each entry costs a little of the score, so that of two equal readings the simpler wins.
func (p *parser) as(e *entry, s span) reading {
	whole := p.text[s.from:s.to]
	text := strings.Trim(whole, " ")
	if !strings.HasPrefix(text, e.literals[0]) || !strings.HasSuffix(text, e.literals[len(e.slots)]) {
		return reading{}
	}
	from := s.from + len(whole) - len(strings.TrimLeft(whole, " "))
	parameters, score, fits := p.fill(e, 0, span{from + len(e.literals[0]), from + len(text)})
	if !fits {
		return reading{}
	}
	return reading{Message{Text: text, Code: e.code, Parameters: parameters, entry: e}, score + 2*e.letters - 1}
}

// fill reads a span as the entry's slots from the i-th on, each with the literal after it.
func (p *parser) fill(e *entry, i int, s span) (parameters []Message, score int, fits bool) {
	if i == len(e.slots) {
		return nil, 0, s.from == s.to
	}
	literal := e.literals[i+1]
	first, last := s.from, s.to-len(literal)
	if i == len(e.slots)-1 {
		first = max(first, last)
	}
	for end := first; end <= last && p.steps >= 0; end++ {
		if p.quoted[end] || !strings.HasPrefix(p.text[end:], literal) {
			continue
		}
		p.steps--
		if !p.allows(e, i, span{s.from, end}) {
			continue
		}
		rest, restScore, restFits := p.fill(e, i+1, span{end + len(literal), s.to})
		if !restFits {
			continue
		}
		if own, ownFits := p.parameter(e, i, span{s.from, end}); ownFits && (!fits || own.score+restScore > score) {
			parameters, score, fits = append([]Message{own.Message}, rest...), own.score+restScore, true
		}
	}
	return parameters, score, fits
}

// allows reports whether a slot's verb can have printed the span.
func (p *parser) allows(e *entry, i int, s span) bool {
	text := p.text[s.from:s.to]
	quotation, _ := strconv.QuotedPrefix(text)
	switch slot := e.slots[i]; {
	case slot.verb == 'd':
		return text != "" && strings.Trim(text, "-0123456789") == ""
	case slot.verb == 'q': // of a text, or of a list
		return text != "" && (quotation == text || text[0] == '[' && text[len(text)-1] == ']')
	case slot.isMessage:
		return true
	}
	return !e.isVague() || text != "" && (quotation == text || !strings.Contains(text, " "))
}

// parameter reads the span of a slot. A vague entry must have a known message in it, unless a colon or a bracket
// sets that apart.
func (p *parser) parameter(e *entry, i int, s span) (_ reading, fits bool) {
	switch {
	case !e.slots[i].isMessage:
		return p.plain(s), true
	case e.letters == 0: // "%s %w" must not skip word after word of an unknown text
		found := p.single(s)
		return found, found.score > 0 && found.entry.letters > 0
	}
	best := p.row(s)
	for _, word := range p.entries {
		if word.isWord() && word.english == p.text[s.from:s.to] {
			best = p.as(word, s)
		}
	}
	return best, best.score > 0 || !e.isVague() || s.from == s.to || strings.HasSuffix(e.literals[i], ": ") || strings.HasSuffix(e.literals[i], "(")
}
