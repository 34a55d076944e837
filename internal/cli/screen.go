package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"
)

// Escape sequences for VT100-compatible terminals.
const (
	enterScreen = "\x1b[?1049h\x1b[?25l" // the alternate screen, with no cursor
	leaveScreen = "\x1b[?25h\x1b[?1049l"
	goHome      = "\x1b[H"
	eraseLine   = "\x1b[K"
)

// A screen is a whole terminal.
type screen struct {
	keyboard *os.File
	out      io.Writer
	outFD    int
	drawn    []string
	width    int
}

// newScreen reports whether both input and output are a terminal that supports escape sequences.
func newScreen(keyboard *os.File, out io.Writer) (*screen, bool) {
	fd, is := terminal(out)
	return &screen{keyboard: keyboard, out: out, outFD: fd}, is && term.IsTerminal(int(keyboard.Fd())) && os.Getenv("TERM") != "dumb"
}

// show takes the terminal over while run lasts, and gives it back however that ends.
// The keyboard cannot be read again afterwards.
func (s *screen) show(run func(keys <-chan byte)) (err error) {
	fd := int(s.keyboard.Fd())
	before, err := term.MakeRaw(fd)
	if err != nil {
		return err
	}
	fmt.Fprint(s.out, enterScreen)
	keys, ended := make(chan byte), make(chan struct{})
	defer func() {
		close(ended)
		fmt.Fprint(s.out, leaveScreen)
		err = errors.Join(err, term.Restore(fd, before))
	}()
	go func() {
		defer close(keys)
		for key := make([]byte, 1); ; {
			if _, err := io.ReadFull(s.keyboard, key); err != nil {
				return
			}
			select {
			case keys <- key[0]:
			case <-ended:
				return
			}
		}
	}()
	run(keys)
	return nil
}

func (s *screen) size() (width, height int) {
	width, height, err := term.GetSize(s.outFD)
	if err != nil || width < 1 || height < 1 {
		width, height = 80, 24
	}
	if width != s.width {
		s.width, s.drawn = width, nil
	}
	return width, height
}

// draw writes only on a change, so that text can be selected.
func (s *screen) draw(lines []string) {
	if !slices.Equal(lines, s.drawn) {
		s.drawn = lines
		fmt.Fprint(s.out, goHome+eraseLine+strings.Join(lines, "\r\n"+eraseLine))
	}
}
