package rig

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/cluster"
)

// A footprint is the znodes and goroutines that could leak. It covers the whole cluster,
// because a leader has more of both than other nodes, and leaders change.
type footprint struct {
	znodes []string
	// goroutines are named by the outermost call of ours.
	goroutines []string
}

// checkFootprint takes the baseline if there is none.
func (r *Rig) checkFootprint(ctx context.Context) error {
	if r.baseline == nil {
		return r.takeBaseline(ctx)
	}
	return r.Await(ctx, func() error { return r.Leaks(ctx) })
}

// Leaks returns what the cluster has more of than at the first Verify.
func (r *Rig) Leaks(ctx context.Context) error {
	now, err := r.footprint(ctx)
	switch {
	case err != nil:
		return err
	case len(now.znodes) > len(r.baseline.znodes):
		return fmt.Errorf("znodes have leaked: there were %q, and are %q", r.baseline.znodes, now.znodes)
	case len(now.goroutines) > len(r.baseline.goroutines):
		return fmt.Errorf("goroutines have leaked: %q", surplus(now.goroutines, r.baseline.goroutines))
	}
	return nil
}

// takeBaseline keeps the least of several readings, since pulls come and go.
func (r *Rig) takeBaseline(ctx context.Context) error {
	for range 5 {
		now, err := r.footprint(ctx)
		if err != nil {
			return err
		}
		if r.baseline == nil || len(now.goroutines) < len(r.baseline.goroutines) {
			r.baseline = &now
		}
		time.Sleep(700 * time.Millisecond)
	}
	return nil
}

func surplus(now, before []string) []string {
	for _, name := range before {
		if at := slices.Index(now, name); at >= 0 {
			now = slices.Delete(now, at, at+1)
		}
	}
	return now
}

// ourCall is in no stack of the runtime's own, or of an idle HTTP connection.
var ourCall = regexp.MustCompile(`(?m)^github\.com/(?:muster-metrics|go-zookeeper|redis)/\S+\(`)

func (r *Rig) footprint(ctx context.Context) (f footprint, err error) {
	for _, node := range r.Nodes {
		dump, err := node.Get(ctx, "/debug/pprof/goroutine?debug=2")
		if err != nil {
			return f, err
		}
		for stack := range strings.SplitSeq(string(dump), "\n\n") {
			if calls := ourCall.FindAllString(stack, -1); len(calls) > 0 {
				f.goroutines = append(f.goroutines, calls[len(calls)-1])
			}
		}
	}
	session, err := r.observer.Session(ctx)
	if err == nil {
		f.znodes, err = Walk(ctx, session, "/")
	}
	return f, err
}

// Walk returns the paths of all keys below dir, parents first.
func Walk(ctx context.Context, session cluster.Session, dir string) ([]string, error) {
	names, err := session.List(ctx, dir)
	var keys []string
	for _, name := range names {
		key := strings.TrimSuffix(dir, "/") + "/" + name
		below, err := Walk(ctx, session, key)
		if err != nil {
			return nil, err
		}
		keys = append(append(keys, key), below...)
	}
	return keys, err
}
