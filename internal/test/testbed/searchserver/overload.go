package searchserver

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
)

// Rejection is how an overloaded server refuses a request or a bulk item.
const Rejection = `{"status":429,"error":{"type":"es_rejected_execution_exception","reason":"queue is full"}}`

// RejectHalf answers a bulk of writes as an overloaded server does: only the
// first, third and so on of its items reach upstream.
func RejectHalf(w http.ResponseWriter, r *http.Request, body []byte, upstream http.Handler) {
	items := slices.Collect(slices.Chunk(slices.Collect(bytes.Lines(body)), 2))
	var passed []byte
	for i := 0; i < len(items); i += 2 {
		passed = append(passed, slices.Concat(items[i]...)...)
	}
	r, recorder := r.Clone(r.Context()), httptest.NewRecorder()
	r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(passed)), int64(len(passed))
	upstream.ServeHTTP(recorder, r)

	var answer, merged struct {
		Items []json.RawMessage `json:"items"`
	}
	if json.Unmarshal(recorder.Body.Bytes(), &answer) != nil || len(answer.Items) == 0 {
		http.Error(w, recorder.Body.String(), recorder.Code)
		return
	}
	for _, item := range answer.Items {
		merged.Items = append(merged.Items, item, json.RawMessage(`{"index":`+Rejection+`}`))
	}
	merged.Items = merged.Items[:len(items)]
	_ = json.NewEncoder(w).Encode(merged) // the client may have hung up
}
