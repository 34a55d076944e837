package fetcher

import (
	"errors"
	"fmt"
	"time"

	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/store"
)

// A Problem is something wrong with a machine, and what to do about it.
type Problem struct {
	// Code is stable, for programs. The texts are for people.
	Code    string `json:"code"`
	Message string `json:"message"`
	Fix     string `json:"fix"`
}

var (
	errStore       = errors.New("cannot use the store")
	errDictionary  = errors.New("cannot use the dictionary")
	errSkew        = errors.New("the machine's clock and this node's are too far apart")
	errUnconfirmed = errors.New("the reply may not continue the log that was being read")
	errNoLog       = errors.New("the service counts calls, but its metric log does not get them")
	errSharedLog   = errors.New("two processes write to one metric log")
	// errStarting is no fault: the machine's first read waits for the next firing.
	errStarting = errors.New("waiting for the machine's arrival to be recorded")
)

func skewError(skew time.Duration) error {
	why := "more than a day off"
	if skew.Abs() <= maxSkew {
		why = "and it may be this node's clock that was set"
	}
	return fmt.Errorf("%w: the machine's is %s, %s", errSkew, DescribeSkew(skew), why)
}

// DescribeSkew says how far a clock is off, as in "20m0s behind".
func DescribeSkew(skew time.Duration) string {
	if skew < 0 {
		return skew.Abs().Round(time.Second).String() + " behind"
	}
	return skew.Round(time.Second).String() + " ahead"
}

const (
	fixBrokenLine = "A resource name holds a line break, or the metric log has a blank or cut line. Clean the names that " +
		"the service gives to Sentinel. Muster skips only the windows that cannot be read."
	fixOverCap = "Log fewer resources, or shorter names: keep ids and parameters out of resource names."
	fixClock   = "Synchronise the clocks of the machine and of Muster, for example with NTP."
	fixWaits   = " Pulling has stopped, and resumes from the service's log."
	// fixClosedPort is for a port that has answered before, so that its address is known to be right.
	fixClosedPort = "This port answered before, so the service has stopped or restarted. If it should be running, it is probably idle: " + sentinel.LazyStart
)

var (
	fixSharedLog = sentinel.WithSpring("Start each process with -Dcsp.sentinel.log.use.pid=true, or give each its own -Dcsp.sentinel.log.dir.")
	fixNoLog     = sentinel.WithSpring("Leave -Dcsp.sentinel.metric.flush.interval at 1, and check that the service can create and write " +
		"-Dcsp.sentinel.log.dir, by default ~/logs/csp, and that its disk has room. Then restart it.")
)

var explanations = []struct {
	err       error
	code, fix string
}{
	{errStore, "store", "Check the store and its disk." + fixWaits},
	{errDictionary, "dictionary", "Check the store, and that a node has the registry role." + fixWaits},
	{errNoLog, string(store.GapNoLog), fixNoLog},
	{errSharedLog, string(store.GapSharedLog), fixSharedLog},
	{errSkew, "skew", fixClock},
	{errUnconfirmed, "unconfirmed", "Nothing, if the service has just restarted or its log has rolled: reading goes on once it " +
		"has announced itself again. Otherwise another app has taken this address."},
	{errStarting, "starting", "Check that the nodes can reach the store, where the transport leader records arrivals."},
	{sentinel.ErrForbidden, "forbidden", FixNotAllowed},
	{sentinel.ErrUnreachable, "unreachable", sentinel.WithSpring("Check that the service runs and that Muster can reach the announced address. In a " +
		"container, publish the port of -Dcsp.sentinel.api.port, and map the address with --rewrite-address or announce another " +
		"with -Dcsp.sentinel.heartbeat.client.ip.")},
	{sentinel.ErrTimeout, "timeout", "Check the service for long pauses, and the network for a firewall that drops replies."},
	{sentinel.ErrHungUp, "hung_up", "The command port is overloaded, or a proxy in front of it has no back end. Check what else polls it."},
	{sentinel.ErrCutShort, "cut_short", "If it lasts, check for a proxy in between, and start the service with -Dfile.encoding=UTF-8."},
	{sentinel.ErrToken, "token", "Give every fetcher the service's token as --command-token."},
	{sentinel.ErrBrokenLog, "broken_log", fixBrokenLine},
	{sentinel.ErrTooLarge, "too_large", "Check that the announced port is Sentinel's. " + fixOverCap},
	{sentinel.ErrBusy, "busy", "If it lasts, add workers. " + fixOverCap},
	{sentinel.ErrNotSentinel, "not_sentinel", "Check that the announced port is Sentinel's command port. If a proxy or a Go service has the commands under a " +
		"path, give that as --path-prefix. The spring-mvc transport answers under no context path: use sentinel-transport-simple-http in its place."},
}

// FixNoWorker is the fix for a job that no node runs.
const FixNoWorker = "Start a node with the fetcher role, or undrain one."

// FixNotAllowed is the fix for a machine that no worker may dial.
const FixNotAllowed = "Add its network to --allow-targets on a worker that can reach it, map it to another with " +
	"--rewrite-address, or make the service announce another address with -Dcsp.sentinel.heartbeat.client.ip (Spring: spring.cloud.sentinel.transport.client-ip)."

func explain(err error) Problem {
	for _, e := range explanations {
		if errors.Is(err, e.err) {
			return Problem{Code: e.code, Message: err.Error(), Fix: e.fix}
		}
	}
	return Problem{Code: "failed", Message: err.Error(), Fix: "Look for the cause in the service's command-center.log."}
}

var gapFixes = map[store.GapCause]string{
	store.GapBrokenLine: fixBrokenLine,
	store.GapOverCap:    fixOverCap,
	store.GapSharedLog:  fixSharedLog,
	store.GapNoLog:      fixNoLog,
	store.GapClockStep:  fixClock,
	store.GapLogRolled: sentinel.WithSpring("The service restarted with a new log, or dropped lines before they were read. To keep more, raise " +
		"-Dcsp.sentinel.metric.file.total.count."),
}
