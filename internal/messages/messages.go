// Package messages gives each of Muster's messages a code and parameters, and says it in Chinese.
//
// The rest of Muster words its messages in English, with fmt, and knows nothing of this package. Parse finds the
// formats of catalogue.txt in a finished text again. So it also works on a message that was wrapped, was stored, or
// came from another node. What it does not know stays as it is.
package messages

import (
	"cmp"
	"os"
	"strconv"
	"strings"
)

// A Message is one of three things: an entry of the catalogue with its Code and Parameters, several Parts in a
// row, or plain text.
type Message struct {
	Text       string    `json:"text" doc:"As it was given"`
	Code       string    `json:"code,omitempty" doc:"Stays the same when the message is reworded"`
	Parameters []Message `json:"parameters,omitempty" nullable:"false" doc:"In the order of the English text"`
	Parts      []Message `json:"parts,omitempty" nullable:"false" doc:"If the text is several messages, or one with other text"`

	entry *entry
}

func (m Message) isPlain() bool { return m.entry == nil && m.Parts == nil }

// Chinese returns the message in Simplified Chinese. Plain text is returned unchanged.
func (m Message) Chinese() string {
	if m.entry != nil {
		return placeholder.ReplaceAllStringFunc(m.entry.chinese, func(found string) string {
			number, _ := strconv.Atoi(found[1 : len(found)-1])
			return m.Parameters[number-1].Chinese()
		})
	}
	if m.isPlain() {
		return m.Text
	}
	var all strings.Builder
	for i, part := range m.Parts {
		text := part.Chinese()
		if part.isPlain() {
			text = withChineseJoints(text, i > 0, i < len(m.Parts)-1)
		}
		all.WriteString(text)
	}
	return all.String()
}

// joints are what code puts between two messages, in English and in Chinese.
var joints = [][2]string{{":", "："}, {";", "；"}, {".", "。"}, {",", "，"}, {" or", " 或 "}}

// withChineseJoints replaces the punctuation at the ends at which plain text meets a message.
func withChineseJoints(text string, atStart, atEnd bool) string {
	for _, joint := range joints {
		if rest, has := strings.CutPrefix(text, joint[0]); has && atStart && (rest == "" || rest[0] == ' ') {
			text, atStart = joint[1]+strings.TrimPrefix(rest, " "), false
		}
		if rest, has := strings.CutSuffix(strings.TrimSuffix(text, " "), joint[0]); has && atEnd {
			text, atEnd = rest+joint[1], false
		}
	}
	return text
}

// ForTerminal returns the text in the language that the locale variables ask for. An indented line quotes the
// user's input, and is left alone.
func ForTerminal(text string) string {
	if !wantsChinese() {
		return text
	}
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		if !strings.HasPrefix(line, " ") {
			lines[i] = Parse(line).Chinese()
		}
	}
	return strings.Join(lines, "\n")
}

// wantsChinese follows gettext's order. A terminal with another charset than UTF-8, such as GBK, gets English.
func wantsChinese() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_MESSAGES"), os.Getenv("LANG"), "c"))
	name, charset, _ := strings.Cut(locale, ".")
	if name == "c" || name == "posix" || charset != "" && !strings.HasPrefix(charset, "utf") {
		return false
	}
	return strings.HasPrefix(cmp.Or(os.Getenv("LANGUAGE"), name), "zh")
}
