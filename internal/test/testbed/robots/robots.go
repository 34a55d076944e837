// Package robots has fakes of the services that alerts are sent to. Each is a plain http.Handler that answers on
// any path, and enforces its service's documented signing, size and rate by time.Now.
package robots

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// keyword is what the robots that can demand a word do demand.
const keyword = "Muster"

// A Message is a request that a robot has taken.
type Message struct {
	Time time.Time
	// Text has all that a reader would see, and the links.
	Text string
	// Mentions says that the message would have notified a person or a whole group.
	Mentions bool
	// Action, DedupKey and Severity are PagerDuty's.
	Action, DedupKey, Severity string
}

// A Refusal is a request that a robot has not taken.
type Refusal struct {
	Time time.Time
	// Code is the service's own, or else the HTTP status.
	Code   int
	Reason string
}

// A Robot is one destination at a service. It is safe for concurrent use.
type Robot struct {
	// judge is called with mu held. It returns a zero Refusal if the message is taken.
	judge func(r *http.Request, body []byte) (Message, Refusal)
	// answer gets a zero Refusal if the message was taken.
	answer func(http.ResponseWriter, Refusal)

	mu           sync.Mutex
	taken        []Message
	refused      []Refusal
	banned       string
	blockedUntil time.Time
}

func (b *Robot) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(io.LimitReader(r.Body, 1<<20))
	b.mu.Lock()
	if err != nil || r.Method != http.MethodPost || !strings.HasPrefix(r.Header.Get("Content-Type"), "application/json") {
		b.refused = append(b.refused, Refusal{time.Now(), http.StatusBadRequest, "no POST of JSON"})
		b.mu.Unlock()
		w.WriteHeader(http.StatusBadRequest)
		return
	}
	message, refusal := b.judge(r, body)
	if refusal.Code == 0 {
		message.Time = time.Now()
		b.taken = append(b.taken, message)
	} else {
		refusal.Time = time.Now()
		b.refused = append(b.refused, refusal)
	}
	b.mu.Unlock()
	b.answer(w, refusal)
}

// Taken returns the messages that were taken, the oldest first.
func (b *Robot) Taken() []Message {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.taken)
}

// Refused returns the requests that were refused, the oldest first.
func (b *Robot) Refused() []Refusal {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.refused)
}

// Ban makes a DingTalk robot refuse each message that holds the text, as it does with a link that it finds unsafe.
func (b *Robot) Ban(text string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.banned = text
}

// full reports whether limit messages were taken within the last period.
func (b *Robot) full(limit int, period time.Duration) bool {
	return len(b.taken) >= limit && time.Since(b.taken[len(b.taken)-limit].Time) < period
}

func refuse(code int, reason string) (Message, Refusal) {
	return Message{}, Refusal{Code: code, Reason: reason}
}
