package receiver

import (
	"context"
	"strconv"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// Feishu is a custom robot of a Feishu or Lark group.
type Feishu struct {
	URL    string `json:"url" doc:"A secret"`
	Secret string `json:"secret,omitempty" doc:"For a robot that wants a signature"`
}

var feishuCodes = map[int]Failure{
	11232: {Wait: 10 * time.Second}, 9499: {Content: true},
	19021: {Permanent: true}, 19022: {Permanent: true}, 19024: {Permanent: true},
}

func (s *Feishu) check() error      { return checkURL(s.URL) }
func (s *Feishu) address() string   { return s.URL }
func (s *Feishu) secrets() []secret { return []secret{{"url", &s.URL}, {"secret", &s.Secret}} }

// pace stays under 100 messages a minute.
func (s *Feishu) pace() Pace { return Pace{Gap: time.Second} }

func (s *Feishu) send(ctx context.Context, d delivery) (int, *Failure) {
	language := "en_us"
	if d.words.Chinese {
		language = "zh_cn"
	}
	// The text nodes of a post take no markup.
	body, groups := d.fitted(19_000, func(n notice.Notice) object {
		var lines [][]object
		for _, line := range n.Lines {
			node := object{"tag": "text", "text": line.Text}
			if line.Link != "" {
				node["tag"], node["href"] = "a", line.Link
			}
			lines = append(lines, []object{node})
		}
		return object{"msg_type": "post", "content": object{"post": object{language: object{"title": n.Title, "content": lines}}}}
	})
	if s.Secret != "" {
		timestamp := strconv.FormatInt(time.Now().Unix(), 10)
		body["timestamp"], body["sign"] = timestamp, sign(timestamp+"\n"+s.Secret, "")
	}
	return groups, d.postToRobot(ctx, s.URL, body, feishuCodes)
}
