package discovery

import (
	"slices"
	"time"
)

// maxPollInterval is the longest normal time between two polls. A longer one means that this process was paused.
const maxPollInterval = 5 * time.Second

// A silenceWatch decides which machines have gone silent. Silence counts only while every node was receiving
// heartbeats, so an outage of Muster expires no machine.
type silenceWatch struct {
	timeout time.Duration

	heard     map[string]time.Time // by canonical item
	nodes     []string             // the incarnations that answered last time
	listening time.Time            // since when all nodes have answered without a break
	swept     time.Time
}

// question returns the next poll. It leaves out the machines that are known to have been heard lately.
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
		heard[it.Value.name] = last
		if now.Sub(last) > w.timeout/2 {
			question.Items = append(question.Items, it.Value.name)
		}
	}
	w.heard = heard
	return question
}

func (w *silenceWatch) hear(beats map[string]Beat, now time.Time) {
	for name, last := range beats {
		before, watched := w.heard[name]
		if at := now.Add(-last.Age); watched && at.After(before) {
			w.heard[name] = at
		}
	}
}

// resetImported restarts the time-out of the machines that came from the stock dashboard. A dashboard that has
// restarted then gets a whole time-out to fill its list again.
func (w *silenceWatch) resetImported(items []item, now time.Time) {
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
		nodes, complete = append(nodes, answer.Incarnation), complete && !answer.MayMissBeats
	}
	gone := slices.ContainsFunc(w.nodes, func(node string) bool { return !slices.Contains(nodes, node) })
	// The wall clock, unlike the monotonic one, also shows a suspended machine.
	if gone || !complete || len(nodes) == 0 || now.Round(0).Sub(w.swept.Round(0)) > maxPollInterval {
		w.listening = now
	}
	w.nodes, w.swept = nodes, now
	w.hear(newestBeats(answers, directBeats), now)
	w.hear(newestBeats(answers, listedBeats), now)
	if dashboardIsUnreachable(answers) {
		w.resetImported(items, now)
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
