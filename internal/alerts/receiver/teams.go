package receiver

import (
	"context"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// Teams is a workflow that posts a card.
type Teams struct {
	URL string `json:"url" doc:"A secret"`
}

func (s *Teams) check() error      { return checkURL(s.URL) }
func (s *Teams) address() string   { return s.URL }
func (s *Teams) secrets() []secret { return []secret{{"url", &s.URL}} }
func (s *Teams) pace() Pace        { return Pace{Gap: 1500 * time.Millisecond} }

func (s *Teams) send(ctx context.Context, d delivery) (int, *Failure) {
	body, groups := d.fitted(24_000, teamsCard)
	_, failure := d.post(ctx, s.URL, "", body)
	return groups, failure
}

// teamsCard puts all text in runs, which take no markdown.
func teamsCard(n notice.Notice) object {
	var blocks []object
	for i, line := range append([]notice.Line{{Text: n.Title}}, n.Lines...) {
		run := object{"type": "TextRun", "text": line.Text}
		if i == 0 {
			run["weight"] = "Bolder"
		} else if line.Link != "" {
			run["selectAction"] = object{"type": "Action.OpenUrl", "url": line.Link}
		}
		blocks = append(blocks, object{"type": "RichTextBlock", "inlines": []object{run}})
	}
	return object{"type": "message", "attachments": []object{{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content":     object{"type": "AdaptiveCard", "version": "1.2", "body": blocks},
	}}}
}
