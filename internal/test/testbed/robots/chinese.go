package robots

import (
	"cmp"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// codeIn200 answers with HTTP 200 whatever has happened, as the three Chinese services do.
func codeIn200(codeField, textField string) func(http.ResponseWriter, Refusal) {
	return func(w http.ResponseWriter, r Refusal) {
		_ = json.NewEncoder(w).Encode(map[string]any{codeField: r.Code, textField: cmp.Or(r.Reason, "ok")})
	}
}

func mac(key, message string) string {
	h := hmac.New(sha256.New, []byte(key))
	h.Write([]byte(message))
	return base64.StdEncoding.EncodeToString(h.Sum(nil))
}

// recent reports whether a timestamp, counted in the unit, is within an hour of now.
func recent(timestamp string, unit time.Duration) bool {
	n, err := strconv.ParseInt(timestamp, 10, 64)
	return err == nil && time.Since(time.Unix(0, n*int64(unit))).Abs() <= time.Hour
}

// textOf returns the content of a message of the type text, or nothing.
func textOf(body []byte) string {
	var m struct {
		Msgtype string
		Text    struct{ Content string }
	}
	if json.Unmarshal(body, &m) != nil || m.Msgtype != "text" {
		return ""
	}
	return m.Text.Content
}

// DingTalk returns a robot that demands the keyword Muster, and a signature if there is a secret.
func DingTalk(secret string) *Robot {
	b := &Robot{answer: codeIn200("errcode", "errmsg")}
	b.judge = func(r *http.Request, body []byte) (Message, Refusal) {
		text, timestamp := textOf(body), r.URL.Query().Get("timestamp")
		switch {
		case secret != "" && (!recent(timestamp, time.Millisecond) || r.URL.Query().Get("sign") != mac(secret, timestamp+"\n"+secret)):
			return refuse(310000, "sign not match")
		case time.Now().Before(b.blockedUntil):
			return refuse(410100, "send too fast")
		case b.full(20, time.Minute):
			b.blockedUntil = time.Now().Add(10 * time.Minute)
			return refuse(410100, "send too fast")
		case len(body) > 20_000:
			return refuse(460101, "message too long")
		case !strings.Contains(text, keyword):
			return refuse(310000, "keywords not in content")
		case b.banned != "" && strings.Contains(text, b.banned):
			return refuse(430101, "unsafe link")
		}
		return Message{Text: text, Mentions: strings.Contains(text, "@")}, Refusal{}
	}
	return b
}

// WeCom returns a robot.
func WeCom() *Robot {
	b := &Robot{answer: codeIn200("errcode", "errmsg")}
	b.judge = func(_ *http.Request, body []byte) (Message, Refusal) {
		text := textOf(body)
		switch {
		case b.full(20, time.Minute):
			return refuse(45009, "api freq out of limit")
		case text == "":
			return refuse(44004, "empty content")
		case len(text) > 2048:
			return refuse(40058, "content exceed max length")
		}
		return Message{Text: text, Mentions: strings.Contains(text, "<@")}, Refusal{}
	}
	return b
}

// Feishu returns a robot that takes posts. It demands the keyword Muster, and a signature if there is a secret.
func Feishu(secret string) *Robot {
	b := &Robot{answer: codeIn200("code", "msg")}
	b.judge = func(_ *http.Request, body []byte) (Message, Refusal) {
		var m struct {
			Timestamp, Sign string
			Type            string `json:"msg_type"`
			Content         struct {
				Post map[string]struct {
					Title   string
					Content [][]struct{ Tag, Text, Href string }
				}
			}
		}
		switch {
		case json.Unmarshal(body, &m) != nil || m.Type != "post" || len(body) > 20_000:
			return refuse(9499, "Bad Request")
		case secret != "" && (!recent(m.Timestamp, time.Second) || m.Sign != mac(m.Timestamp+"\n"+secret, "")):
			return refuse(19021, "sign match fail")
		case b.full(100, time.Minute) || b.full(5, time.Second):
			return refuse(11232, "frequency limited")
		}
		var message Message
		for _, post := range m.Content.Post {
			message.Text += post.Title
			for _, line := range post.Content {
				for _, node := range line {
					if node.Tag == "a" && !strings.HasPrefix(node.Href, "http") {
						return refuse(9499, "Bad Request")
					}
					message.Text += "\n" + strings.TrimSpace(node.Text+" "+node.Href)
					message.Mentions = message.Mentions || node.Tag == "at" || strings.Contains(node.Text, "<at")
				}
			}
		}
		if !strings.Contains(message.Text, keyword) {
			return refuse(19024, "Key Words Not Found")
		}
		return message, Refusal{}
	}
	return b
}
