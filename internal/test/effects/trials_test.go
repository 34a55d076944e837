package effects

import (
	"fmt"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

func of(kind rule.Kind, trials ...trial) []trial {
	for i := range trials {
		trials[i].kind = kind
	}
	return trials
}

// one is a trial of a single rule for the resource "r".
func one(name, fields, says string, batches ...calls) trial {
	return list(name, `{"resource":"r",`+fields+`}`, says, batches...)
}

func list(name, rules, says string, batches ...calls) trial {
	return trial{name: name, rules: rules, says: says, calls: batches}
}

func refused(tr trial) trial {
	tr.refused = true
	return tr
}

func withNeighbour(tr trial) trial {
	tr.neighbour = true
	return tr
}

func beside(kind rule.Kind, rules string, tr trial) trial {
	tr.beside = map[rule.Kind]string{kind: rules}
	return tr
}

const (
	shared  = `"clusterMode":true,"clusterConfig":{"flowId":1,"thresholdType":1}`
	pattern = `"regex":true,"resource":"/a/\\d+"`
)

var (
	ten = calls{N: 10}
	// tenSeconds has more calls than a limit of a few a second lets through.
	tenSeconds = calls{N: 4, Times: 40, EveryMs: 250}
	// fiftyMs has 8 calls in each millisecond.
	fiftyMs = calls{N: 8, Times: 50, EveryMs: 1}
)

var flowTrials = of(rule.Flow,
	one("QPS", `"count":5`, "5 0 5 10", ten, calls{N: 10, AfterMs: 900}, calls{N: 10, AfterMs: 200}, calls{N: 10, Resource: "other"}),
	one("nothing passes", `"count":0`, "0", ten),
	one("threads", `"grade":0,"count":3`, "10 3 0", ten, calls{N: 10, Hold: true}, calls{N: 10, AfterMs: 5000}),
	one("no threads", `"grade":0,"count":0`, "0", ten),
	one("threads with a hidden behaviour", `"grade":0,"count":3,"controlBehavior":3`, "10 3", ten, calls{N: 10, Hold: true}),
	one("one caller", `"count":2,"limitApp":"a"`, "10 2 10", calls{N: 10, Origin: "b"}, calls{N: 10, Origin: "a"}, ten),
	list("other callers", `{"resource":"r","count":4,"limitApp":"a"},{"resource":"r","count":2,"limitApp":"other"}`, "4 2 2",
		calls{N: 10, Origin: "a"}, calls{N: 10, Origin: "b"}, calls{N: 10, Origin: "c"}),
	one("related", `"count":5,"strategy":1,"refResource":"w"`, "10 10 0 10", ten, calls{N: 10, Resource: "w"}, ten, calls{N: 10, AfterMs: 2000}),
	one("related threads", `"grade":0,"count":2,"strategy":1,"refResource":"w"`, "10 2 0", ten, calls{N: 2, Resource: "w", Hold: true}, ten),
	one("chain", `"count":2,"strategy":2,"refResource":"in"`, "10 2", ten, calls{N: 10, Entrance: "in"}),
	one("warm-up", `"count":30,"controlBehavior":1,"warmUpPeriodSec":3`, "9-10 * 30", calls{N: 40}, calls{N: 40, Times: 8, EveryMs: 1000, AfterMs: 1000}, calls{N: 40}),
	one("the least warm-up", `"count":3,"controlBehavior":1,"warmUpPeriodSec":2`, "1 * 3", ten, calls{N: 4, Times: 8, EveryMs: 1000, AfterMs: 1000}, ten),
	one("queue", `"count":100,"controlBehavior":2,"maxQueueingTimeMs":25`, "3 9-11", ten, calls{N: 2, Times: 100, EveryMs: 1, AfterMs: 1}),
	one("the slowest queue", `"count":0.5,"controlBehavior":2,"maxQueueingTimeMs":1`, "5", tenSeconds),
	one("a closed queue", `"count":0,"controlBehavior":2`, "0", ten),
	one("warm-up and queue", `"count":30,"controlBehavior":3,"warmUpPeriodSec":2,"maxQueueingTimeMs":1`, "9-11 * 25-30",
		calls{N: 1, Times: 200, EveryMs: 5}, calls{N: 1, Times: 1000, EveryMs: 5}, calls{N: 1, Times: 200, EveryMs: 5}),
	list("regex", `{`+pattern+`,"count":2}`, "2 2 10", calls{N: 10, Resource: "/a/1"}, calls{N: 10, Resource: "/a/2"}, calls{N: 10, Resource: "/a/x"}),
	one("a regex that is a plain name", `"regex":true,"count":2`, "2", ten),
	one("a small fraction", `"count":20.5`, "20-21", calls{N: 30}),
	one("cluster fields that an old client lacks", `"count":2,"clusterMode":true,"clusterConfig":{"flowId":9,"resourceTimeout":5}`, "2", ten),
	one("cluster", `"count":2,`+shared, "2", calls{N: 10, TokenServer: true}),

	withNeighbour(refused(list("a slow queue", `{"resource":"r","count":0.2,"controlBehavior":2,"maxQueueingTimeMs":100},{"resource":"n","count":5}`, "2 5", tenSeconds, calls{N: 10, Resource: "n"}))),
	refused(one("an invalid rule", `"count":5,"controlBehavior":2,"maxQueueingTimeMs":-1`, "1", ten)).onlyJava(),
	refused(list("the same rule twice", `{"resource":"r","count":2},{"resource":"r","count":2}`, "4", ten)),
	refused(one("padded default", `"count":2,"limitApp":" default "`, "2", calls{N: 10, Origin: "a"})),
	refused(one("DEFAULT", `"count":2,"limitApp":"DEFAULT"`, "2", calls{N: 10, Origin: "a"})),
	refused(one("a list of callers", `"count":2,"limitApp":"a,b"`, "2", calls{N: 10, Origin: "a"})),
	refused(one("a wildcard caller", `"count":2,"limitApp":"*"`, "2", calls{N: 10, Origin: "a"})),
	refused(one("half a call", `"count":0.5`, "4-6", tenSeconds)),
	refused(one("one and a half", `"count":1.5`, "14-16", tenSeconds)),
	refused(one("a related queue", `"count":5,"strategy":1,"refResource":"w","controlBehavior":2,"maxQueueingTimeMs":1`, "1 10", calls{N: 1, Resource: "w"}, calls{N: 10, AfterMs: 5000})),
	refused(one("a warm-up that stays cold", `"count":2,"controlBehavior":1`, "1-20", tenSeconds)),
	refused(one("warm-up and queue to 0", `"count":0,"controlBehavior":3`, "0", ten)),
	one("warm-up and queue to 2", `"count":2,"controlBehavior":3,"maxQueueingTimeMs":1`, "5-20", tenSeconds),
	one("a queue of 400", `"count":400,"controlBehavior":2,"maxQueueingTimeMs":1`, "39-41", calls{N: 1, Times: 100, EveryMs: 1}),
	one("a queue of 5000", `"count":5000,"controlBehavior":2,"maxQueueingTimeMs":1`, "245-255", fiftyMs),
	one("warm-up and queue to 7000", `"count":7000,"controlBehavior":3,"maxQueueingTimeMs":1`, "110-125", fiftyMs),
	refused(list("a star after a slash", `{"regex":true,"resource":"/a/*","count":2}`, "2", calls{N: 10, Resource: "/a/1"})),
	refused(one("threads in a cluster", `"grade":0,"count":2,`+shared, "10", calls{N: 10, TokenServer: true})),
	refused(one("one caller in a cluster", `"count":2,"limitApp":"a",`+shared, "10", calls{N: 10, Origin: "b", TokenServer: true})),
	refused(one("a chain in a cluster", `"count":2,"strategy":2,"refResource":"in",`+shared, "10", calls{N: 10, TokenServer: true})),
	refused(one("a queue in a cluster", `"count":5,"controlBehavior":2,"maxQueueingTimeMs":1,`+shared, "1", calls{N: 10, TokenServer: true})),
)

// An old client closes its breaker by the real clock, so these stay open for longer than any test runs.
const anHour = `,"timeWindow":3600`

var (
	slow    = calls{N: 10, TakeMs: 60}
	failing = calls{N: 10, Fail: true}
	later   = calls{N: 10, AfterMs: 70_000}
)

var degradeTrials = of(rule.Degrade,
	one("all calls slow", `"count":50`+anHour, "10 5 0", calls{N: 10, TakeMs: 40}, calls{N: 10, TakeMs: 60, AfterMs: 1600}, later),
	one("a share of slow calls", `"count":50,"slowRatioThreshold":0.3`+anHour, "6 3 0", calls{N: 6}, slow, later),
	one("error ratio", `"grade":1,"count":0.45`+anHour, "6 5 0", calls{N: 6}, failing, later),
	one("error count", `"grade":2,"count":6,"statIntervalMs":60000`+anHour, "4 2-3 0", calls{N: 4, Fail: true}, calls{N: 10, Fail: true, AfterMs: 5000}, later),
	one("error count in a second", `"grade":2,"count":6`+anHour, "4 6-7", calls{N: 4, Fail: true}, calls{N: 10, Fail: true, AfterMs: 5000}),
	one("a longer interval", `"grade":1,"count":0.5,"statIntervalMs":10000`+anHour, "3 2", calls{N: 3, Fail: true}, calls{N: 10, Fail: true, AfterMs: 3000}),
	one("more calls first", `"grade":1,"count":0.5,"minRequestAmount":8`+anHour, "8", failing),
	one("more slow calls first", `"count":50,"minRequestAmount":8`+anHour, "8", slow),
	one("more calls before the count", `"grade":2,"count":2,"minRequestAmount":8,"statIntervalMs":60000`+anHour, "8", failing),
	one("closing again", `"grade":1,"count":0.5,"timeWindow":60,"statIntervalMs":2000`, "3 2 0 10",
		calls{N: 3, Fail: true}, calls{N: 10, Fail: true, AfterMs: 1500}, calls{N: 10, AfterMs: 59_000}, calls{N: 10, AfterMs: 2000}),
	list("regex", `{`+pattern+`,"grade":1,"count":0.5`+anHour+`}`, "5 10", calls{N: 10, Fail: true, Resource: "/a/1"}, calls{N: 10, Resource: "/a/2"}),
	list("the same breaker twice", `{"resource":"r","grade":1,"count":0.5`+anHour+`},{"resource":"r","grade":1,"count":0.5`+anHour+`}`, "5", failing),

	one("all calls fail", `"grade":1,"count":1`+anHour, "5", failing),
	one("any error", `"grade":1,"count":0`+anHour, "10 1", ten, failing),
	one("very slow calls", `"count":6000,"minRequestAmount":5`+anHour, "5 0", calls{N: 5, Hold: false, TakeMs: 0, Resource: "r"}, later),
	one("open for ever", `"grade":1,"count":0.5,"timeWindow":3000000`, "5 0", failing, later),
	one("a fraction of an error", `"grade":2,"count":5.5,"statIntervalMs":60000`+anHour, "6", failing),
	refused(one("one caller", `"grade":1,"count":0.5,"limitApp":"a"`+anHour, "10", calls{N: 10, Fail: true, Origin: "b"})),
	refused(one("an invalid rule", `"grade":1,"count":50`+anHour, "5", failing)).onlyJava(),
	refused(list("a star after a slash", `{"regex":true,"resource":"/a/*","grade":1,"count":0.5`+anHour+`}`, "5", calls{N: 10, Fail: true, Resource: "/a/1"})),
)

// Sentinel lets in one more call than maxThread.
var systemTrials = of(rule.System,
	list("QPS", `{"qps":5}`, "3 2 5", calls{N: 3, Hold: true}, calls{N: 10, Resource: "other", Hold: true}, calls{N: 10, AfterMs: 2000}).voidsOn186(),
	list("threads", `{"maxThread":3}`, "10 3-4", ten, calls{N: 10, Hold: true}).voidsOn186(),
	list("response time", `{"avgRt":50}`, "5 1 5", calls{N: 5, TakeMs: 40}, calls{N: 5, TakeMs: 60, AfterMs: 1800}, calls{N: 5, AfterMs: 2000}).voidsOn186(),
	list("load", `{"highestSystemLoad":4}`, "10 0", calls{N: 10, Load: 3, Hold: true}, calls{N: 10, Load: 5, Hold: true}).voidsOn186(),
	list("CPU", `{"highestCpuUsage":0.8}`, "10 0", calls{N: 10, CPU: 0.7, Hold: true}, calls{N: 10, CPU: 0.9}).voidsOn186(),
)
