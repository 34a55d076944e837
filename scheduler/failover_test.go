package scheduler

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

func TestARunningShardFailsOver(t *testing.T) {
	eachStrategy(t, Job{Cron: everyMinute, Shards: numbered(1), Run: lasting(20 * time.Second)}, func(t *testing.T, w *world) {
		a := w.join("a")
		w.until(61)
		w.join("b")
		w.until(65)
		a.crash()
		w.until(119)
		w.wantRuns("s0", "60@60 60@66")
		wantEqual(t, "the end of the cut-off run", w.second(w.history()[0].ended), 65)
		result := w.results()["s0"]
		wantEqual(t, "the result", fmt.Sprint(result.Worker, w.second(result.Finished), result.Error), "b86")
	})
}

func TestNothingRunsWithoutTheCoordinator(t *testing.T) {
	eachStrategy(t, Job{Cron: everyTen, Shards: numbered(1), Run: lasting(4 * time.Second)}, func(t *testing.T, w *world) {
		a := w.join("a")
		w.until(11)
		a.cut()
		w.until(13)
		a.heal() // its claim has carried over
		w.until(19)
		a.cut()
		w.until(45)
		a.heal()
		w.until(51)
		w.wantRuns("s0", "10@10 10@13 40@45 50@50")
		wantEqual(t, "the end of the cut-off run", w.second(w.history()[0].ended), 11)
	})
}

func TestAMovedShardWaitsForItsOldRun(t *testing.T) {
	simulate(t, Job{Cron: everyTen, Shards: numbered(2), Run: lasting(25 * time.Second)}, func(_ *testing.T, w *world) {
		w.join("a")
		w.until(15)
		w.join("b")
		w.until(39)
		w.wantRuns("s1", "10@10 30@35")
		w.wantShares(30, "a:1 b:1")
	})
}

func TestAFailedCommitNeitherLosesNorRepeatsARun(t *testing.T) {
	for name, action := range map[string]cluster.Action{"claim": cluster.ActionCreateEphemeral, "completion": cluster.ActionDelete} {
		for _, sent := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s/sent=%t", name, sent), func(t *testing.T) {
				eachStrategy(t, Job{Cron: everyTen, Shards: numbered(1), Run: lasting(time.Second)}, func(t *testing.T, w *world) {
					failed := w.join("a").failOnce(action, runningDir(jobName), sent)
					w.until(15)
					wantEqual(t, "the end of the run", w.second(w.results()["s0"].Finished), 11)
					w.until(25)
					wantEqual(t, "a commit failed", failed.Load(), true)
					w.wantRuns("s0", "10@10 20@20")
				})
			})
		}
	}
}

func TestAGracefulStopHandsOver(t *testing.T) {
	eachKind(t, Job{Cron: everyTen, Shards: numbered(4)}, func(t *testing.T, w *world) {
		leader := w.join("a")
		w.join("b")
		w.until(19)
		leader.stop()
		wantEqual(t, "the end of the stop", w.second(time.Now()), 19)
		w.until(20)
		w.wantShares(20, "b:4")
		status, err := w.Status(t.Context(), jobName)
		must(t, err)
		wantEqual(t, "the leader and its workers", fmt.Sprint(status.Leader, len(status.Workers)), "b1")
	})
}

func TestAStoppingWorkerLetsRunsFinishForABoundedTime(t *testing.T) {
	for stopTimeout, want := range map[time.Duration]string{30 * time.Second: "60@60", 5 * time.Second: "60@60 60@70"} {
		eachStrategy(t, Job{Cron: everyMinute, StopTimeout: stopTimeout, Shards: numbered(1), Run: lasting(20 * time.Second)}, func(t *testing.T, w *world) {
			a := w.join("a")
			w.until(65)
			w.join("b")
			a.stop()
			w.until(119)
			w.wantRuns("s0", want)
			clustertest.WantNames(t, w.Session, runningDir(jobName))
		})
	}
}

func TestAnIdempotentJobCarriesOnForABoundedTime(t *testing.T) {
	var released atomic.Int64
	idempotent := &Idempotent{CarryOn: 25 * time.Second, Released: func(string) { released.Add(1) }}
	simulate(t, Job{Cron: everyTen, Shards: numbered(1), Idempotent: idempotent, Run: lasting(9 * time.Second)}, func(t *testing.T, w *world) {
		a := w.join("a")
		w.until(5)
		a.cut()
		w.until(15)
		a.heal() // the time starts anew at the next loss
		w.until(18)
		a.crash()
		w.until(65)
		wantEqual(t, "the end of the last run", w.second(w.history()[3].ended), 43)
		wantEqual(t, "shards released", released.Load(), 1)
		a.heal()
		w.until(75)
		w.wantRuns("s0", "10@10 20@20 30@30 40@40 70@70")
	})
}

func TestAnIdempotentJobWritesNothingAndSpreadsItsRuns(t *testing.T) {
	simulate(t, Job{Cron: everyTen, Shards: numbered(100), Idempotent: &Idempotent{Spread: 4 * time.Second}}, func(t *testing.T, w *world) {
		a := w.join("a")
		w.until(5)
		before := a.commits.Load()
		w.until(105)
		wantEqual(t, "commits", a.commits.Load(), before)
		wantEqual(t, "runs", len(w.history()), 1000)
		delays, seconds := map[string]time.Duration{}, map[time.Duration]bool{}
		for _, r := range w.history() {
			delay := r.began.Sub(r.Due)
			if earlier, known := delays[r.Shard.Name]; known && earlier != delay || delay >= 4*time.Second {
				t.Fatalf("%s starts after %s, and before after %s", r.Shard.Name, delay, earlier)
			}
			delays[r.Shard.Name], seconds[delay/time.Second] = delay, true
		}
		wantEqual(t, "seconds in which runs start", len(seconds), 4)
	})
}

func TestFewShardsStartTogether(t *testing.T) {
	for together, moments := range map[int]int{35: 3, 50: 2, 1000: 1} {
		simulate(t, Job{Cron: everyTen, Shards: numbered(100), Idempotent: &Idempotent{Spread: 4 * time.Second, Together: together}}, func(t *testing.T, w *world) {
			w.join("a")
			w.until(15)
			began := map[time.Duration]bool{}
			for _, r := range w.history() {
				began[r.began.Sub(r.Due)] = true
			}
			wantEqual(t, "runs", len(w.history()), 100)
			wantEqual(t, "moments at which runs start", len(began), moments)
		})
	}
}

func TestRunsThatAreUnderWayHoldOthersBackForASecondAtMost(t *testing.T) {
	failing := func(ctx context.Context, task Task) error {
		return errors.Join(lasting(3*time.Second)(ctx, task), errors.New("no answer"))
	}
	for name, c := range map[string]struct {
		run          func(context.Context, Task) error
		lastStartsAt time.Duration
	}{
		"quick":   {lasting(90 * time.Millisecond), 300 * time.Millisecond},
		"hanging": {lasting(3 * time.Second), 3 * time.Second},
		"failing": {failing, 0},
	} {
		// They start in four groups.
		simulate(t, Job{Cron: everyTen, Shards: numbered(100), Run: c.run, Idempotent: &Idempotent{Together: 25, AtOnce: 10}}, func(t *testing.T, w *world) {
			w.join("a")
			w.until(29)
			var last time.Duration
			for _, r := range w.history() {
				if w.second(r.Due) == 20 {
					last = max(last, r.began.Sub(r.Due))
				}
			}
			wantEqual(t, name+" runs", len(w.history()), 200)
			wantEqual(t, name+": the last start", last, c.lastStartsAt)
		})
	}
}

func TestALoneWorkerCommitsTwiceForEachRun(t *testing.T) {
	eachStrategy(t, Job{Cron: everyMinute, Shards: numbered(100), Run: lasting(70 * time.Millisecond)}, func(t *testing.T, w *world) {
		a := w.join("a")
		w.until(59)
		before := a.commits.Load()
		w.until(119)
		wantEqual(t, "commits", a.commits.Load()-before, 200)
	})
}

// The workerGroup fails the test on an overlap.
func TestChurnNeverOverlapsOrRepeatsAFinishedRun(t *testing.T) {
	const shards, length = 12, 3 * time.Second
	for seed := range uint64(5) {
		job := Job{Cron: everyTen, Concurrency: 4, StopTimeout: time.Second, Shards: numbered(shards), Run: lasting(length)}
		eachStrategy(t, job, func(t *testing.T, w *world) {
			random := rand.New(rand.NewPCG(seed, 0))
			var nodes []node
			for step := range 40 {
				sleep.For(context.Background(), time.Duration(random.IntN(4000))*time.Millisecond)
				if len(nodes) < 2 || random.IntN(4) == 0 {
					nodes = append(nodes, w.join(fmt.Sprint("w", step)))
					continue
				}
				switch at := random.IntN(len(nodes)); random.IntN(3) {
				case 0:
					nodes[at].stop()
					nodes = slices.Delete(nodes, at, at+1)
				case 1:
					nodes[at].crash()
					nodes[at].heal()
				case 2:
					must(t, w.Trigger(t.Context(), jobName))
				}
			}
			must(t, w.Pause(t.Context(), jobName))
			w.until(301)
			must(t, w.Resume(t.Context(), jobName))
			w.until(302)
			finished := map[string]time.Time{}
			for _, r := range w.history() {
				if !r.Due.After(finished[r.Shard.Name]) {
					t.Fatalf("seed %d: %s ran for %s after it had finished %s", seed, r.Shard.Name, r.Due, finished[r.Shard.Name])
				}
				if r.ended.Sub(r.began) == length {
					finished[r.Shard.Name] = r.Due
				}
			}
			w.until(319)
			for name, result := range w.results() {
				if w.second(result.Due) < 300 {
					t.Errorf("seed %d: %s is stuck at %s", seed, name, result.Due)
				}
			}
			wantEqual(t, "results", len(w.results()), shards)
		})
	}
}
