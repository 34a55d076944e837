// Package muster runs real muster processes on loopback, and reads them through
// their HTTP routes as a user would.
package muster

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A Binary is the path of a built muster.
type Binary string

// With compiles muster. The binary and its directory, which use may write to, last until use returns.
func With(ctx context.Context, use func(binary Binary, dir string) error) error {
	dir, err := os.MkdirTemp("", "muster-testbed-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path := filepath.Join(dir, "muster")
	if err := daemon.BuildGo(ctx, "cmd/muster", path); err != nil {
		return err
	}
	return use(Binary(path), dir)
}

// LastRelease returns the binary of the release that users upgrade from.
func LastRelease(ctx context.Context) (Binary, error) {
	path, err := daemon.BuildLastRelease(ctx)
	return Binary(path), err
}

// Command returns a run of the binary that no MUSTER_ variable of ours affects.
func (b Binary) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(string(b), args...)
	cmd.Env = daemon.Environ()
	return cmd
}

// A Node is one "muster serve", which keeps its address, directory and log
// across restarts. Starting and stopping it is not safe for concurrent use.
type Node struct {
	Client
	*daemon.Process // nil before the first start
	// Flags follow the testbed's own, and so override them.
	Flags []string
	// Env is added to its environment.
	Env []string
	// Binary is what the next start runs.
	Binary Binary

	dir string
}

// Node prepares a node with its data and its log in dir.
func (b Binary) Node(dir string, flags ...string) (*Node, error) {
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return nil, err
	}
	return &Node{Client: Client{Addr: daemon.Addr(ports[0])}, Flags: flags, Binary: b, dir: dir}, os.MkdirAll(dir, 0o750)
}

// DataDir returns the node's --data-dir.
func (n *Node) DataDir() string { return filepath.Join(n.dir, "data") }

// Launch starts the process, and does not wait for it.
func (n *Node) Launch() (err error) {
	cmd := n.Binary.Command(append([]string{"serve", "--listen", n.Addr, "--data-dir", n.DataDir(), "--profiling"}, n.Flags...)...)
	cmd.Env = append(append(cmd.Env, n.Env...), "MUSTER_ALLOW_TARGETS=127.0.0.0/8") // as a flag it would add to the one in Flags
	n.Process, err = daemon.Start(filepath.Join(n.dir, "muster.log"), cmd)
	return err
}

// Start returns once the node is ready.
func (n *Node) Start(ctx context.Context) error {
	if err := n.Launch(); err != nil {
		return err
	}
	return n.Await(ctx, func() error { return n.Ready(ctx) })
}

// Close kills the node. It returns an error if any of its runs raced or panicked.
func (n *Node) Close() error {
	if n.Process == nil {
		return nil
	}
	n.Kill()
	output := n.Output()
	for _, sign := range []string{"WARNING: DATA RACE", "\npanic: ", "panic serving", "a run panicked", "\nfatal error: "} {
		if at := strings.Index(output, sign); at >= 0 {
			return fmt.Errorf("node %s: %.4000s", n.Addr, output[at:])
		}
	}
	return nil
}
