package expr

import (
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/width"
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
		case among(brackets, first):
			t.text = width.Fold.String(skip(func(rune) bool { return false }))
		case among(operators, first):
			t.text = width.Fold.String(skip(func(r rune) bool { return among(operators, r) }))
		default:
			t.kind, t.text = word, skip(func(r rune) bool { return !unicode.IsSpace(r) && closers[r] == 0 && !among(brackets+operators, r) })
		}
		tokens = append(tokens, t)
	}
	return append(tokens, token{position: len(text) + 1}), nil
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
