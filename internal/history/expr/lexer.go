package expr

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"github.com/muster-metrics/muster/metric"
)

type kind int

const (
	end kind = iota
	word
	quoted
	symbol
)

type token struct {
	kind     kind
	text     string
	position int // in characters, from 1
}

// is reports whether the token is one of the symbols or keywords, in any letter case.
func (t token) is(texts ...string) bool {
	return t.kind != quoted && slices.Contains(texts, strings.ToLower(t.text))
}

func (t token) isKeyword() bool { return t.is("and", "or", "not", "in") }

func (t token) isMeasure() bool {
	_, is := metric.MeasureNamed(strings.ToLower(t.text))
	return is && t.kind == word
}

func (t token) isField() bool { return t.is("app", "resource") || t.isMeasure() }

// lookalikes are the marks that stand for an operator after a field. A Chinese keyboard gives 《 and 》 for < and >.
// Anywhere else they are part of a name.
var lookalikes = map[rune]string{'《': "<", '》': ">", '〈': "<", '〉': ">", '≤': "<=", '≥': ">=", '≠': "!="}

const (
	brackets  = "(),"
	operators = "=!<>~&|"
)

// closers maps each opening quotation mark to its closing one, those of a Chinese keyboard included.
var closers = map[rune]rune{'"': '"', '\'': '\'', '“': '”', '‘': '’'}

// among reports whether the set holds the character, or its half-width form.
func among(set string, r rune) bool { return strings.Contains(set, width.Fold.String(string(r))) }

func lex(source string) ([]token, error) {
	var tokens []token
	text := []rune(source)
	for at := 0; at < len(text); {
		start, t := at, token{kind: symbol, position: at + 1}
		skip := func(while func(rune) bool) string {
			for at++; at < len(text) && while(text[at]); {
				at++
			}
			return string(text[start:at])
		}
		switch first := text[at]; {
		case unicode.IsSpace(first):
			at++
			continue
		case closers[first] != 0:
			t.text, at = unquote(text, at)
			if at > len(text) {
				return nil, mistake(t, "this quotation is not closed; add a %c at its end", closers[first])
			}
			t.kind = quoted
		case lookalikes[first] != "" && len(tokens) > 0 && tokens[len(tokens)-1].isField():
			t.text = lookalikes[first] + width.Fold.String(strings.TrimPrefix(skip(func(r rune) bool { return among("=", r) }), string(first)))
		case among(brackets, first):
			t.text = width.Fold.String(skip(func(rune) bool { return false }))
		case among(operators, first):
			t.text = width.Fold.String(skip(func(r rune) bool { return among(operators, r) }))
		default:
			t.kind, at = word, endOfWord(text, at)
			t.text = string(text[start:at])
		}
		tokens = append(tokens, t)
	}
	return append(tokens, token{position: len(text) + 1}), nil
}

// parameterList matches the end of a method's name, as Dubbo and @SentinelResource give it: (int,a.B[],List<C>).
var parameterList = regexp.MustCompile(`^\((([\pL\d_.$;/*?\[\]]+(<[\w.$,?<>\[\] ]*>(\[\])*)?)(, ?|\)))+|^\(\)`)

// longestParameterList bounds the work for each bracket, in characters.
const longestParameterList = 1024

// endOfWord returns the index after the word that starts at start. A list of parameters belongs to the word before it.
func endOfWord(text []rune, start int) int {
	at := start + 1
	for ; at < len(text); at++ {
		r := text[at]
		// No keyword or field is as long as this, so a long word is not copied again and again.
		before := token{kind: word, text: string(text[start:min(at, start+24)])}
		if r == '(' && !before.isKeyword() {
			list, _, closed := strings.Cut(parameterList.FindString(string(text[at:min(len(text), at+longestParameterList)])), ")")
			if closed {
				at += utf8.RuneCountInString(list)
				continue
			}
		}
		if unicode.IsSpace(r) || closers[r] != 0 || among(brackets+operators, r) || lookalikes[r] != "" && before.isField() {
			break
		}
	}
	return at
}

// unquote returns the quoted text that opens at index at, and the index after it. A backslash escapes the
// closing mark and itself, and is otherwise plain text.
func unquote(text []rune, at int) (string, int) {
	var inside []rune
	closer := closers[text[at]]
	for at++; at < len(text) && text[at] != closer; at++ {
		if text[at] == '\\' && at+1 < len(text) && (text[at+1] == closer || text[at+1] == '\\') {
			at++
		}
		inside = append(inside, text[at])
	}
	return string(inside), at + 1
}
