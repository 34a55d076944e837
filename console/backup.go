package console

import (
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/access/audit"
)

// backupStall is how long a client may take no more of a backup.
const backupStall = time.Minute

// backup streams the installation. A failure after the first byte is told inside the stream.
func (c console) backup(w http.ResponseWriter, r *http.Request) {
	if err := c.Rules.Audit.Note(r.Context(), audit.Entry{Action: "backup.make"}); err != nil {
		refuseWithProblem(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := c.Backup(r.Context(), patientWriter{w}); err != nil {
		c.Log.Warn("a backup failed", zap.Error(err))
	}
}

// A patientWriter puts off the server's time-out for as long as the client reads.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupStall)) // or the server's own stands
	return w.ResponseWriter.Write(p)
}
