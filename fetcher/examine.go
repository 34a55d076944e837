package fetcher

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/metric"
	"github.com/muster-metrics/muster/store"
)

// ExaminedTime is how much of a log Examine reads.
const ExaminedTime = 30 * time.Second

// Examine reads the end of a machine's log and reports the problems that a worker would find. It stores nothing.
// Visit gets each line, which is valid only during the call.
func Examine(ctx context.Context, client *sentinel.Client, target discovery.Target, visit func(sentinel.Line)) Diagnosis {
	d := Diagnosis{Item: target.Item(), App: target.App, Address: target.Address(), Hostname: target.Hostname}
	machineClock := clock{skew: time.Duration(target.SkewMillis) * time.Millisecond}
	var observed observations
	read := func(first, last int64) error {
		reply, err := client.Metrics(ctx, target.Endpoint(), first, last)
		if err != nil {
			return err
		}
		defer reply.Release()
		machineClock.observe(reply)
		observed.noteReply(reply)
		for _, line := range reply.Lines {
			if window := metric.WindowOf(line.Second); window != d.Prints[0].Window {
				copy(d.Prints[1:], d.Prints[:])
				d.Prints[0] = Print{Window: window}
			}
			d.Prints[0].Digest = crc32.Update(d.Prints[0].Digest, crc32.IEEETable, line.Raw)
			visit(line)
		}
		return nil
	}
	err := read(1, 2) // this range has no lines, but the reply gives the machine's time
	if err == nil && machineClock.unusable() {
		err = skewError(machineClock.skew)
	}
	if err == nil {
		end := metric.WindowAt(time.Now().Add(machineClock.skew - 2*flushDelay)).Start()
		err = read(end-int64(ExaminedTime/time.Second), end-1)
	}
	d.Skew, d.LastReply, d.Warnings = machineClock.skew, observed.lastReply, observed.problems(machineClock)
	if err != nil {
		d.Error = new(explain(err))
	}
	return d
}

// WarnOfSharedLogs adds a warning to examined machines of one app and host whose
// recent windows are identical.
func WarnOfSharedLogs(diagnoses []Diagnosis) {
	type fingerprint struct {
		app, host     string
		newer, before Print
	}
	byFingerprint := map[fingerprint][]int{}
	for i, d := range diagnoses {
		for at := 1; at < len(d.Prints) && d.Prints[at].Window != 0; at++ {
			seen := fingerprint{d.App, cmp.Or(d.Hostname, d.Address.Addr().String()), d.Prints[at-1], d.Prints[at]}
			byFingerprint[seen] = append(byFingerprint[seen], i)
		}
	}
	warned := map[int]bool{}
	for _, group := range byFingerprint {
		for at, i := range group {
			if other := group[(at+1)%len(group)]; other != i && !warned[i] {
				warned[i] = true
				diagnoses[i].Warnings = append(slices.Clip(diagnoses[i].Warnings), Problem{
					string(store.GapSharedLog),
					fmt.Sprintf("it serves the same lines as %s: the two probably share one log, so one process's calls cannot be read", diagnoses[other].Address),
					fixSharedLog,
				})
			}
		}
	}
}
