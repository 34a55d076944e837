package robots

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// byStatus answers a refusal with its code as the HTTP status.
func byStatus(success int, body string) func(http.ResponseWriter, Refusal) {
	return func(w http.ResponseWriter, r Refusal) {
		if r.Code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.WriteHeader(cmp.Or(r.Code, success))
		_, _ = io.WriteString(w, cmp.Or(r.Reason, body))
	}
}

// Slack returns an incoming webhook that allows no burst.
func Slack() *Robot {
	b := &Robot{answer: byStatus(http.StatusOK, "ok")}
	b.judge = func(_ *http.Request, body []byte) (Message, Refusal) {
		var m struct {
			Text   string
			Blocks []struct{ Text struct{ Text string } }
		}
		switch {
		case json.Unmarshal(body, &m) != nil || len(m.Blocks) > 50 || utf8.RuneCountInString(m.Text) > 40_000:
			return refuse(http.StatusBadRequest, "invalid_payload")
		case m.Text == "" && len(m.Blocks) == 0:
			return refuse(http.StatusBadRequest, "no_text")
		case b.full(1, time.Second):
			return refuse(http.StatusTooManyRequests, "rate_limited")
		}
		var sections []string
		for _, block := range m.Blocks {
			if n := utf8.RuneCountInString(block.Text.Text); n == 0 || n > 3000 {
				return refuse(http.StatusBadRequest, "invalid_blocks")
			}
			sections = append(sections, block.Text.Text)
		}
		text := cmp.Or(strings.Join(sections, "\n"), m.Text)
		return Message{
			Text:     strings.NewReplacer("&amp;", "&", "&lt;", "<", "&gt;", ">").Replace(text),
			Mentions: strings.Contains(m.Text+text, "<!") || strings.Contains(m.Text+text, "<@"),
		}, Refusal{}
	}
	return b
}

// Teams returns a workflow that takes one card of rich text.
func Teams() *Robot {
	b := &Robot{answer: byStatus(http.StatusAccepted, "")}
	b.judge = func(_ *http.Request, body []byte) (Message, Refusal) {
		var m struct {
			Type        string
			Attachments []struct {
				ContentType string
				Content     struct {
					Type, Version string
					Body          []struct {
						Inlines []struct {
							Text         string
							SelectAction struct{ URL string }
						}
					}
				}
			}
		}
		switch {
		case len(body) > 28_000:
			return refuse(http.StatusRequestEntityTooLarge, "too large")
		case json.Unmarshal(body, &m) != nil || m.Type != "message" || len(m.Attachments) != 1,
			m.Attachments[0].ContentType != "application/vnd.microsoft.card.adaptive",
			m.Attachments[0].Content.Type != "AdaptiveCard" || m.Attachments[0].Content.Version == "":
			return refuse(http.StatusBadRequest, "no card")
		case b.full(4, time.Second):
			return refuse(http.StatusTooManyRequests, "too fast")
		}
		var lines []string
		for _, block := range m.Attachments[0].Content.Body {
			for _, run := range block.Inlines {
				lines = append(lines, strings.TrimSpace(run.Text+" "+run.SelectAction.URL))
			}
		}
		text := strings.Join(lines, "\n")
		return Message{Text: text, Mentions: strings.Contains(text, "<at>")}, Refusal{}
	}
	return b
}

// PagerDuty returns the Events API of the integration with the routing key.
func PagerDuty(key string) *Robot {
	b := &Robot{answer: byStatus(http.StatusAccepted, `{"status":"success","message":"Event processed"}`)}
	b.judge = func(r *http.Request, body []byte) (Message, Refusal) {
		var m struct {
			Key      string `json:"routing_key"`
			Action   string `json:"event_action"`
			DedupKey string `json:"dedup_key"`
			Link     string `json:"client_url"`
			Payload  struct {
				Summary, Source, Severity string
				Details                   struct{ Details string } `json:"custom_details"`
			}
		}
		err := json.Unmarshal(body, &m)
		p := m.Payload
		isTrigger := m.Action == "trigger" && p.Summary != "" && len(p.Summary) <= 1024 && p.Source != "" &&
			slices.Contains([]string{"critical", "error", "warning", "info"}, p.Severity)
		isChange := strings.Contains(r.URL.Path, "/change/") && m.Action == "" && p.Summary != "" && len(p.Summary) <= 1024
		switch {
		case err != nil || len(body) > 512<<10 || len(m.Key) != 32 || m.Key != key || len(m.DedupKey) > 255,
			!isTrigger && !isChange && (m.Action != "resolve" || m.DedupKey == ""):
			return refuse(http.StatusBadRequest, `{"status":"invalid event"}`)
		case b.full(120, time.Minute):
			return refuse(http.StatusTooManyRequests, `{"status":"throttle event"}`)
		}
		text := strings.TrimSpace(p.Summary + "\n" + p.Details.Details + "\n" + m.Link)
		return Message{Text: text, Action: m.Action, DedupKey: m.DedupKey, Severity: p.Severity}, Refusal{}
	}
	return b
}
