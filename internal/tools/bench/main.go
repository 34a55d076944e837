// Command bench measures real muster processes. The simulated fleet runs in
// this process, so none of its cost is counted. docs/performance.md has the results.
package main

import (
	"fmt"

	"github.com/muster-metrics/muster/internal/tools/tool"
)

func main() {
	tool.Main(&struct {
		Compare   compare     `cmd:"" help:"CPU, memory and disk beside Prometheus and VictoriaMetrics."`
		Codec     codec       `cmd:"" help:"Size and speed of chunks, also for real logs."`
		CatchUp   catchUp     `cmd:"" help:"Time until a node that was down is live again."`
		Collect   collect     `cmd:"" help:"CPU, memory and freshness of one node."`
		Live      liveBench   `cmd:"" help:"Age of the newest point that a watcher has, and the cost of watching."`
		Backfill  backfill    `cmd:"" help:"Time until a new fleet's backfill is stored."`
		Query     query       `cmd:"" help:"Delays of queries while a fleet is collected."`
		Consoles  consoles    `cmd:"" help:"Delays and cost of the Fleet and Machines pages on several open consoles."`
		Rules     rules       `cmd:"" help:"Time until a change, and a restarted machine's rules, are in force."`
		Review    reviewBench `cmd:"" help:"Time of a review of 30 days."`
		Alerts    alerts      `cmd:"" help:"Delay, cost and number of alerts' messages."`
		Failover  failover    `cmd:"" help:"Time from a kill until its machines are pulled again."`
		Stop      stop        `cmd:"" help:"Pulls missed when a node stops gracefully."`
		Steady    steady      `cmd:"" help:"ZooKeeper writes for a steady fleet."`
		Inventory inventory   `cmd:"" help:"Rate and delay of giving ids to new names."`
	}{})
}

func report(figure, format string, args ...any) {
	fmt.Printf("%-52s %s\n", figure, fmt.Sprintf(format, args...))
}
