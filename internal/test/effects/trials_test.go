package effects

import (
	"fmt"
	"slices"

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

func (tr trial) refused(instead string) trial {
	tr.instead = instead
	return tr
}

// invalid is for a rule that a Java client drops as it loads it.
func (tr trial) invalid(instead string) trial {
	tr.javaOnly = true
	return tr.refused(instead)
}

func (tr trial) withNeighbour() trial {
	tr.neighbour = true
	return tr
}

func (tr trial) with(kind rule.Kind, rules string) trial {
	tr.beside = map[rule.Kind]string{kind: rules}
	return tr
}

const (
	shared    = `"clusterMode":true,"clusterConfig":{"flowId":1,"thresholdType":1}`
	perClient = `"clusterMode":true,"clusterConfig":{"flowId":2}`
	pattern   = `"regex":true,"resource":"/a/\\d+"`
)

var (
	ten       = calls{N: 10}
	viaServer = calls{N: 10, TokenServer: true}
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
	one("cluster", `"count":2,`+shared, "2 2", viaServer, calls{N: 10, AfterMs: 1100}),
	one("cluster, for each client", `"count":1.5,`+perClient, "3", viaServer),

	list("a slow queue", `{"resource":"r","count":0.2,"controlBehavior":2,"maxQueueingTimeMs":100},{"resource":"n","count":5}`, "2 5",
		tenSeconds, calls{N: 10, Resource: "n"}).withNeighbour().refused("160 10"),
	one("an invalid rule", `"count":5,"controlBehavior":2,"maxQueueingTimeMs":-1`, "1", ten).invalid("10"),
	list("the same rule twice", `{"resource":"r","count":2},{"resource":"r","count":2}`, "2", ten).refused("2"),
	one("padded default", `"count":2,"limitApp":" default "`, "2", calls{N: 10, Origin: "a"}).refused("10"),
	one("DEFAULT", `"count":2,"limitApp":"DEFAULT"`, "2", calls{N: 10, Origin: "a"}).refused("10"),
	one("a list of callers", `"count":2,"limitApp":"a,b"`, "2", calls{N: 10, Origin: "a"}).refused("10"),
	one("a wildcard caller", `"count":2,"limitApp":"*"`, "2", calls{N: 10, Origin: "a"}).refused("10"),
	one("half a call", `"count":0.5`, "4-6", tenSeconds).refused("0"),
	one("one and a half", `"count":1.5`, "14-16", tenSeconds).refused("10"),
	one("a related queue", `"count":5,"strategy":1,"refResource":"w","controlBehavior":2,"maxQueueingTimeMs":1`, "1 10",
		calls{N: 1, Resource: "w"}, calls{N: 10, AfterMs: 5000}).refused("1 1"),
	one("a warm-up that stays cold", `"count":2,"controlBehavior":1`, "1-20", tenSeconds).refused("0"),
	one("warm-up and queue to 0", `"count":0,"controlBehavior":3`, "0", ten).refused("10"),
	one("warm-up and queue to 2", `"count":2,"controlBehavior":3,"maxQueueingTimeMs":1`, "5-20", tenSeconds),
	one("a queue of 700", `"count":700,"controlBehavior":2,"maxQueueingTimeMs":1`, "33-38", fiftyMs),
	one("a queue of 5000", `"count":5000,"controlBehavior":2,"maxQueueingTimeMs":1`, "245-255", fiftyMs),
	one("warm-up and queue to 7000", `"count":7000,"controlBehavior":3,"maxQueueingTimeMs":1`, "110-125", fiftyMs),
	list("a star after a slash", `{"regex":true,"resource":"/a/*","count":2}`, "2", calls{N: 10, Resource: "/a/1"}).refused("10"),
	one("threads in a cluster", `"grade":0,"count":2,`+shared, "10", viaServer).refused("2"),
	one("one caller in a cluster", `"count":2,"limitApp":"a",`+shared, "10", calls{N: 10, Origin: "b", TokenServer: true}).refused("2"),
	one("a chain in a cluster", `"count":2,"strategy":2,"refResource":"in",`+shared, "10", viaServer).refused("2"),
	one("a queue in a cluster", `"count":5,"controlBehavior":2,"maxQueueingTimeMs":1,`+shared, "1", viaServer).refused("5"),
	one("half a call in a cluster", `"count":0.5,`+shared, "4-6", tenSeconds.served()).refused("0"),
	one("less than a call for each client", `"count":0.4,`+perClient, "7-9", tenSeconds.served()).refused("0"),
	one("a long window in a cluster", `"count":2,"clusterMode":true,"clusterConfig":{"flowId":3,"thresholdType":1,"windowIntervalMs":10000}`, "18-22", tenSeconds.served()).refused("11"),
	list("one flowId twice", `{"resource":"n","count":2,`+shared+`},{"resource":"r","count":5,`+shared+`}`, "5 2",
		viaServer, calls{N: 10, Resource: "n"}).withNeighbour().refused("2-5 0"),
)

func (c calls) served() calls {
	c.TokenServer = true
	return c
}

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
	one("closing again", `"grade":1,"count":0.5,"timeWindow":60`, "5 0 10", failing, calls{N: 10, AfterMs: 59_000}, calls{N: 10, AfterMs: 2000}),
	list("regex", `{`+pattern+`,"grade":1,"count":0.5`+anHour+`}`, "5 10", calls{N: 10, Fail: true, Resource: "/a/1"}, calls{N: 10, Resource: "/a/2"}),
	list("the same breaker twice", `{"resource":"r","grade":1,"count":0.5`+anHour+`},{"resource":"r","grade":1,"count":0.5`+anHour+`}`, "5", failing),

	one("all calls fail", `"grade":1,"count":1`+anHour, "5", failing),
	one("any error", `"grade":1,"count":0`+anHour, "10 1", ten, failing),
	one("very slow calls", `"count":6000,"slowRatioThreshold":1`+anHour, "5 0-4", calls{N: 5, TakeMs: 7000, Together: true}, ten),
	one("open for ever", `"grade":1,"count":0.5,"timeWindow":3000000`, "5 0", failing, later),
	one("a fraction of an error", `"grade":2,"count":5.5,"statIntervalMs":60000`+anHour, "6", failing),
	one("one caller", `"grade":1,"count":0.5,"limitApp":"a"`+anHour, "10", calls{N: 10, Fail: true, Origin: "b"}).refused("5"),
	one("an invalid rule", `"grade":1,"count":50`+anHour, "5", failing).invalid("10"),
	list("a star after a slash", `{"regex":true,"resource":"/a/*","grade":1,"count":0.5`+anHour+`}`, "5", calls{N: 10, Fail: true, Resource: "/a/1"}).refused("10"),
)

// system ends with calls that a flow rule must block, while the system rule blocks too.
func system(name, fields, says string, batches ...calls) trial {
	last := batches[len(batches)-1]
	neighbour := calls{Resource: "n", N: 10, Load: last.Load, CPU: last.CPU}
	return list(name, "{"+fields+"}", says+" 0", slices.Concat(batches, []calls{neighbour})...).with(rule.Flow, `{"resource":"n","count":0}`).withNeighbour()
}

// Sentinel lets in one more call than maxThread.
var systemTrials = of(rule.System,
	system("QPS", `"qps":5`, "3 2 5", calls{N: 3, Hold: true}, calls{N: 10, Resource: "other", Hold: true}, calls{N: 10, AfterMs: 2000}),
	system("threads", `"maxThread":3`, "10 3-4", ten, calls{N: 10, Hold: true}),
	system("response time", `"avgRt":50`, "5 1", calls{N: 5, TakeMs: 40}, calls{N: 5, TakeMs: 60, AfterMs: 1800}),
	system("load", `"highestSystemLoad":4`, "10 0-1", calls{N: 10, Load: 3, Hold: true}, calls{N: 10, Load: 5, Hold: true}),
	system("CPU", `"highestCpuUsage":0.8`, "10 0", calls{N: 10, CPU: 0.7, Hold: true}, calls{N: 10, CPU: 0.9}),

	system("a very long response time", `"avgRt":6000`, "1 0", calls{N: 1, TakeMs: 7000}, ten),
	system("half a call", `"qps":0.5`, "4-6", tenSeconds).refused("0 0"),
	system("one resource", `"maxThread":3,"resource":"a"`, "10", calls{N: 10, Hold: true}).refused("4 0"),
	list("no limit", `{"maxThread":3},{}`, "3-4", calls{N: 10, Hold: true}).withNeighbour().refused("10"),
	list("CPU in percent", `{"maxThread":3},{"highestCpuUsage":80}`, "0 3-4", calls{N: 10, CPU: 0.9}, calls{N: 10, Hold: true}).withNeighbour().refused("10 10"),
	system("an invalid rule", `"maxThread":30,"highestCpuUsage":80`, "0", calls{N: 10, CPU: 0.9}).invalid("10 0"),
)

func from(origin string) calls { return calls{N: 10, Origin: origin} }

var authorityTrials = of(rule.Authority,
	one("allow", `"limitApp":"a,bc"`, "10 10 0 10", from("a"), from("bc"), from("b"), ten),
	one("deny", `"limitApp":"a,bc","strategy":1`, "0 0 10 10", from("a"), from("bc"), from("b"), ten),
	list("regex", `{`+pattern+`,"limitApp":"a","strategy":1}`, "0 10", calls{N: 10, Origin: "a", Resource: "/a/1"}, calls{N: 10, Origin: "a", Resource: "/a/x"}),

	one("a space after the comma", `"limitApp":"a, b","strategy":1`, "0", from("b")).refused("10"),
	one("a full-width comma", `"limitApp":"a，b","strategy":1`, "0", from("b")).refused("10"),
	one("a wildcard", `"limitApp":"*"`, "10", from("b")).refused("0"),
	one("an invalid rule", `"limitApp":"a","strategy":2`, "0", from("a")).invalid("10"),
	list("two for one resource", `{"resource":"r","limitApp":"a","strategy":1},{"resource":"r","limitApp":"b","strategy":1}`, "0 0", from("a"), from("b")).refused("0 10"),
	list("a star after a slash", `{"regex":true,"resource":"/a/*","limitApp":"a","strategy":1}`, "0", calls{N: 10, Origin: "a", Resource: "/a/1"}).refused("10"),
)

func (c calls) with(args ...any) calls {
	c.Args = args
	return c
}

func hot(name, fields, says string, batches ...calls) trial {
	return one(name, `"paramIdx":0,`+fields, says, batches...)
}

func item(class string) string {
	return `"count":2,"paramFlowItemList":[{"object":"7","classType":"` + class + `","count":5}]`
}

var paramTrials = of(rule.Param,
	hot("QPS", `"count":2`, "2 2 10 2", ten.with("a"), ten.with("b"), ten, calls{N: 10, AfterMs: 1100}.with("a")),
	hot("nothing passes", `"count":0`, "0", ten.with("a")),
	hot("duration", `"count":2,"durationInSec":60`, "2 0 2", ten.with("a"), calls{N: 10, AfterMs: 59_000}.with("a"), calls{N: 10, AfterMs: 2000}.with("a")),
	hot("burst", `"count":2,"burstCount":3`, "5 2", ten.with("a"), calls{N: 10, AfterMs: 1100}.with("a")),
	hot("queue", `"count":2,"controlBehavior":2`, "1 20", ten.with("a"), tenSeconds.with("b")),
	hot("waiting in the queue", `"count":100,"controlBehavior":2,"maxQueueingTimeMs":25`, "3", ten.with("a")),
	hot("threads", `"grade":0,"count":3`, "10 3 3", ten.with("a"), calls{N: 10, Hold: true}.with("a"), calls{N: 10, Hold: true}.with("b")),
	hot("a number's own limit", item("int"), "5 2 2", ten.with(7), ten.with(8), ten.with("7")),
	hot("a text's own limit", item("java.lang.String"), "5 2", ten.with("7"), ten.with(7)),
	one("the second argument", `"paramIdx":1,"count":2`, "2 0", ten.with("a", "x"), ten.with("b", "x")),
	one("the last argument", `"paramIdx":-1,"count":2`, "2 0", ten.with("a", "x"), ten.with("b", "x")),
	list("regex", `{`+pattern+`,"paramIdx":0,"count":2}`, "2 10", calls{N: 10, Resource: "/a/1"}.with("a"), calls{N: 10, Resource: "/a/x"}.with("a")),
	hot("cluster", `"count":2,`+shared, "2 2", viaServer.with("a"), ten.with("b")),
	hot("cluster, for each client", `"count":2,`+perClient, "4", viaServer.with("a")),
	hot("cluster, with a value's own limit", item("int")+","+shared, "5 2", viaServer.with(7), ten.with(8)),

	hot("an invalid rule", `"count":2,"durationInSec":0`, "2", ten.with("a")).invalid("10"),
	hot("one caller", `"count":2,"limitApp":"a"`, "10", from("b").with("a")).refused("2"),
	hot("an unknown type", item("Integer"), "5", ten.with(7)).refused("2"),
	hot("half a call", `"count":0.5`, "4-6", tenSeconds.with("a")).refused("0"),
	hot("a queue of 5000", `"count":5000,"controlBehavior":2`, "245-255", fiftyMs.with("a")).refused("400"),
	hot("a queue of 510", `"count":510,"controlBehavior":2`, "24-27", fiftyMs.with("a")),
	list("a star after a slash", `{"regex":true,"resource":"/a/*","paramIdx":0,"count":2}`, "2", calls{N: 10, Resource: "/a/1"}.with("a")).refused("10"),
	hot("a duration in a cluster", `"count":2,"durationInSec":60,`+shared, "2", tenSeconds.served().with("a")).refused("20"),
	hot("a burst in a cluster", `"count":2,"burstCount":3,`+shared, "5", viaServer.with("a")).refused("2"),
	hot("a queue in a cluster", `"count":5,"controlBehavior":2,`+shared, "1", viaServer.with("a")).refused("5"),
	hot("half a call in a cluster", `"count":0.5,`+shared, "4-6", tenSeconds.served().with("a")).refused("0"),
	list("one flowId twice", `{"resource":"n","paramIdx":0,"count":2,`+shared+`},{"resource":"r","paramIdx":0,"count":5,`+shared+`}`, "5 2",
		viaServer.with("a"), calls{N: 10, Resource: "n"}.with("a")).withNeighbour().refused("2-5 0"),
)

func (c calls) to(path string) calls {
	c.Path = path
	return c
}

func request(part, value string) calls { return calls{N: 10, Path: "/", Part: part, Value: value} }

// by limits each value of a part of the request to 2 calls.
func by(parseStrategy int, more string) string {
	return fmt.Sprintf(`"count":2,"paramItem":{"parseStrategy":%d,"fieldName":"user"%s}`, parseStrategy, more)
}

const books = `{"apiName":"books","predicateItems":[{"pattern":"/books"}]}`

var gatewayTrials = of(rule.Gateway,
	one("a route", `"count":2`, "2 10 2", ten.to("/"), calls{N: 10, Resource: "other"}.to("/"), calls{N: 10, AfterMs: 1100}.to("/")),
	list("a group", `{"resource":"books","resourceMode":1,"count":2}`, "2 10", ten.to("/books"), ten.to("/films")).with(rule.API, books),
	one("interval", `"count":2,"intervalSec":60`, "2 0 2", ten.to("/"), calls{N: 10, AfterMs: 59_000}.to("/"), calls{N: 10, AfterMs: 2000}.to("/")),
	one("burst", `"count":2,"burst":3`, "5 2", ten.to("/"), calls{N: 10, AfterMs: 1100}.to("/")),
	one("queue", `"count":100,"controlBehavior":2,"maxQueueingTimeoutMs":25`, "3", ten.to("/")),
	one("threads", `"grade":0,"count":3`, "10 3", ten.to("/"), calls{N: 10, Hold: true}.to("/")),
	one("client IP", by(0, ""), "2 2", request("ip", "127.0.0.2"), request("ip", "127.0.0.3")),
	one("host", by(1, ""), "2 2", request("host", "a"), request("host", "b")),
	one("header", by(2, ""), "2 2 10", request("header", "a"), request("header", "b"), request("query", "a")),
	one("URL parameter", by(3, ""), "2 2 10", request("query", "a"), request("query", "b"), request("header", "a")),
	one("cookie", by(4, ""), "2 2 10", request("cookie", "a"), request("cookie", "b"), request("header", "a")),
	one("an exact value", by(2, `,"pattern":"a"`), "2 10", request("header", "a"), request("header", "ab")),
	one("a value by regex", by(2, `,"pattern":"a\\d","matchStrategy":2`), "2 10", request("header", "a1"), request("header", "ab")),
	one("a part of a value", by(2, `,"pattern":"a","matchStrategy":3`), "2 10", request("header", "bab"), request("header", "b")),
	list("the same rule twice", `{"resource":"r","count":2},{"resource":"r","count":2}`, "2", ten.to("/")).refused("2"),

	one("a value by prefix", by(2, `,"pattern":"a","matchStrategy":1`), "2 10", request("header", "ab"), request("header", "b")).invalid("2 2"),
	one("half a call", `"count":0.5`, "4-6", tenSeconds.to("/")).refused("0"),
	one("a queue of 5000", `"count":5000,"controlBehavior":2,"maxQueueingTimeoutMs":0`, "245-255", fiftyMs.to("/")).refused("400"),
	one("a range of addresses", by(0, `,"pattern":"127.0.0.0/8"`), "2", request("ip", "127.0.0.2")).refused("10"),
	list("an unknown group", `{"resource":"boks","resourceMode":1,"count":2}`, "2", ten.to("/books")).with(rule.API, books),
	list("a route and a group of one name", `{"resource":"r",`+by(2, "")+`},{"resource":"r","resourceMode":1,`+by(3, "")+`}`, "2",
		request("header", "a")).with(rule.API, `{"apiName":"r","predicateItems":[{"pattern":"/r"}]}`).withNeighbour().refused("10"),
)

// group tries an API group under a rule that blocks all of its requests.
func group(name, items, says string, paths ...string) trial {
	tr := list(name, `{"apiName":"g","predicateItems":[`+items+`]}`, says)
	for _, path := range paths {
		tr.calls = append(tr.calls, ten.to(path))
	}
	return tr.with(rule.Gateway, `{"resource":"g","resourceMode":1,"count":0}`)
}

var apiTrials = of(rule.API,
	group("exact", `{"pattern":"/books"},{"pattern":"/films"}`, "0 0 10", "/books", "/films?a=1", "/books/42"),
	group("prefix", `{"pattern":"/books/**","matchStrategy":1}`, "0 0 10", "/books", "/books/42/a", "/films"),
	group("regex", `{"pattern":"/books/\\d+","matchStrategy":2}`, "0 10", "/books/42", "/books/a"),

	group("a wildcard without a strategy", `{"pattern":"/books/**"}`, "0", "/books/42").refused("10"),
	group("a prefix without a wildcard", `{"pattern":"/films","matchStrategy":1}`, "0 0", "/films", "/films/42").refused("10 10"),
	group("no slash", `{"pattern":"books/**","matchStrategy":1}`, "0", "/books/42").refused("10"),
	group("a space", `{"pattern":"/books "}`, "0", "/books").refused("10"),
	group("a query", `{"pattern":"/books?a=1"}`, "0", "/books?a=1").refused("10"),
	group("a star after a slash", `{"pattern":"/books/*","matchStrategy":2}`, "0", "/books/42").refused("10"),
	group("an invalid rule", `{"pattern":"/books/**","matchStrategy":3}`, "0", "/books/42").invalid("10"),
	// Which of the two a gateway keeps depends on their hashes.
	list("one name twice", `{"apiName":"g","predicateItems":[{"pattern":"/b"}]},{"apiName":"g","predicateItems":[{"pattern":"/a"}]}`, "0",
		ten.to("/b")).with(rule.Gateway, `{"resource":"g","resourceMode":1,"count":0}`).withNeighbour().refused("10"),
)
