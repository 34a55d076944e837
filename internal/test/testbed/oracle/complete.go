package oracle

import (
	"errors"
	"fmt"
	"time"
)

// ErrFalselyComplete reports an answer that says "complete" and is not what was logged.
var ErrFalselyComplete = errors.New("a wrong figure is called complete")

// A Point is what Muster answers about all of an app's resources in some seconds.
type Point struct {
	Range
	State       string
	Pass, Block int64
}

// CheckComplete holds each point that says "complete" to the samples, which must span all
// points. It returns how many of those had traffic.
func (s Samples) CheckComplete(points []Point) (checked int, err error) {
	bySecond := map[int64]Sum{}
	for key, sum := range s {
		bySecond[key.Second] = bySecond[key.Second].Plus(sum)
	}
	for _, p := range points {
		if p.State != "complete" {
			continue
		}
		var want Sum
		for second := p.First; second <= p.Last; second++ {
			want = want.Plus(bySecond[second])
		}
		if p.Pass != want.Pass || p.Block != want.Block {
			return checked, fmt.Errorf("%w: the %d s from %s have %d passes and %d blocks, but %d and %d were logged",
				ErrFalselyComplete, p.Last+1-p.First, time.Unix(p.First, 0).UTC().Format(time.TimeOnly), p.Pass, p.Block, want.Pass, want.Block)
		}
		if want.Lines > 0 {
			checked++
		}
	}
	return checked, nil
}
