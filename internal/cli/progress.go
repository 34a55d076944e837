package cli

import (
	"fmt"
	"io"
	"time"
)

// A progress shows how far an answer of several requests has come: on a terminal as one changing line, and elsewhere
// as a line for every 10 percent.
type progress struct {
	out     io.Writer
	live    bool
	tenth   int64
	shown   bool
	verb    string
	counted time.Time
}

func newProgress(out io.Writer, quiet bool) *progress {
	if quiet {
		out = io.Discard
	}
	_, live := terminal(out)
	return &progress{out: out, live: live, verb: "Read"}
}

func (p *progress) report(done, total int64, detail string) {
	percent := 100 * min(done, total) / max(1, total)
	if p.live {
		p.shown = true
		fmt.Fprintf(p.out, "\r%s %d%%, %s%s", p.verb, percent, detail, eraseLine)
	} else if percent/10 != p.tenth {
		p.tenth = percent / 10
		fmt.Fprintf(p.out, "%s %d%%, %s\n", p.verb, percent, detail)
	}
}

// count is report for work of unknown size. Off a terminal it prints a line every ten seconds.
func (p *progress) count(text string) {
	if p.live {
		p.shown = true
		fmt.Fprint(p.out, "\r", text, eraseLine)
	} else if time.Since(p.counted) >= 10*time.Second {
		p.counted = time.Now()
		fmt.Fprintln(p.out, text)
	}
}

// clear erases the progress line, so that other output can follow.
func (p *progress) clear() {
	if p.shown {
		p.shown = false
		fmt.Fprint(p.out, "\r"+eraseLine)
	}
}
