package e2e

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/creack/pty"
)

func TestTheCommandLineAgainstANode(t *testing.T) {
	s := serve(t)
	s.exact(s.ordinary("shop"))
	exits := func(status int, text string, args ...string) {
		t.Helper()
		command := binary.Command(args...)
		command.Env = append(command.Env, "MUSTER_URL=http://"+s.Addr)
		if output, _ := command.CombinedOutput(); command.ProcessState.ExitCode() != status || !strings.Contains(string(output), text) {
			t.Errorf("%q ended with %s and said %s\nwant %d and %q", args, command.ProcessState, output, status, text)
		}
	}
	exits(0, "1 machines: 0 failing", "targets")
	exits(2, "unknown flag", "search", "--nonsense")
	exits(4, `did you mean "shop"`, "query", "shpo")
	exits(5, "not_listening", "apps", "--from", "yesterday")

	// Each shell is typed at as a person would. "muster" on its path is the binary.
	home := t.TempDir()
	s.must(os.Symlink(binary.Command().Path, filepath.Join(home, "muster")))
	for _, shell := range []struct{ start, load string }{
		{"bash --norc", `eval "$(muster completion bash)"`},
		{"zsh -f", `autoload -U compinit; compinit -u; eval "$(muster completion zsh)"`},
		{"fish --no-config", "muster completion fish | source"},
	} {
		words := strings.Fields(shell.start)
		command := exec.CommandContext(s.ctx, words[0], words[1:]...)
		command.Dir, command.Env = home, []string{"HOME=" + home, "PATH=" + home + ":" + os.Getenv("PATH"), "TERM=dumb", "LANG=C.UTF-8", "MUSTER_URL=http://" + s.Addr}
		terminal, err := pty.Start(command)
		s.must(err)
		// Ctrl-A goes to the line's start, where "echo" makes the completed line show.
		fmt.Fprintf(terminal, "%s\rmuster sea\t订单 --ap\tsh\t--measures pass,peak_r\t\x01echo >line \rexit\r", shell.load)
		go func() { _, _ = io.Copy(io.Discard, terminal) }() // until the shell ends
		s.must(command.Wait())
		terminal.Close()
		line, err := os.ReadFile(filepath.Join(home, "line"))
		if want := "muster search 订单 --app shop --measures pass,peak_rt\n"; err != nil || string(line) != want {
			t.Errorf("%s completed %q (%v), want %q", words[0], line, err, want)
		}
		s.must(os.Remove(filepath.Join(home, "line")))
	}
}
