package discovery

import (
	"context"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// A Question asks a node for its last heartbeat from each of the items.
type Question struct {
	Items []string `json:"items"`
}

// An Answer is one node's last heartbeats by item, and the node's own state.
type Answer struct {
	Incarnation string          `json:"incarnation"`
	Beats       map[string]Beat `json:"beats"`
	Receiver    ReceiverStatus  `json:"hearing,omitzero"`
	// MayMissBeats says that heartbeats may not be reaching the node. Only older nodes, which send no Receiver, set it.
	MayMissBeats bool `json:"deaf,omitempty"`

	// Listed are the last heartbeats to the stock dashboard, if the node follows one.
	Listed         map[string]Beat `json:"listed,omitempty"`
	Dashboard      DashboardState  `json:"sight,omitempty"`
	DashboardError string          `json:"dashboardError,omitempty"`
}

func directBeats(a Answer) map[string]Beat { return a.Beats }
func listedBeats(a Answer) map[string]Beat { return a.Listed }

// A Beat is a machine's last heartbeat.
type Beat struct {
	// Age is sent instead of a time, so that nodes' clocks need not agree.
	Age    time.Duration `json:"age"`
	Source netip.Addr    `json:"source"`
	Clock  time.Time     `json:"clock,omitzero"` // the machine's own
	// Listed says that the heartbeat went to the stock dashboard, which does not tell its source.
	Listed bool `json:"listed,omitempty"`
}

// Heard is false for the zero Beat.
func (b Beat) Heard() bool { return b.Source.IsValid() || b.Listed }

type beat struct {
	at, clock time.Time
	source    netip.Addr
}

// A beatCache holds the last heartbeat of each item. It is safe for concurrent use.
type beatCache struct {
	mu     sync.Mutex
	beats  map[string]beat
	pruned time.Time
}

func (c *beatCache) add(item string, latest beat, config Config) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if latest.at.Sub(c.pruned) > config.Timeout {
		maps.DeleteFunc(c.beats, func(_ string, b beat) bool { return latest.at.Sub(b.at) > 2*config.Timeout })
		c.pruned = latest.at
	}
	// The bound leaves room for a whole fleet and its replacement.
	if before, known := c.beats[item]; known && !latest.at.Before(before.at) || !known && len(c.beats) < 2*config.MaxMachines {
		c.beats[item] = latest
	}
}

// Answer tells what this node has heard.
func (d *Discovery) Answer(question Question) Answer {
	state, err := d.dashboardState() // read first: DashboardReachable promises that the beats of that read are included
	answer := Answer{Incarnation: d.incarnation, Beats: d.direct.find(question, false), Listed: d.listed.find(question, true), Dashboard: state}
	answer.Receiver = d.receiver.check(d.config.Ready == nil || d.config.Ready())
	answer.Receiver.Backlog = d.backlog.age(time.Now())
	if err != nil {
		answer.DashboardError = err.Error()
	}
	return answer
}

func (c *beatCache) find(question Question, listed bool) map[string]Beat {
	c.mu.Lock()
	defer c.mu.Unlock()
	beats, now := map[string]Beat{}, time.Now()
	for _, item := range question.Items {
		if b, known := c.beats[item]; known {
			beats[item] = Beat{Age: now.Sub(b.at), Source: b.source, Clock: b.clock, Listed: listed}
		}
	}
	return beats
}

// LastBeats asks all nodes for the targets' last heartbeats, by item. It leaves
// out what only a node that does not answer has heard.
func (d *Discovery) LastBeats(ctx context.Context, targets ...Listed) map[string]Beat {
	question := Question{Items: make([]string, len(targets))}
	for i, target := range targets {
		question.Items[i] = target.Name
	}
	answers, _ := d.config.Poll(ctx, question)
	beats, listed := newestBeats(answers, directBeats), newestBeats(answers, listedBeats)
	for _, target := range targets {
		if target.Imported {
			beats[target.Name] = listed[target.Name]
		}
	}
	return beats
}

func newestBeats(answers []Answer, of func(Answer) map[string]Beat) map[string]Beat {
	beats := map[string]Beat{}
	for _, answer := range answers {
		for item, b := range of(answer) {
			if other, known := beats[item]; !known || b.Age < other.Age {
				beats[item] = b
			}
		}
	}
	return beats
}

// Healthy reports whether the target is announcing itself, given its last beat
// or the zero Beat.
func (d *Discovery) Healthy(target Target, last Beat) bool {
	return target.Ephemeral || last.Heard() && last.Age <= d.config.Timeout
}

// maxBeatDelay is the longest that a heartbeat is assumed to travel.
const maxBeatDelay = time.Second

// Vouch reports whether the target is known to have still held its address
// after the given time: it has sent a heartbeat since, or it keeps its own item
// and that has lasted another time-out.
func (d *Discovery) Vouch(ctx context.Context, target Target, after time.Time) bool {
	elapsed := time.Since(after)
	if !target.Departed.IsZero() {
		return false
	}
	if target.Ephemeral && elapsed > d.config.Timeout {
		return true
	}
	name := target.Item()
	last := d.LastBeats(ctx, Listed{&target, name})[name]
	return last.Heard() && last.Age+maxBeatDelay < elapsed
}
