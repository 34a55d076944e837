package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/searchserver"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

type compare struct {
	Machines        int           `default:"300" help:"The fleet that every system collects, with 50 busy resources a machine."`
	ClusterMachines int           `default:"2000" help:"The fleet of Muster's cluster."`
	For             time.Duration `default:"5m" help:"How long to measure the bare loop and each peer. Muster always takes five minutes."`
	Parts           []string      `default:"bare,node,peers,cluster,disk" enum:"bare,node,peers,cluster,disk" help:"What to run."`
	Profile         string        `type:"path" placeholder:"FILE" help:"Save each node's profiles under names that start with FILE. That adds to its cost."`
}

// A resultRow is a row of the table.
type resultRow struct {
	name     string
	machines int
	cost     cost
	disk     float64
}

func (c *compare) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	var table []resultRow
	addRow := func(part string, row resultRow, collect func(*resultRow) error, disk func() (float64, error)) (err error) {
		if slices.Contains(c.Parts, part) {
			err = collect(&row)
			report(row.name, "%v", row.cost)
		}
		if err == nil && disk != nil && slices.Contains(c.Parts, "disk") {
			row.disk, err = disk()
			report(row.name, "%.2f bytes a sample", row.disk)
		}
		table = append(table, row)
		if err != nil {
			return fmt.Errorf("%s: %w", row.name, err)
		}
		return nil
	}
	err := errors.Join(
		addRow("bare", resultRow{name: "A bare loop of pulls and heartbeats", machines: c.Machines}, func(row *resultRow) error { return c.bare(ctx, dir, row) }, nil),
		addRow("node", resultRow{name: "Muster, one node", machines: c.Machines}, func(row *resultRow) error { return c.node(ctx, binary, dir, row) },
			func() (float64, error) { return embeddedDisk(ctx, binary, dir) }),
	)
	for _, p := range peers {
		err = errors.Join(err, addRow("peers", resultRow{name: p.name, machines: c.Machines}, func(row *resultRow) error { return c.peer(ctx, p, dir, row) },
			func() (float64, error) { return p.disk(ctx, dir) }))
	}
	err = errors.Join(err, addRow("cluster", resultRow{name: "Muster, three nodes, ZooKeeper and " + string(searchserver.Default()), machines: c.ClusterMachines},
		func(row *resultRow) error { return c.cluster(ctx, binary, dir, row) }, func() (float64, error) { return searchDisk(ctx, binary, dir) }))
	if err == nil {
		printTable(table)
	}
	return err
}

func printTable(table []resultRow) {
	cell := func(format string, value float64) string {
		if value > 0 {
			return fmt.Sprintf(format, value)
		}
		return ""
	}
	fmt.Println("\n| System | Machines | Cores | CPU-s per million samples | Peak memory | Disk per sample |\n| --- | --- | --- | --- | --- | --- |")
	for _, row := range table {
		fmt.Printf("| %s | %d | %s | %s | %s | %s |\n", row.name, row.machines, cell("%.3f", row.cost.allCores()),
			cell("%.2f", row.cost.perMillion()), cell("%.0f MB", row.cost.megabytes), cell("%.2f bytes", row.disk))
	}
}

func (c *compare) bare(ctx context.Context, dir tool.Dir, row *resultRow) error {
	s := &site{}
	defer func() { s.machines.Close() }()
	program := filepath.Join(string(dir), "bare")
	if err := errors.Join(s.populate(busy.traffic(c.Machines)), daemon.BuildGo(ctx, "internal/tools/bench/bare", program)); err != nil {
		return err
	}
	var addresses strings.Builder
	for _, machine := range s.machines {
		fmt.Fprintln(&addresses, machine.Address)
	}
	ports, err := daemon.FreePorts(1)
	if err != nil {
		return err
	}
	listening := muster.Client{Addr: daemon.Addr(ports[0])}
	command := exec.Command(program, listening.Addr)
	command.Stdin = strings.NewReader(addresses.String())
	process, err := daemon.Start(program+".log", command)
	if err != nil {
		return err
	}
	defer process.Kill()
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	beating.Go(func() { s.machines.Beat(ctx, simulator.HeartbeatInterval, listening.Addr) })
	if row.cost, err = measure(ctx, s.traffic, c.For, process.Pid()); err != nil {
		return fmt.Errorf("%w: %s", err, process.Output())
	}
	if asked, windows := s.machines[0].Requests(), int64(c.For.Seconds())/5; asked < windows {
		return fmt.Errorf("it asked for %d windows of %d", asked, windows)
	}
	taken, err := muster.JSON[int](ctx, listening, "/")
	if sent := c.Machines * int(c.For/simulator.HeartbeatInterval); err == nil && taken < sent*9/10 {
		err = fmt.Errorf("it took %d heartbeats of %d", taken, sent)
	}
	return err
}

func (c *compare) node(ctx context.Context, binary muster.Binary, dir tool.Dir, row *resultRow) error {
	return withSite(ctx, binary, dir, busy.traffic(c.Machines), 0, func(s *site, beat func()) (err error) {
		beat()
		if err := s.awaitLive(ctx); err != nil {
			return err
		}
		return c.underFullLoad(ctx, "node", []muster.Client{s.Client}, c.Machines, 0, func() error {
			row.cost, err = s.measure(ctx, fullSpan)
			return err
		})
	}, compactAtOnce)
}

// scraperWarmUp lets a peer find its targets and make its series.
const scraperWarmUp = 20 * time.Second

func (c *compare) peer(ctx context.Context, p peer, dir tool.Dir, row *resultRow) error {
	traffic := busy.traffic(c.Machines)
	return withExposition(ctx, traffic, func(addresses []string) error {
		return p.with(ctx, dir, addresses, func(r *runningPeer) (err error) {
			row.name += " " + p.version(ctx, r)
			if err := daemon.Pause(ctx, scraperWarmUp); err != nil {
				return err
			}
			if row.cost, err = measure(ctx, traffic, c.For, r.Pid()); err != nil {
				return err
			}
			return r.verifyStored(ctx, traffic, row.cost.seconds)
		})
	})
}

// jvmWarmUp lets the servers compile their code.
const jvmWarmUp = 2 * time.Minute

func (c *compare) cluster(ctx context.Context, binary muster.Binary, dir tool.Dir, row *resultRow) error {
	traffic := busy.traffic(c.ClusterMachines)
	return runCluster(ctx, binary, dir, traffic, func(r *rig.Rig) (err error) {
		pids, nodes := []int{r.SearchPid, r.ZooKeeper.Servers[0].Pid()}, []muster.Client{}
		for _, node := range r.Nodes {
			pids, nodes = append(pids, node.Pid()), append(nodes, node.Client)
		}
		return c.underFullLoad(ctx, "cluster", nodes, c.ClusterMachines, jvmWarmUp, func() error {
			row.cost, err = measure(ctx, traffic, fullSpan, pids...)
			report("Cores of the search server, ZooKeeper and each node", "%.3f", row.cost.cores)
			return err
		})
	}, compactAtOnce)
}
