package daemon

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

// BuildGo compiles a command of this module, such as "cmd/muster", to path. It has the race detector only if
// MUSTER_TEST_RACE is set: with it, the many processes of a suite need more than two cores to meet their time-outs.
func BuildGo(ctx context.Context, command, path string) error {
	return buildGoIn(ctx, "", command, path, os.Getenv("MUSTER_TEST_RACE") != "")
}

// LastRelease is the commit of the release that users upgrade from.
const LastRelease = "9b388e9"

// BuildLastRelease returns the path of muster as of LastRelease, built from the
// checkout's history without the race detector. The binary is kept in ToolsDir.
func BuildLastRelease(ctx context.Context) (string, error) {
	path := filepath.Join(ToolsDir(), "muster-"+LastRelease)
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	dir, err := os.MkdirTemp(ToolsDir(), "release-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	extract := exec.CommandContext(ctx, "bash", "-ec", `set -o pipefail; git -C "$(git rev-parse --show-toplevel)" archive "$0" | tar -x -C "$1"`, LastRelease, dir)
	if output, err := extract.CombinedOutput(); err != nil {
		return "", fmt.Errorf("read commit %s, which a shallow clone lacks: %w\n%s", LastRelease, err, output)
	}
	built := filepath.Join(dir, "muster")
	if err := buildGoIn(ctx, dir, "cmd/muster", built, false); err != nil {
		return "", err
	}
	return path, os.Rename(built, path)
}

func buildGoIn(ctx context.Context, dir, command, path string, race bool) error {
	args := []string{"build", "-buildvcs=false", "-ldflags=-w", "-o", path}
	cgo := "CGO_ENABLED=0" // as in a release
	if race {
		args, cgo = append(args, "-race"), "CGO_ENABLED=1"
	}
	build := exec.CommandContext(ctx, "go", append(args, "github.com/muster-metrics/muster/"+command)...)
	build.Dir = dir
	build.Env = append(build.Environ(), cgo)
	if output, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", command, err, output)
	}
	return nil
}
