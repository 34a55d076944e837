package discovery

import (
	"slices"
	"time"
)

// longestSweep is the most time between two sweeps that is not taken for a
// pause of this process.
const longestSweep = 5 * time.Second

// A silenceWatch decides which machines have gone silent. Silence counts only
// while every node was listening, so an outage of ours expires nobody.
type silenceWatch struct {
	timeout time.Duration

	heard     map[string]time.Time // by canonical item
	nodes     []string             // the incarnations that answered last time
	listening time.Time            // since when all have
	swept     time.Time
}

// question asks only about machines not known to have been heard lately.
func (w *silenceWatch) question(items []item, now time.Time) Question {
	var question Question
	heard := make(map[string]time.Time, len(items))
	for _, it := range items {
		if it.Ephemeral {
			continue
		}
		last, known := w.heard[it.Value.name]
		if !known {
			last = now
		}
		if heard[it.Value.name] = last; now.Sub(last) > w.timeout/2 {
			question.Items = append(question.Items, it.Value.name)
		}
	}
	w.heard = heard
	return question
}

func (w *silenceWatch) hear(beats map[string]Beat, now time.Time) {
	for name, last := range beats {
		if at := now.Add(-last.Age); at.After(w.heard[name]) {
			w.heard[name] = at
		}
	}
}

// excuseImported starts their silence anew, which also gives a dashboard that has
// restarted a whole time-out to fill its list again.
func (w *silenceWatch) excuseImported(items []item, now time.Time) {
	for _, it := range items {
		if it.Value.Imported {
			w.heard[it.Value.name] = now
		}
	}
}

// silent takes the answers to the last question, and returns the items to remove.
func (w *silenceWatch) silent(items []item, answers []Answer, complete bool, now time.Time) []item {
	var nodes []string
	for _, answer := range answers {
		nodes, complete = append(nodes, answer.Incarnation), complete && !answer.Deaf
	}
	gone := slices.ContainsFunc(w.nodes, func(node string) bool { return !slices.Contains(nodes, node) })
	// The wall clock, unlike the monotonic one, also shows a suspended machine.
	if gone || !complete || len(nodes) == 0 || now.Round(0).Sub(w.swept.Round(0)) > longestSweep {
		w.listening = now
	}
	w.nodes, w.swept = nodes, now
	w.hear(youngest(answers, directBeats), now)
	w.hear(youngest(answers, listedBeats), now)
	if dashboardIsLost(answers) {
		w.excuseImported(items, now)
	}
	if now.Sub(w.listening) <= w.timeout {
		return nil
	}
	var silent []item
	for _, it := range items {
		if !it.Ephemeral && now.Sub(w.heard[it.Value.name]) > w.timeout {
			silent = append(silent, it)
		}
	}
	return silent
}
