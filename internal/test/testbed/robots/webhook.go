package robots

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// A Payload is a call in Alertmanager's webhook format.
type Payload struct {
	// Time is when it arrived.
	Time time.Time `json:"-"`

	Version, GroupKey, Status, Receiver, ExternalURL string
	TruncatedAlerts                                  int
	GroupLabels, CommonLabels, CommonAnnotations     map[string]string
	Alerts                                           []Alert
}

// An Alert is one incident in a Payload.
type Alert struct {
	Status, GeneratorURL, Fingerprint string
	Labels, Annotations               map[string]string
	StartsAt, EndsAt                  time.Time
}

// A Webhook records payloads, and refuses any other format. Its zero value is ready, and it is safe for concurrent use.
type Webhook struct {
	failing atomic.Bool
	refused atomic.Int64

	mu    sync.Mutex
	taken []Payload
}

func (h *Webhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	payload, decoder := Payload{Time: time.Now()}, json.NewDecoder(r.Body)
	decoder.DisallowUnknownFields()
	switch err := decoder.Decode(&payload); {
	case h.failing.Load():
		h.refused.Add(1)
		w.WriteHeader(http.StatusServiceUnavailable)
	case err != nil || r.Method != http.MethodPost || payload.Version != "4":
		h.refused.Add(1)
		w.WriteHeader(http.StatusBadRequest)
	default:
		h.mu.Lock()
		defer h.mu.Unlock()
		h.taken = append(h.taken, payload)
	}
}

// SetFailing makes the webhook answer 503 and record nothing, or work again.
func (h *Webhook) SetFailing(failing bool) { h.failing.Store(failing) }

// Refused returns how many calls were not taken.
func (h *Webhook) Refused() int { return int(h.refused.Load()) }

// Taken returns the payloads that were taken, the oldest first.
func (h *Webhook) Taken() []Payload {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Clone(h.taken)
}
