package discovery

import (
	"context"
	"maps"
	"net/netip"
	"sync"
	"time"
)

// A Question asks a node which machines it has heard.
type Question struct {
	Items []string `json:"items"`
}

// An Answer is one node's last beats, by item.
type Answer struct {
	Incarnation string          `json:"incarnation"`
	Beats       map[string]Beat `json:"beats"`
	Hearing     Hearing         `json:"hearing,omitzero"`
	// Deaf is how a node without a Hearing says that heartbeats may not be reaching it.
	Deaf bool `json:"deaf,omitempty"`

	// Listed are the last heartbeats to the stock dashboard, if the node follows one.
	Listed         map[string]Beat `json:"listed,omitempty"`
	Sight          Sight           `json:"sight,omitempty"`
	DashboardError string          `json:"dashboardError,omitempty"`
}

func directBeats(a Answer) map[string]Beat { return a.Beats }
func listedBeats(a Answer) map[string]Beat { return a.Listed }

// A Beat is a machine's last heartbeat.
type Beat struct {
	// Age travels instead of a time, so that nodes' clocks need not agree.
	Age    time.Duration `json:"age"`
	Source netip.Addr    `json:"source"`
	Clock  time.Time     `json:"clock,omitzero"` // the machine's own
	// Listed says that it went to the stock dashboard, which does not tell its source.
	Listed bool `json:"listed,omitempty"`
}

// Heard is false for the zero Beat.
func (b Beat) Heard() bool { return b.Source.IsValid() || b.Listed }

type beat struct {
	at, clock time.Time
	source    netip.Addr
}

// heard is this node's memory of heartbeats.
type heard struct {
	mu     sync.Mutex
	beats  map[string]beat
	pruned time.Time
}

func (h *heard) add(item string, latest beat, config Config) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if latest.at.Sub(h.pruned) > config.Timeout {
		maps.DeleteFunc(h.beats, func(_ string, b beat) bool { return latest.at.Sub(b.at) > 2*config.Timeout })
		h.pruned = latest.at
	}
	// Room for a whole fleet that is being replaced, and no more.
	if before, known := h.beats[item]; known && !latest.at.Before(before.at) || !known && len(h.beats) < 2*config.MaxMachines {
		h.beats[item] = latest
	}
}

// Answer tells what this node has heard.
func (d *Discovery) Answer(question Question) Answer {
	sight, err := d.sight() // first: a clear sight promises the beats of that read
	answer := Answer{Incarnation: d.incarnation, Beats: d.heard.find(question, false), Listed: d.listed.find(question, true), Sight: sight}
	answer.Hearing = d.hearing.check(d.config.Ready == nil || d.config.Ready())
	answer.Hearing.Backlog = d.backlog.age(time.Now())
	if err != nil {
		answer.DashboardError = err.Error()
	}
	return answer
}

func (h *heard) find(question Question, listed bool) map[string]Beat {
	h.mu.Lock()
	defer h.mu.Unlock()
	beats, now := map[string]Beat{}, time.Now()
	for _, item := range question.Items {
		if b, known := h.beats[item]; known {
			beats[item] = Beat{Age: now.Sub(b.at), Source: b.source, Clock: b.clock, Listed: listed}
		}
	}
	return beats
}

// LastBeats asks all nodes for the targets' last heartbeats, by item. It leaves
// out what only a node that does not answer has heard.
func (d *Discovery) LastBeats(ctx context.Context, targets ...Target) map[string]Beat {
	var question Question
	for _, target := range targets {
		question.Items = append(question.Items, target.Item())
	}
	answers, _ := d.config.Poll(ctx, question)
	beats, listed := youngest(answers, directBeats), youngest(answers, listedBeats)
	for _, target := range targets {
		if target.Imported {
			beats[target.Item()] = listed[target.Item()]
		}
	}
	return beats
}

func youngest(answers []Answer, of func(Answer) map[string]Beat) map[string]Beat {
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

// beatTransit is how long before its arrival a heartbeat may have been sent.
const beatTransit = time.Second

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
	last := d.LastBeats(ctx, target)[target.Item()]
	return last.Heard() && last.Age+beatTransit < elapsed
}
