package scheduler

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/util/sleep"
	"github.com/muster-metrics/muster/shard"
)

const (
	everyTen    = "*/10 * * * * *"
	everyMinute = "0 * * * * *"
)

func TestNewRefusesBadSettings(t *testing.T) {
	good := Job{Name: jobName, Cron: everyTen, Shards: numbered(1), Run: lasting(0)}
	config := Config{Coordinator: &faulty{}, Worker: shard.Worker{ID: "::1@-@7"}}
	check := func(want string, change func(*Job)) {
		t.Helper()
		job := good
		change(&job)
		_, err := New(config, job)
		wantText(t, err, want)
	}
	check("its name", func(j *Job) { j.Name = "" })
	check("its name", func(j *Job) { j.Name = "a/b" })
	check(`strategy "lazy"`, func(j *Job) { j.Strategy = "lazy" })
	check("both Shards and Run", func(j *Job) { j.Run = nil })
	check("only an eager job", func(j *Job) { j.Strategy, j.Idempotent = OnDemand, &Idempotent{} })
	check("negative", func(j *Job) { j.Timeout = -1 })
	check(`job "job": cron expression`, func(j *Job) { j.Cron = "soon" })
	_, err := New(config, good, good)
	wantText(t, err, "given twice")
	_, err = New(Config{Worker: config.Worker}, good)
	wantText(t, err, "needs a Coordinator")
	for _, config.Worker.ID = range []string{"", "..", "a/b", "a\n", "工", shard.Pool} {
		_, err = New(config, good)
		wantText(t, err, "worker id")
	}
}

func TestEachShardRunsOncePerFiringWithItsConfig(t *testing.T) {
	shards := []shard.Shard{{Name: "a/b c", Config: []byte(`{"x":"<1>"}`)}, {Name: "..", Config: []byte(`2`)}, {Name: "工"}}
	eachKind(t, Job{Cron: "3/10 * * * * *", Shards: shard.Fixed(shards...)}, func(t *testing.T, w *world) {
		w.join("a")
		w.join("b")
		w.until(30)
		for _, s := range shards {
			w.wantRuns(s.Name, "3@3 13@13 23@23")
			for _, r := range w.history() {
				if r.Shard.Name == s.Name {
					wantEqual(t, "the config of "+s.Name, string(r.Shard.Config), string(s.Config))
				}
			}
		}
	})
}

func TestFiresInItsZone(t *testing.T) {
	eachKind(t, Job{Cron: "CRON_TZ=Asia/Shanghai 30 1 8 * * *", Shards: numbered(1)}, func(_ *testing.T, w *world) {
		w.join("a")
		w.until(200)
		w.wantRuns("s0", "90@90")
	})
}

func TestEagerSharesEvenly(t *testing.T) {
	simulate(t, Job{Cron: everyTen, Shards: numbered(6)}, func(_ *testing.T, w *world) {
		w.join("a")
		w.join("b")
		w.until(15)
		w.join("c")
		w.until(25)
		w.wantShares(10, "a:3 b:3")
		w.wantShares(20, "a:2 b:2 c:2")
	})
}

func TestOnDemandGivesTheQuickWorkerMore(t *testing.T) {
	simulate(t, Job{Cron: everyMinute, Strategy: OnDemand, Concurrency: 2, Shards: numbered(20)}, func(_ *testing.T, w *world) {
		w.job.Run = lasting(50 * time.Second)
		w.join("slow")
		w.job.Run = lasting(time.Second)
		w.join("quick")
		w.until(119)
		w.wantShares(60, "quick:18 slow:2")
	})
}

func TestOnlyReachableShardsRun(t *testing.T) {
	near := shard.Shard{Name: "near", Address: netip.MustParseAddr("127.1.0.1")}
	far := shard.Shard{Name: "far", Address: netip.MustParseAddr("127.2.0.1")}
	eachKind(t, Job{Cron: everyTen, Shards: shard.Fixed(near, far)}, func(t *testing.T, w *world) {
		w.joinAs(shard.Worker{ID: "a", Networks: []netip.Prefix{netip.MustParsePrefix("127.3.0.0/16")}})
		w.joinAs(shard.Worker{ID: "b", Networks: []netip.Prefix{netip.MustParsePrefix("127.1.0.0/16")}})
		w.until(15)
		w.wantShares(10, "b:1")
		w.wantRuns("far", "")
		status, err := w.Status(t.Context(), jobName)
		must(t, err)
		must(t, status.Stranded(near))
		wantText(t, status.Stranded(far), "may reach 127.2.0.1")
		wantText(t, Status{}.Stranded(near), "no worker is taking shards")
	})
}

func TestALongRunIsFollowedByOneCatchUp(t *testing.T) {
	first := func(ctx context.Context, task Task) error {
		if task.Due.Second() == 10 {
			sleep.For(ctx, 35*time.Second)
		}
		return nil
	}
	eachKind(t, Job{Cron: everyTen, Shards: numbered(1), Run: first}, func(_ *testing.T, w *world) {
		w.join("a")
		w.join("b")
		w.until(55)
		w.wantRuns("s0", "10@10 40@45 50@50")
	})
}

func TestDowntimeIsFollowedByOneCatchUp(t *testing.T) {
	eachStrategy(t, Job{Cron: everyTen, Shards: numbered(1)}, func(_ *testing.T, w *world) {
		// Not even the first firing is lost.
		a := w.join("a")
		w.until(5)
		a.stop()
		w.until(95)
		w.join("b")
		w.until(105)
		w.wantRuns("s0", "90@95 100@100")
	})
}

func TestAnOverloadedWorkerStarvesNoShard(t *testing.T) {
	job := Job{Cron: "* * * * * *", Concurrency: 1, Shards: numbered(10), Run: lasting(1100 * time.Millisecond)}
	eachStrategy(t, job, func(t *testing.T, w *world) {
		a := w.join("a")
		w.until(12)
		wantEqual(t, "shards that have run", len(w.results(a)), 10)
	})
}

func TestResultsShowErrorsTimeOutsAndPanics(t *testing.T) {
	job := Job{Cron: everyTen, Timeout: 3 * time.Second, Shards: numbered(5), Run: func(ctx context.Context, task Task) error {
		switch task.Shard.Name {
		case "s1":
			return errors.New("no luck")
		case "s2":
			return lasting(time.Hour)(ctx, task)
		case "s3":
			panic("oops")
		case "s4":
			return errors.New(strings.Repeat("x", 1<<20))
		}
		return nil
	}}
	eachKind(t, job, func(t *testing.T, w *world) {
		a := w.join("a")
		w.until(5)
		wantEqual(t, "results before the first firing", len(w.results(a)), 0)
		w.until(25)
		for name, want := range map[string]string{
			"s0": "a 20 20-20 ",
			"s1": "a 20 20-20 no luck",
			"s2": "a 20 20-23 timed out after 3s: context deadline exceeded",
			"s3": "a 20 20-20 panic: oops",
			"s4": "a 20 20-20 " + strings.Repeat("x", maxErrorLength),
		} {
			r := w.results(a)[name]
			wantEqual(t, name, fmt.Sprintf("%s %d %d-%d %s", r.Worker, w.second(r.Due), w.second(r.Started), w.second(r.Finished), r.Error), want)
			w.wantRuns(name, "10@10 20@20")
		}
	})
}

func TestTriggerPauseAndResume(t *testing.T) {
	eachKind(t, Job{Cron: everyTen, Shards: numbered(1), Run: lasting(2 * time.Second)}, func(t *testing.T, w *world) {
		steer := func(second int, action func(context.Context, string) error) {
			w.until(second)
			must(t, action(t.Context(), jobName))
		}
		w.join("a")
		steer(3, w.Trigger)
		steer(4, w.Trigger) // while it runs
		steer(11, w.Pause)
		w.until(21)
		w.join("b") // a newcomer keeps the pause, and repeats no trigger
		steer(25, w.Trigger)
		steer(45, w.Resume)
		w.until(55)
		w.wantRuns("s0", "3@3 4@5 10@10 25@25 40@45 50@50")
		clustertest.WantError(t, w.Trigger(t.Context(), "other"), ErrUnknownJob)
	})
}

func TestATriggerWorksAfterTheSettingsWereLost(t *testing.T) {
	eachKind(t, Job{Cron: everyMinute, Shards: numbered(1)}, func(t *testing.T, w *world) {
		w.join("a")
		w.until(1)
		must(t, w.Trigger(t.Context(), jobName))
		w.until(2)
		clustertest.Commit(t, w.Session, cluster.Update(configKey(jobName), []byte("junk"), cluster.AnyVersion))
		w.until(3)
		must(t, w.Trigger(t.Context(), jobName))
		w.until(4)
		w.wantRuns("s0", "1@1 3@3")
	})
}

func TestDrainAndUndrain(t *testing.T) {
	eachKind(t, Job{Cron: everyTen, Concurrency: 2, Shards: numbered(6), Run: lasting(time.Second)}, func(t *testing.T, w *world) {
		a := w.join("a")
		w.join("b")
		w.join("c")
		must(t, w.Drain(t.Context(), jobName, "a"))
		// The drain of a must outlast a change that is made while it is away.
		a.crash()
		must(t, w.Drain(t.Context(), jobName, "b"))
		a.heal()
		w.until(15)
		w.wantShares(10, "c:6")
		must(t, w.Undrain(t.Context(), jobName, "a"))
		must(t, w.Undrain(t.Context(), jobName, "b"))
		w.until(25)
		w.wantShares(20, "a:2 b:2 c:2")
		clustertest.WantError(t, w.Drain(t.Context(), jobName, "d"), ErrUnknownWorker)
	})
}

func TestTheLastWorkerToStartSetsTheCron(t *testing.T) {
	eachKind(t, Job{Cron: everyTen, Shards: numbered(2)}, func(_ *testing.T, w *world) {
		w.join("a")
		w.until(16)
		w.job.Cron = "*/25 * * * * *"
		w.join("b")
		w.until(55)
		w.wantRuns("s0", "10@10 25@25 50@50")
		w.wantRuns("s1", "10@10 25@25 50@50")
	})
}

func TestRecordsComeAndGoWithTheirShards(t *testing.T) {
	changing := func(ctx context.Context, session cluster.Session, held []shard.Shard, publish func([]shard.Shard)) error {
		publish([]shard.Shard{{Name: "s0"}, {Name: "old"}})
		sleep.For(ctx, 15*time.Second)
		return numbered(2)(ctx, session, held, publish)
	}
	eachStrategy(t, Job{Cron: everyTen, Shards: changing}, func(t *testing.T, w *world) {
		w.join("a")
		w.until(12)
		must(t, w.Trigger(t.Context(), jobName))
		w.until(17)
		clustertest.Commit(t, w.Session, cluster.Update(runsDir(jobName)+"/s1", []byte("junk"), cluster.AnyVersion))
		wantText(t, errors.New(w.results()["s1"].Error), "unreadable")
		w.until(25)
		w.wantRuns("old", "10@10 12@12")
		w.wantRuns("s1", "20@20")
		clustertest.WantNames(t, w.Session, runsDir(jobName), "s0", "s1")
	})
}
