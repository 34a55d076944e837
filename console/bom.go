package console

import (
	"io"
	"net/http"
	"strconv"
)

// withBOM returns a writer that puts a byte order mark before a CSV answer, if the request has bom=true.
func withBOM(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
	if wanted, _ := strconv.ParseBool(r.URL.Query().Get("bom")); wanted {
		return &bomWriter{ResponseWriter: w}
	}
	return w
}

type bomWriter struct {
	http.ResponseWriter
	started bool
}

func (w *bomWriter) Write(data []byte) (int, error) {
	if !w.started && w.Header().Get("Content-Type") == csvType {
		if _, err := io.WriteString(w.ResponseWriter, "\ufeff"); err != nil {
			return 0, err
		}
	}
	w.started = true
	return w.ResponseWriter.Write(data)
}

// Unwrap is for http.ResponseController.
func (w *bomWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }
