// Command topology runs what docker-compose.yml describes, as local processes.
package main

import (
	"context"
	"fmt"
	"path/filepath"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

var (
	// roles are each node's. The first is the console.
	roles = []string{"console,registry", "fetcher", "fetcher"}
	apps  = []string{"shop", "shop", "warehouse"}
)

type topology struct{}

func main() { tool.Main(&topology{}) }

func (topology) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	fmt.Println("Starting ZooKeeper, a search server, three nodes and three Java services.")
	return run(ctx, binary, string(dir), func(r *rig.Rig, _ []*javaservice.Service) error {
		fmt.Printf("\n  Machines and their workers  http://%[1]s/api/v1/targets\n", r.Nodes[0].Addr)
		fmt.Printf("  The shop's traffic          http://%s/metric/queryTopResourceMetric.json?app=shop\n", r.Nodes[0].Addr)
		fmt.Printf("  Logs                        %s\n\n", dir)
		fmt.Printf("Kill a fetcher (process %d or %d) to see its machines move. Ctrl-C stops it all and deletes the data.\n", r.Nodes[1].Pid(), r.Nodes[2].Pid())
		<-ctx.Done()
		return nil
	})
}

// run calls use once everything has started, and stops it all afterwards.
func run(ctx context.Context, binary muster.Binary, dir string, use func(*rig.Rig, []*javaservice.Service) error) error {
	jar, err := javaservice.Build(ctx)
	if err != nil {
		return err
	}
	options := rig.Options{Binary: binary, Dir: dir, SessionTimeout: 10 * time.Second, HeartbeatTimeout: time.Minute}
	for _, list := range roles {
		options.Nodes = append(options.Nodes, []string{"--roles=" + list})
	}
	return tool.WithRig(ctx, options, 1, func(r *rig.Rig) error {
		var services []*javaservice.Service
		for i, app := range apps {
			name := fmt.Sprint(app, "-", i+1)
			service, err := jar.Start(filepath.Join(dir, name), app, "csp.sentinel.dashboard.server="+r.Nodes[0].Addr)
			if err != nil {
				return err
			}
			defer service.Kill()
			services = append(services, service)
		}
		return use(r, services)
	})
}
