package cli

import (
	"context"
	"io"
	"os"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/rivo/uniseg"
	"golang.org/x/term"
)

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("it did not happen within a minute")
		}
	}
}

// A pseudoTerminal has the device that a program uses, and what was written to that.
type pseudoTerminal struct {
	t            *testing.T
	user, device *os.File

	mu    sync.Mutex
	shown strings.Builder
}

func openTerminal(t *testing.T, width uint16) *pseudoTerminal {
	user, device, err := pty.Open()
	must(t, err)
	must(t, pty.Setsize(user, &pty.Winsize{Cols: width, Rows: 8}))
	p := &pseudoTerminal{t: t, user: user, device: device}
	go func() { _, _ = io.Copy(p, user) }() // ends with an error when the device is closed
	t.Cleanup(func() { device.Close(); user.Close() })
	return p
}

func (p *pseudoTerminal) Write(text []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shown.Write(text)
}

func (p *pseudoTerminal) text() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shown.String()
}

// finish returns all that was written.
func (p *pseudoTerminal) finish() string {
	const end = "THE END"
	_, err := p.device.WriteString(end)
	must(p.t, err)
	eventually(p.t, func() bool { return strings.HasSuffix(p.text(), end) })
	return strings.TrimSuffix(p.text(), end)
}

// frame waits for a whole screen that has the text, and returns its lines.
func (p *pseudoTerminal) frame(text string) (lines []string) {
	p.t.Helper()
	eventually(p.t, func() bool {
		frames := strings.Split(p.text(), goHome)
		latest := strings.ReplaceAll(frames[len(frames)-1], eraseLine, "")
		lines = strings.Split(latest, "\r\n")
		return strings.Contains(latest, text) && strings.Contains(latest, "Sort: ")
	})
	return lines
}

func (p *pseudoTerminal) press(key string) {
	_, err := p.user.WriteString(key)
	must(p.t, err)
}

func (s *site) addRecentTraffic() {
	now := time.Now().Unix()
	s.machine("shop", 1, now-7200, now+600)
	s.Log("shop", 1, now-30, "blocked"+controlCharacters, calls(3600, 1800, 1))
	s.Log("shop", 1, now-30, strings.Repeat("订单", 50), calls(7200, 0, 9))
}

func TestTopPrintsOnceWithoutATerminal(t *testing.T) {
	s := newSite(t)
	s.addRecentTraffic()
	s.run("top --app shop --last 1h -n 1").has(OK, "PASS/S  BLOCK/S  EXCEPT/S", `\x7f"     1.0      0.5         0  1.0      3,600`+"\n\n", "1 of 1 machines")
}

func TestTopIsLiveAndRestoresTheTerminal(t *testing.T) {
	t.Setenv("TERM", "xterm")
	for _, ending := range []string{"q", "\x03", "a signal"} {
		s, terminal := startSite(t), openTerminal(t, 80)
		s.addRecentTraffic()
		before, err := term.GetState(int(terminal.device.Fd()))
		must(t, err)
		ctx, signal := context.WithCancel(t.Context())
		defer signal()
		ended := make(chan Status)
		go func() {
			ended <- execute(ctx, &QueryCommands{Top: Top{keyboard: terminal.device}}, terminal.device, terminal.device, s.url, "top", "--app=shop", "--last=1h", "-i1s")
		}()
		lines := terminal.frame("2 resources by block")
		for _, line := range lines {
			if uniseg.StringWidth(line) > 80 || strings.ContainsFunc(line, unprintable) || len(lines) != 8 || !strings.HasSuffix(lines[5], "7,200") {
				t.Fatalf("the screen is %q", lines)
			}
		}
		if ending == "q" {
			s.Log("shop", 1, time.Now().Unix()-30, "slow", calls(1, 0, 5000))
			terminal.frame("3 resources by block")
			terminal.press("r")
			eventually(t, func() bool { return strings.Contains(terminal.frame("by rt")[4], "slow") })
			terminal.press(" ")
			terminal.frame("PAUSED")
			s.failFrom.Store(1)
			terminal.press(" ")
			s.want("the last answer stays", strings.Contains(terminal.frame("STALE: no answer")[4], "slow"), "true")
		}
		if ending == "a signal" {
			signal()
		} else {
			terminal.press(ending)
		}
		status := <-ended
		after, err := term.GetState(int(terminal.device.Fd()))
		if err != nil || status != OK || !reflect.DeepEqual(before, after) || !strings.HasSuffix(terminal.finish(), leaveScreen) {
			t.Errorf("after %q the status is %d, and the terminal is %v (%v), want %v", ending, status, after, err, before)
		}
	}
}
