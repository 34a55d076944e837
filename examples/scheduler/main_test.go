package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

// lines receives what the example prints.
type lines chan string

func (l lines) Write(line []byte) (int, error) {
	select {
	case l <- strings.TrimSpace(string(line)):
	default: // the next firing prints it again
	}
	return len(line), nil
}

// await waits until the worker has measured a directory of makeDirs.
func (l lines) await(t *testing.T, worker string, dirs ...string) {
	t.Helper()
	for deadline := time.After(time.Minute); ; {
		select {
		case line := <-l:
			for _, dir := range dirs {
				if line == fmt.Sprintf("%s: %s uses 5 of 1000000 bytes", worker, dir) {
					return
				}
			}
		case <-deadline:
			t.Fatalf("%s measured none of %q", worker, dirs)
		}
	}
}

func makeDirs(t *testing.T) []string {
	dirs := []string{t.TempDir(), t.TempDir()}
	for _, dir := range dirs {
		if err := os.WriteFile(filepath.Join(dir, "file"), []byte("hello"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return dirs
}

func start(t *testing.T, servers, worker string, dirs []string) (printed lines, stop func()) {
	printed = make(lines, 100)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx, options{servers, worker, "* * * * * *", dirs}, log.New(printed, "", 0)); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return printed, func() { cancel(); running.Wait() }
}

func TestAlone(t *testing.T) {
	dirs := makeDirs(t)
	printed, _ := start(t, "", "a", dirs)
	for _, dir := range dirs {
		printed.await(t, "a", dir)
	}
}

func TestTwoCopiesShareAndHandOver(t *testing.T) {
	servers, dirs := strings.Join(zkserver.Addrs(t), ","), makeDirs(t)
	a, stopA := start(t, servers, "a", dirs)
	b, _ := start(t, servers, "b", dirs)
	a.await(t, "a", dirs...)
	b.await(t, "b", dirs...)
	stopA()
	for _, dir := range dirs {
		b.await(t, "b", dir)
	}
}
