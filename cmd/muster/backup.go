package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"
	"go.uber.org/zap/zapcore"

	"github.com/muster-metrics/muster/internal/cli"
	"github.com/muster-metrics/muster/internal/history/backup"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/store/embedded"
)

type backupCommand struct {
	cli.Backup
	backendFlags
}

func (*backupCommand) Help() string {
	return "It asks the running node at --url. With --data-dir, --appname, --zookeeper, --redis or --elasticsearch on the command line, it reads those itself."
}

func (c *backupCommand) Run(ctx context.Context, command *kong.Context) error {
	direct := slices.ContainsFunc(command.Path, func(p *kong.Path) bool {
		return p.Flag != nil && slices.Contains([]string{"data-dir", "appname", "zookeeper", "redis", "elasticsearch"}, p.Flag.Name)
	})
	if !direct {
		return c.WriteFile(ctx, command, c.Download)
	}
	if err := c.requireInstallation(); err != nil {
		return err
	}
	err := c.withInstallation(func(i backup.Installation) error { return c.WriteFile(ctx, command, i.Save) })
	if errors.Is(err, embedded.ErrLocked) {
		return fmt.Errorf("a node is running on %s: give its --url in place of --data-dir, or stop it", c.DataDir)
	}
	return err
}

type restoreCommand struct {
	cli.Restore
	backendFlags
}

func (*restoreCommand) Help() string {
	return "Give it the back ends that the nodes will run with, and start those afterwards."
}

func (c *restoreCommand) Run(ctx context.Context, command *kong.Context) error {
	if err := c.requireInstallation(); err != nil && c.TrustCoordinator {
		return err
	}
	return c.withInstallation(func(i backup.Installation) error { return c.RestoreInto(ctx, command, i) })
}

// requireInstallation refuses an embedded back end that is missing. Opening it would make an empty one, which would be
// mistaken for the installation's data.
func (f backendFlags) requireInstallation() error {
	for part, shared := range map[string]bool{"store": f.sharesStore(), "coordinator": f.sharesCoordinator()} {
		if _, err := os.Stat(filepath.Join(f.DataDir, f.Appname, part)); err != nil && !shared {
			return fmt.Errorf("there is no embedded %s: give the flags that the nodes run with: %w", part, err)
		}
	}
	return nil
}

func (f backendFlags) withInstallation(use func(backup.Installation) error) error {
	if err := f.check(); err != nil {
		return err
	}
	backends, err := f.open(logFlags{LogLevel: zapcore.WarnLevel}.logger())
	if err != nil {
		return err
	}
	return errors.Join(use(backup.Installation{Coordinator: backends.coordinator, Store: backends.store, Copy: safecopy.Stored{Documents: backends.store}}), backends.close())
}
