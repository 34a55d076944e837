package receiver

import (
	"context"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// Slack is an incoming webhook.
type Slack struct {
	URL string `json:"url" doc:"A secret"`
}

const slackSectionBytes = 3000

var (
	slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace
	// slackError matches the replies that are known to hold no secret.
	slackError = regexp.MustCompile(`^(invalid_(payload|blocks|token)|no_(text|service|team)|team_disabled|action_prohibited|channel_(not_found|is_archived))$`)
)

func (s *Slack) check() error      { return checkURL(s.URL) }
func (s *Slack) address() string   { return s.URL }
func (s *Slack) secrets() []secret { return []secret{{"url", &s.URL}} }

// pace stays under one message a second.
func (s *Slack) pace() Pace { return Pace{Gap: 1500 * time.Millisecond} }

func (s *Slack) send(ctx context.Context, d delivery) (int, *Failure) {
	n, groups := d.notice(func(n notice.Notice) bool {
		sections := slackSections(n)
		return len(sections) <= 50 && len(encode(sections)) <= 30_000 &&
			!slices.ContainsFunc(sections, func(s slackText) bool { return len(s.Text) > slackSectionBytes })
	})
	var blocks []object
	for _, text := range slackSections(n) {
		blocks = append(blocks, object{"type": "section", "text": text})
	}
	reply, failure := d.post(ctx, s.URL, "", object{"text": slackEscape(n.Title), "mrkdwn": false, "blocks": blocks})
	if failure == nil && strings.TrimSpace(string(reply)) != "ok" {
		failure = notTheService()
	} else if failure != nil && slackError.Match(reply) {
		failure.Message += ": " + string(reply)
	}
	return groups, failure
}

type slackText struct {
	Type string `json:"type"`
	Text string `json:"text"`
}

// slackSections packs the lines into plain text. Only a link is markup.
func slackSections(n notice.Notice) []slackText {
	const plain = "plain_text"
	sections := []slackText{{plain, slackEscape(n.Title)}}
	for _, line := range n.Lines {
		switch last, text := &sections[len(sections)-1], slackEscape(line.Text); {
		case line.Link != "":
			sections = append(sections, slackText{"mrkdwn", "<" + slackEscape(line.Link) + "|" + text + ">"})
		case last.Type == plain && len(last.Text)+len(text) < slackSectionBytes:
			last.Text += "\n" + text
		default:
			sections = append(sections, slackText{plain, text})
		}
	}
	return sections
}
