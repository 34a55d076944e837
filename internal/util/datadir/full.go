package datadir

import (
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.uber.org/zap"
	"golang.org/x/time/rate"
)

// checkRoomToOpen refuses a disk that has no room for a second copy of the logs. Pebble copies them into tables as it
// opens, and would try for ever.
func checkRoomToOpen(disk vfs.FS, dir string, files []fs.DirEntry) error {
	if disk == nil {
		disk = vfs.Default
	}
	needed := uint64(1 << 20)
	for _, file := range files {
		if info, err := file.Info(); err == nil && strings.HasSuffix(file.Name(), ".log") {
			needed += uint64(info.Size())
		}
	}
	if usage, err := disk.GetDiskUsage(dir); err == nil && usage.AvailBytes < needed {
		return fmt.Errorf("%w (%d KiB are free, and starting needs %d)", ErrFull, usage.AvailBytes>>10, needed>>10)
	}
	return nil
}

// backOff handles a failed flush or compaction, which Pebble repeats at once.
// The pause is short, because Pebble holds its lock meanwhile.
func backOff(log *zap.Logger) func(error) {
	logLimit := rate.Sometimes{Interval: 10 * time.Second}
	return func(err error) {
		logLimit.Do(func() { log.Error("cannot write a table; trying again", zap.Error(Explain(err))) })
		time.Sleep(100 * time.Millisecond)
	}
}
