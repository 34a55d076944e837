// Package daemon runs the processes of the testbed.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	// startTimeout allows for a JVM on a busy machine.
	startTimeout = 3 * time.Minute
	stopTimeout  = 30 * time.Second
)

// ErrNotInstalled reports that a program is missing.
var ErrNotInstalled = errors.New("not installed: run scripts/install-test-tools")

// ErrShort reports that a test wanted a server or a build, which "go test -short" leaves out.
var ErrShort = errors.New("-short starts no server")

// RefuseIfShort returns ErrShort in a short run of the tests.
func RefuseIfShort() error {
	if testing.Testing() && flag.Parsed() && testing.Short() {
		return ErrShort
	}
	return nil
}

// ToolsDir is where scripts/install-test-tools puts what it fetches.
func ToolsDir() string { return cmp.Or(os.Getenv("MUSTER_TEST_TOOLS"), "/var/tmp/muster-test-tools") }

// Environ returns this process's environment without Muster's settings.
func Environ() []string {
	own := slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "MUSTER_") })
	return append(own, "LANGUAGE=en") // tests read the command line's messages
}

// Require ends the test if starting a server failed. A server that is not
// installed is a skip, except in CI, and so is any in a short run.
func Require(t testing.TB, err error) {
	t.Helper()
	if errors.Is(err, ErrShort) || errors.Is(err, ErrNotInstalled) && os.Getenv("CI") != "true" {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
}

// Poll calls check until it succeeds. When ctx ends or the time is up, it
// returns the last error.
func Poll(ctx context.Context, limit time.Duration, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for pause := 25 * time.Millisecond; ; pause = min(pause*3/2, time.Second/2) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return err
		}
	}
}

// Pause sleeps, unless ctx ends first.
func Pause(ctx context.Context, duration time.Duration) error {
	if !sleep.For(ctx, duration) {
		return ctx.Err()
	}
	return nil
}

// A Process is one run of a program. On Linux it dies with this process.
type Process struct {
	cmd     *exec.Cmd
	logPath string
	// alive ends when the process has, and exit is then set.
	alive context.Context
	exit  error
}

// Start runs cmd, and appends its output to the file at logPath.
func Start(logPath string, cmd *exec.Cmd) (*Process, error) {
	if err := RefuseIfShort(); err != nil {
		return nil, err
	}
	if errors.Is(cmd.Err, exec.ErrNotFound) {
		return nil, fmt.Errorf("%s is %w", cmd.Path, ErrNotInstalled)
	}
	output, err := os.OpenFile(logPath, os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr = output, output
	confine(cmd)
	alive, exited := context.WithCancel(context.Background())
	p, started := &Process{cmd: cmd, logPath: logPath, alive: alive}, make(chan error)
	go func() {
		defer exited()
		// The kernel kills the child when the thread that started it ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		if started <- err; err == nil {
			p.exit = cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", cmd.Path, err)
	}
	return p, nil
}

// Await polls until ready succeeds. It fails with the end of the output if the
// process exits, ctx ends or three minutes pass.
func (p *Process) Await(ctx context.Context, ready func() error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.alive, cancel)()
	err := Poll(ctx, startTimeout, ready)
	if err == nil {
		return nil
	}
	if !p.Running() {
		err = errors.New(p.cmd.ProcessState.String())
	}
	output := p.Output()
	return fmt.Errorf("%s is not ready: %w\n%s", p.cmd.Path, err, output[max(0, len(output)-4000):])
}

// Output returns the log file, or why it cannot be read.
func (p *Process) Output() string {
	output, err := os.ReadFile(p.logPath)
	if err != nil {
		return err.Error()
	}
	return string(output)
}

// Pid returns the process id.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Running reports whether there is a process that has yet to exit.
func (p *Process) Running() bool { return p != nil && p.alive.Err() == nil }

// Signal sends a signal to the process alone.
func (p *Process) Signal(signal os.Signal) error { return p.cmd.Process.Signal(signal) }

// Wait returns nil once the process has exited with status 0.
func (p *Process) Wait(ctx context.Context) error {
	select {
	case <-p.alive.Done():
		return p.exit
	case <-ctx.Done():
		return fmt.Errorf("%s is still running: %w", p.cmd.Path, ctx.Err())
	}
}

// Stop sends SIGTERM, and waits as Wait does for up to half a minute.
func (p *Process) Stop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stopTimeout)
	defer cancel()
	return errors.Join(p.Signal(syscall.SIGTERM), p.Wait(ctx))
}

// Kill ends the process, if any, as a crash would, and waits until it is gone.
func (p *Process) Kill() {
	if p.Running() {
		_ = kill(p.cmd.Process) // it may have just exited
		<-p.alive.Done()
	}
}
