package receiver

import (
	"context"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// WeCom is a robot of a WeCom group.
type WeCom struct {
	URL string `json:"url" doc:"A secret"`
}

var weComCodes = map[int]Failure{45009: {Wait: time.Minute}, 93000: {Permanent: true}, 40058: {Content: true}}

func (s *WeCom) check() error      { return checkURL(s.URL) }
func (s *WeCom) address() string   { return s.URL }
func (s *WeCom) secrets() []secret { return []secret{{"url", &s.URL}} }

// pace stays under 20 messages a minute.
func (s *WeCom) pace() Pace {
	return Pace{Gap: 3500 * time.Millisecond, Destination: queryValue(s.URL, "key")}
}

func (s *WeCom) send(ctx context.Context, d delivery) (int, *Failure) {
	n, groups := d.notice(func(n notice.Notice) bool { return len(n.String()) <= 2048 })
	return groups, d.postToRobot(ctx, s.URL, textMessage(n), weComCodes)
}
