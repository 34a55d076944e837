package receiver

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"strconv"
	"time"

	"github.com/muster-metrics/muster/internal/alerts/notice"
)

// DingTalk is a custom robot of a DingTalk group.
type DingTalk struct {
	URL    string `json:"url" doc:"A secret"`
	Secret string `json:"secret,omitempty" doc:"For a robot that wants a signature"`
}

var dingTalkCodes = map[int]Failure{
	410100: {Wait: 10 * time.Minute},
	310000: {Permanent: true}, 300005: {Permanent: true}, 400101: {Permanent: true}, 400102: {Permanent: true},
	400106: {Permanent: true}, 400013: {Permanent: true}, 90030: {Permanent: true},
	430101: {Content: true}, 430102: {Content: true}, 430103: {Content: true}, 430104: {Content: true}, 460101: {Content: true},
}

func (s *DingTalk) check() error      { return checkURL(s.URL) }
func (s *DingTalk) address() string   { return s.URL }
func (s *DingTalk) secrets() []secret { return []secret{{"url", &s.URL}, {"secret", &s.Secret}} }

// pace stays under 20 messages a minute. One more would block the robot for ten minutes.
func (s *DingTalk) pace() Pace {
	return Pace{Gap: 3500 * time.Millisecond, Destination: queryValue(s.URL, "access_token")}
}

func (s *DingTalk) send(ctx context.Context, d delivery) (int, *Failure) {
	address, _ := url.Parse(s.URL) // it was checked
	if s.Secret != "" {
		query, timestamp := address.Query(), strconv.FormatInt(time.Now().UnixMilli(), 10)
		query.Set("timestamp", timestamp)
		query.Set("sign", sign(s.Secret, timestamp+"\n"+s.Secret))
		address.RawQuery = query.Encode()
	}
	body, groups := d.fitted(19_000, textMessage)
	return groups, d.postToRobot(ctx, address.String(), body, dingTalkCodes)
}

// textMessage is plain text, because neither DingTalk nor WeCom has a way to escape a name in markdown.
func textMessage(n notice.Notice) object {
	return object{"msgtype": "text", "text": object{"content": n.String()}}
}

func sign(key, message string) string {
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func queryValue(address, name string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return u.Query().Get(name)
}
