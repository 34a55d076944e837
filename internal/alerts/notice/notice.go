// Package notice words incidents for people, in English or Simplified Chinese.
//
// Each text stands beside its Chinese in a call of say. These texts are not in the catalogue of package messages.
package notice

import (
	"fmt"
	"strings"
	"time"
	"unicode"

	"github.com/muster-metrics/muster/internal/alerts/incident"
)

// keyword begins every title, for robots that demand a fixed word.
const keyword = "[Muster] "

// The most bytes of a name, a sentence and a link. With them a title, a count and a link fit the smallest message.
const (
	nameBytes     = 120
	sentenceBytes = 400
	linkBytes     = 900
)

// A Notice is one message. Its texts hold no line end and mention no one.
type Notice struct {
	Title string
	Lines []Line
}

// A Line is a text, or a link with Text as its label.
type Line struct{ Text, Link string }

// String returns the notice as plain text.
func (n Notice) String() string {
	lines := []string{n.Title}
	for _, line := range n.Lines {
		if line.Link != "" {
			lines = append(lines, line.Link, "")
		} else {
			lines = append(lines, line.Text)
		}
	}
	return strings.TrimSpace(strings.Join(lines, "\n"))
}

// A Writer words notices for one receiver.
type Writer struct {
	Chinese bool
	Zone    *time.Location
	// Console is the console's URL, without a slash at its end. If it is empty, there are no links.
	Console string
	// WithoutNames leaves out all users' text but the names of apps and alerts.
	WithoutNames bool
}

// Test returns the notice that says that it is a test.
func (w Writer) Test() Notice {
	lines := []Line{{Text: w.say("This is a test of the receiver. No alert has fired.", "这是一条接收方测试消息，并没有告警触发。")}}
	return Notice{keyword + w.say("Test", "测试"), append(lines, w.linkLine(w.Overview())...)}
}

// Overview returns the link to the page of all alerts.
func (w Writer) Overview() string { return w.Link(incident.Incident{Watch: incident.Blindness}) }

// Link returns the link to an incident. If a long name would crowd out the message, it leads to a wider page.
func (w Writer) Link(i incident.Incident) string {
	if w.Console == "" {
		return ""
	}
	if w.WithoutNames || len(w.Console+i.Link()) > linkBytes {
		i.Resource = ""
	}
	if len(w.Console+i.Link()) > linkBytes {
		i = incident.Incident{Watch: incident.Blindness}
	}
	return w.Console + "/" + i.Link()
}

func (w Writer) linkLine(link string) []Line {
	if link == "" {
		return nil
	}
	return []Line{{w.say("Open in Muster", "在 Muster 中查看"), link}}
}

func (w Writer) say(english, chinese string, values ...any) string {
	format := english
	if w.Chinese {
		format = chinese
	}
	return fmt.Sprintf(format, values...)
}

func (w Writer) list(items []string) string { return strings.Join(items, w.say(", ", "、")) }

func (w Writer) clock(t time.Time) string { return t.In(w.Zone).Format(time.TimeOnly) }

// date gives the zone as an offset, since an abbreviation such as CST has several meanings.
func (w Writer) date(t time.Time) string {
	return strings.TrimSuffix(t.In(w.Zone).Format("2006-01-02 15:04:05 UTC-07:00"), "+00:00")
}

func name(text string) string { return Clean(text, nameBytes) }

// Clean makes a user's text harmless in any chat: it is one line, keeps its direction and mentions no one.
// What goes past limit bytes is replaced by an ellipsis.
func Clean(text string, limit int) string {
	var clean strings.Builder
	for _, r := range text {
		switch {
		case r == '<':
			r = '＜'
		case r == '@':
			r = '＠'
		case unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp):
			r = unicode.ReplacementChar
		}
		if clean.Len()+len(string(r)) > limit {
			return clean.String() + "…"
		}
		clean.WriteRune(r)
	}
	return clean.String()
}
