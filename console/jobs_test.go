package console_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
)

// A jobsRig is a console over the workers a and b of one job, under a fake clock.
type jobsRig struct {
	t       *testing.T
	handler http.Handler
	// answering are the workers that the console can ask.
	answering map[string]*scheduler.Scheduler
}

const oddShard = "d/ &?<工>"

func withJobs(t *testing.T, job scheduler.Job, test func(*testing.T, *jobsRig)) {
	job.Name, job.Cron = "job", "0 * * * * *"
	job.Shards = shard.Fixed(shard.Shard{Name: "a"}, shard.Shard{Name: "b-bad"}, shard.Shard{Name: "c-slow"}, shard.Shard{Name: oddShard},
		shard.Shard{Name: "e-bad"}, shard.Shard{Name: "f-far", Address: netip.MustParseAddr("127.2.0.1")}, shard.Shard{Name: "g"})
	job.Run = func(_ context.Context, task scheduler.Task) error {
		if strings.HasSuffix(task.Shard.Name, "bad") {
			return errors.New("no luck")
		}
		if strings.HasSuffix(task.Shard.Name, "slow") {
			time.Sleep(5 * time.Second)
		}
		return nil
	}
	synctest.Test(t, func(t *testing.T) {
		tree, err := standalone.Open("")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { clustertest.Close(t, tree) })
		rig := &jobsRig{t: t, answering: map[string]*scheduler.Scheduler{}}
		var workers sync.WaitGroup
		t.Cleanup(workers.Wait)
		for _, id := range []string{"a", "b"} {
			self := shard.Worker{ID: id, Networks: []netip.Prefix{netip.MustParsePrefix("127.1.0.0/16")}}
			worker, err := scheduler.New(scheduler.Config{Coordinator: tree, Worker: self}, job)
			if err != nil {
				t.Fatal(err)
			}
			rig.answering[id] = worker
			workers.Go(func() { worker.Run(t.Context()) })
			time.Sleep(time.Second)
		}
		rig.handler = console.New(console.Config{Gate: access.Gate{Mode: access.Never}, Rules: rulebook.Book{Audit: audit.Log{Coordinator: tree}}, Coordinator: tree, Metrics: prometheus.NewRegistry(), JobResults: rig.results})
		test(t, rig)
	})
}

func withEachKindOfJob(t *testing.T, test func(*testing.T, *jobsRig)) {
	for name, job := range map[string]scheduler.Job{
		"eager": {}, "on_demand": {Strategy: scheduler.OnDemand}, "idempotent": {Idempotent: &scheduler.Idempotent{}},
	} {
		t.Run(name, func(t *testing.T) { withJobs(t, job, test) })
	}
}

func (r *jobsRig) results(_ context.Context, q api.ShardQuery) (map[string][]scheduler.Result, error) {
	results := map[string][]scheduler.Result{}
	for id, worker := range r.answering {
		results[id] = q.Select(worker.Results(q.Job))
	}
	if len(results) < 2 {
		return results, context.DeadlineExceeded
	}
	return results, nil
}

func (r *jobsRig) send(method, path string, header http.Header) *httptest.ResponseRecorder {
	request, response := httptest.NewRequest(method, "/api/v1/jobs"+path, nil), httptest.NewRecorder()
	request.Header = header
	r.handler.ServeHTTP(response, request)
	return response
}

func getJobs[T any](r *jobsRig, path string) (reply T) {
	r.t.Helper()
	if response := r.send(http.MethodGet, path, nil); response.Code != http.StatusOK || json.Unmarshal(response.Body.Bytes(), &reply) != nil {
		r.t.Fatalf("GET %s: %d %s", path, response.Code, response.Body)
	}
	return reply
}

// post sends an action on the job, and gives it a second to take effect.
func (r *jobsRig) post(action string) {
	r.t.Helper()
	if response := r.send(http.MethodPost, "/job/"+action, nil); response.Code != http.StatusOK {
		r.t.Fatalf("%s: %d %s", action, response.Code, response.Body)
	}
	time.Sleep(time.Second)
}

func (r *jobsRig) want(got, want string) {
	r.t.Helper()
	if got != want {
		r.t.Errorf("got  %s\nwant %s", got, want)
	}
}

// wantPages follows a query's pages, and shows each shard as its initial and its state.
func (r *jobsRig) wantPages(query, want string) {
	r.t.Helper()
	var words []string
	for from := ""; ; words = append(words, "|") {
		page := getJobs[api.ShardPage](r, "/job/shards?from="+url.QueryEscape(from)+"&"+query)
		for _, s := range page.Shards {
			words = append(words, s.Name[:1]+":"+string(s.State))
		}
		from = page.Next
		if from == "" {
			break
		}
	}
	r.want(strings.Join(words, " "), want)
}

func TestJobsAreListedWithTheirWorkers(t *testing.T) {
	withJobs(t, scheduler.Job{}, func(_ *testing.T, r *jobsRig) {
		r.want(strings.TrimSpace(r.send(http.MethodGet, "", nil).Body.String()),
			`{"jobs":[{"name":"job","cron":"0 * * * * *","strategy":"eager","paused":false,"next":"2000-01-01T00:01:00Z",`+
				`"leader":"a","shards":7,"stranded":1,"workers":[{"id":"a","networks":["127.1.0.0/16"],"draining":false,"shards":3},`+
				`{"id":"b","networks":["127.1.0.0/16"],"draining":false,"shards":3}]}]}`)
	})
}

func TestJobShardsComeInPagesWithTheirLastRuns(t *testing.T) {
	withEachKindOfJob(t, func(_ *testing.T, r *jobsRig) {
		r.wantPages("", "a:waiting b:waiting c:waiting d:waiting e:waiting f:stranded g:waiting")
		r.wantPages("failed=true", "")
		r.post("trigger")
		time.Sleep(10 * time.Second)
		r.wantPages("limit=3", "a:ok b:failed c:ok | d:ok e:failed f:stranded | g:ok")
		r.wantPages("limit=1&failed=true", "b:failed | e:failed")
		shards := getJobs[api.ShardPage](r, "/job/shards").Shards
		r.want(shards[1].LastRun.Error, "no luck")
		r.want(shards[2].LastRun.Finished.Sub(shards[2].LastRun.Started).String(), "5s")
		r.want(shards[3].Name, oddShard)
		r.want(shards[5].Problem, "no worker that is taking shards may reach 127.2.0.1")
	})
}

func TestJobShardInMidRunIsUnfinished(t *testing.T) {
	withJobs(t, scheduler.Job{}, func(_ *testing.T, r *jobsRig) {
		r.post("trigger")
		r.wantPages("", "a:ok b:failed c:unfinished d:ok e:failed f:stranded g:ok")
	})
}

func TestJobShardsOfASilentWorkerAreUnknown(t *testing.T) {
	withJobs(t, scheduler.Job{Idempotent: &scheduler.Idempotent{}}, func(_ *testing.T, r *jobsRig) {
		r.post("trigger")
		delete(r.answering, "b")
		r.wantPages("", "a:ok b:failed c:waiting d:unknown e:unknown f:stranded g:unknown")
		r.want(getJobs[api.ShardPage](r, "/job/shards?failed=true").Incomplete, "no results from b: context deadline exceeded")
	})
}

func TestJobsPauseAndResume(t *testing.T) {
	withEachKindOfJob(t, func(_ *testing.T, r *jobsRig) {
		r.post("pause")
		time.Sleep(2 * time.Minute)
		job := getJobs[api.Job](r, "/job")
		r.want(fmt.Sprint(job.Paused, job.Next.IsZero()), "true true")
		r.wantPages("failed=true", "")
		r.post("resume")
		r.wantPages("failed=true", "b:failed e:failed")
	})
}

func TestJobWorkersDrainAndUndrain(t *testing.T) {
	withJobs(t, scheduler.Job{}, func(_ *testing.T, r *jobsRig) {
		for _, step := range [][2]string{
			{"a/drain", "true 0 6 1"}, {"b/drain", "true 0 0 7"}, {"a/undrain", "false 6 0 1"}, {"b/undrain", "false 3 3 1"},
		} {
			r.post("workers/" + step[0])
			job := getJobs[api.Job](r, "/job")
			r.want(fmt.Sprint(job.Workers[0].Draining, job.Workers[0].Shards, job.Workers[1].Shards, job.ShardStranded), step[1])
		}
	})
}

func TestJobRoutesRefuseBadRequests(t *testing.T) {
	withJobs(t, scheduler.Job{}, func(t *testing.T, r *jobsRig) {
		check := func(method, path string, header http.Header, status int, text string) {
			t.Helper()
			if response := r.send(method, path, header); response.Code != status || !strings.Contains(response.Body.String(), text) {
				t.Errorf("%s %.50s: got %d %s, want %d %s", method, path, response.Code, response.Body, status, text)
			}
		}
		check("GET", "/other", nil, 404, "no such job")
		check("GET", "/job%2Fconfig/shards", nil, 404, "no such job")
		check("POST", "/"+strings.Repeat("x", 1<<16)+"/trigger", nil, 404, "no such job")
		check("POST", "/job/workers/c/drain", nil, 404, "no such worker")
		check("GET", "/job/shards?limit=0", nil, 400, "limit: expected number \\u003e= 1")
		check("GET", "/job/shards?limit=1001", nil, 400, "= 1000")
		check("GET", "/job/shards?failed=maybe", nil, 400, "failed: invalid boolean")
		check("GET", "/job/pause", nil, 405, "")
		check("POST", "/job/pause", http.Header{"Sec-Fetch-Site": {"cross-site"}}, 403, "another site")
		list := getJobs[api.JobList](r, "")
		r.want(fmt.Sprint(len(list.Jobs), list.Jobs[0].Paused), "1 false")
	})
}
