package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/history/backup"
)

// Backup is the part of "muster backup" that opens no back end.
type Backup struct {
	File  string `arg:"" type:"path" help:"The file to make."`
	Quiet bool   `help:"Show no progress."`
	Node
}

// Download copies the node's backup.
func (b Backup) Download(ctx context.Context, to io.Writer) error {
	b.noTimeout = true
	response, err := b.send(ctx, http.MethodGet, "backup", nil, payload{})
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return b.responseError(response)
	}
	_, err = io.Copy(to, response.Body)
	return err
}

// WriteFile saves the backup that source writes, and checks it. The file gets its name only once it is complete and
// synced.
func (b Backup) WriteFile(ctx context.Context, command *kong.Context, source func(context.Context, io.Writer) error) error {
	if _, err := os.Lstat(b.File); err == nil {
		return BadUsage.Errorf("%s exists: choose another name, or remove it", b.File)
	}
	file, err := os.CreateTemp(filepath.Dir(b.File), filepath.Base(b.File)+".partial-")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()

	reader, writer := io.Pipe()
	sourceErr := make(chan error, 1)
	go func() {
		sourceErr <- source(ctx, io.MultiWriter(file, writer))
		_ = writer.Close() // closing a pipe never fails
	}()
	shown := newProgress(command.Stderr, b.Quiet)
	counts, err := backup.Check(reader, func(c backup.Counts) { shown.count("Copied " + c.String()) })
	shown.clear()
	_ = reader.Close()
	if cause := <-sourceErr; cause != nil && !errors.Is(cause, io.ErrClosedPipe) {
		return cause
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	if err := os.Rename(file.Name(), b.File); err != nil {
		return err
	}
	fmt.Fprintf(command.Stdout, "Saved %v in %s\n", counts, b.File)
	return nil
}

// Restore is the part of "muster restore" that opens no back end.
type Restore struct {
	File             string `arg:"" optional:"" type:"existingfile" help:"A file that \"muster backup\" made."`
	Quiet            bool   `help:"Show no progress."`
	TrustCoordinator bool   `help:"In place of a file: keep the older data that you have put back into the coordinator, and discard the store's later copy."`
}

// Validate is called by the parser.
func (r Restore) Validate() error {
	if r.TrustCoordinator == (r.File != "") {
		return errors.New("give a file or --trust-coordinator, and not both")
	}
	return nil
}

// RestoreInto restores the file.
func (r Restore) RestoreInto(ctx context.Context, command *kong.Context, target backup.Installation) error {
	if r.TrustCoordinator {
		if err := target.TrustCoordinator(ctx); err != nil {
			return err
		}
		return printLines(command.Stdout, []string{"The coordinator's rules, users and tokens now count. Start the nodes"})
	}
	file, err := os.Open(r.File)
	if err != nil {
		return err
	}
	defer file.Close()
	shown := newProgress(command.Stderr, r.Quiet)
	shown.verb = "Restored"
	counts, err := target.Restore(ctx, file, func(done, all backup.Counts) {
		shown.report(int64(done.Blocks+done.Rollups), int64(all.Blocks+all.Rollups), done.String())
	})
	shown.clear()
	if err != nil {
		return fmt.Errorf("restore %s: %w", r.File, err)
	}
	fmt.Fprintf(command.Stdout, "Restored %v\n", counts)
	return nil
}
