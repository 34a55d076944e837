package console

import (
	"net/http"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/access/audit"
)

// backupStall is how long a backup waits for a client that has stopped reading.
const backupStall = time.Minute

// backup streams a backup of the installation. A failure after the first byte is reported inside the stream.
func (c console) backup(w http.ResponseWriter, r *http.Request) {
	if err := c.Rules.Audit.Note(r.Context(), audit.Entry{Action: "backup.make"}); err != nil {
		refuseWithProblem(w, err)
		return
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	if err := c.Backup(r.Context(), deadlineExtender{w}); err != nil {
		c.Log.Warn("a backup failed", zap.Error(err))
	}
}

// A deadlineExtender moves the write deadline forward with each write.
type deadlineExtender struct{ http.ResponseWriter }

func (w deadlineExtender) Write(p []byte) (int, error) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(backupStall)) // on failure the server's own deadline applies
	return w.ResponseWriter.Write(p)
}
