//go:build !linux

package daemon

import (
	"os"
	"os/exec"
)

// DropRoot does nothing on this system.
func DropRoot(*exec.Cmd) error { return nil }

func confine(*exec.Cmd) {}

func kill(process *os.Process) error { return process.Kill() }
