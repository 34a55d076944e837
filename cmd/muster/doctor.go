package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/cockroachdb/pebble/v2/vfs"
	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/cli"
	"github.com/muster-metrics/muster/internal/cli/doctor"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/apollo"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// doctorCommand takes the back ends' flags as serve does, so that both can run with the same environment variables.
type doctorCommand struct {
	cli.Node
	NoNode           bool          `help:"Check only the back ends that are named, as before the first start."`
	App              string        `short:"a" predictor:"app" help:"Check only this app's machines."`
	AllowTargets     []string      `placeholder:"CIDR" help:"Networks whose machines may be dialled (default: the private ranges, and loopback if the node or dashboard is there)."`
	CommandToken     string        `placeholder:"TEXT" help:"Token that Go services require on their command ports."`
	CommandTokenFile string        `secret:"" placeholder:"FILE" help:"File that holds it."`
	NoProbe          bool          `help:"Dial no machine."`
	Timeout          time.Duration `default:"2m" help:"Time for all checks together."`
	JSON             bool          `name:"json" help:"Print the findings as JSON."`

	Dashboard string `group:"Moving in" placeholder:"URL" help:"Read the fleet from this stock dashboard, in place of a node."`
	dashboardLoginFlags
	routeFlags
	backendFlags
	ruleFlags
}

func (c *doctorCommand) Run(ctx context.Context, command *kong.Context) error {
	fleet, fleetErr := c.fleetChecks()
	centres, centresErr := c.centreChecks()
	checks, err := c.backendChecks()
	checks = slices.Concat(fleet, checks, centres)
	if len(checks) == 0 {
		err = cmp.Or(err, errors.New("--no-node leaves nothing to check: add --zookeeper, --redis, --elasticsearch, --nacos or --apollo"))
	}
	if c.Timeout <= 0 {
		err = errors.New("--timeout must be longer than 0s")
	}
	if err = cmp.Or(fleetErr, centresErr, err); err != nil {
		return cli.BadUsage.Errorf("%w", err)
	}
	limited, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	report := doctor.Run(limited, checks...)
	if ctx.Err() != nil {
		return cli.Interrupted.Errorf("interrupted")
	}
	return cli.PrintReport(command.Stdout, report, c.JSON)
}

func (c *doctorCommand) fleetChecks() ([]doctor.Check, error) {
	if strings.TrimSpace(c.Dashboard) != "" {
		dashboard, err := c.dashboardClient(c.Dashboard)
		if err != nil {
			return nil, fmt.Errorf("--dashboard: %w", err)
		}
		routes, badRoutes := c.routes()
		prober, err := c.prober(dashboard.String())
		return []doctor.Check{doctor.StockDashboard(dashboard, routes, prober)}, cmp.Or(badRoutes, err)
	}
	if c.NoNode {
		return nil, nil
	}
	console, badURL := c.Console()
	prober, err := c.prober(c.URL.String())
	checks := []doctor.Check{doctor.Node(console, prober)}
	if !c.sharesStore() {
		checks = append(checks, doctor.Disk(vfs.Default, filepath.Join(c.DataDir, c.Appname)))
	}
	return checks, cmp.Or(badURL, err)
}

func (c *doctorCommand) centreChecks() ([]doctor.Check, error) {
	inNacos, nacosErr := c.nacos()
	inApollo, apolloErr := c.apollo()
	if err := cmp.Or(nacosErr, apolloErr); err != nil {
		return nil, err
	}
	own, hasDashboard := datasource.Sources{nacos.Scheme: inNacos, apollo.Scheme: inApollo}, strings.TrimSpace(c.Dashboard) != ""
	var reader doctor.RuleReader
	switch {
	case !hasDashboard && !c.NoNode:
		reader = c.RuleReader()
	case len(own.Centres()) == 0:
		return nil, nil
	case hasDashboard && !c.NoProbe:
		dashboard, err := c.dashboardClient(c.Dashboard)
		if err != nil {
			return nil, err
		}
		routes, badRoutes := c.routes()
		prober, err := c.prober(dashboard.String())
		if err = cmp.Or(badRoutes, err); err != nil {
			return nil, err
		}
		reader = doctor.DashboardRules{Dashboard: dashboard, Routes: routes, Client: prober.Client}
	}
	return []doctor.Check{doctor.Centres(own, reader, c.App)}, nil
}

// guard allows the same addresses as a node's would. The host of source, the URL that lists the fleet, counts as the
// node's --listen address.
func (c *doctorCommand) guard(source string) (sentinel.Guard, error) {
	address, err := url.Parse(source)
	if err != nil {
		return sentinel.Guard{}, errors.Unwrap(err)
	}
	ip, _ := netip.ParseAddr(address.Hostname())
	allowed, err := parseTargets(c.AllowTargets, ip.IsLoopback() || strings.EqualFold(address.Hostname(), "localhost"))
	return sentinel.Guard{Allowed: allowed, Reserved: c.servers(c.RulesZookeeper, append(trimList(c.Nacos), c.Apollo, source)...).contains}, err
}

func (c *doctorCommand) prober(source string) (doctor.Prober, error) {
	guard, err := c.guard(source)
	prober := doctor.Prober{App: c.App}
	if !c.NoProbe {
		prober.Client = sentinel.NewClient(guard, 0).WithToken(strings.TrimSpace(c.CommandToken))
	}
	return prober, err
}

func (c *doctorCommand) backendChecks() (checks []doctor.Check, err error) {
	if err := c.check(); err != nil {
		return nil, err
	}
	if c.Redis != "" {
		goredis.SetLogger(redisLogger{zap.NewNop().Sugar()})
		checks = append(checks, doctor.Redis(c.redisConfig()))
	} else if c.sharesCoordinator() {
		config, err := c.zookeeperConfig()
		if err != nil {
			return nil, err
		}
		checks = append(checks, doctor.ZooKeeper(config))
	}
	if c.sharesStore() {
		checks = append(checks, doctor.Elasticsearch(c.elasticConfig()))
	}
	return checks, nil
}
