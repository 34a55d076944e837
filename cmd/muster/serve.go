package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"os"
	"regexp"
	"runtime/debug"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/history/exporter"
	"github.com/muster-metrics/muster/internal/history/rollup"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/node"
	"github.com/muster-metrics/muster/internal/util/tlsfile"
	"github.com/muster-metrics/muster/registry"
)

type serveCommand struct {
	Listen           string        `default:"127.0.0.1:8080" help:"Address for heartbeats, queries and calls between nodes."`
	BasePath         string        `default:"/" help:"Path prefix behind a reverse proxy. Heartbeats are also taken at the root."`
	ConsoleURL       string        `placeholder:"URL" help:"Where people reach the console, for the links in alerts (default: from --advertise)."`
	Advertise        string        `placeholder:"IP:PORT" help:"Address at which other nodes reach this one (default: from --listen)."`
	Roles            []string      `default:"console,fetcher,registry" help:"What this node does."`
	AllowTargets     []string      `placeholder:"CIDR" help:"Networks whose machines may be dialled (default: the private ranges, and loopback if --listen is)."`
	CommandToken     string        `placeholder:"TEXT" help:"Token that Go services require on their command ports."`
	CommandTokenFile string        `secret:"" placeholder:"FILE" help:"File that holds it."`
	Backfill         time.Duration `default:"10m" help:"How much of a new machine's log to read."`

	GRPCListen     string `name:"grpc-listen" placeholder:"IP:PORT" help:"Address for SkyWalking agents' gRPC calls (default: none)."`
	AgentToken     string `placeholder:"TEXT" help:"Token that SkyWalking agents must send, over gRPC and HTTP."`
	AgentTokenFile string `secret:"" placeholder:"FILE" help:"File that holds it."`

	accessFlags
	backendFlags
	retentionFlags
	dashboardFlags
	ruleFlags
	routeFlags

	HeartbeatTimeout time.Duration `default:"${heartbeat_timeout}" help:"Silence after which a machine is removed."`
	MaxApps          int           `default:"${max_apps}" help:"Most apps announced at one time."`
	MaxMachines      int           `default:"${max_machines}" help:"Most machines announced at one time."`
	MaxResources     int           `default:"${max_resources}" help:"Most resource names in one app; further ones are summed in one row."`
	MaxQueries       int           `default:"${max_queries}" help:"Most requests that one client address may have under way."`

	PrometheusResources int `default:"${top_resources}" help:"How many of each app's resources get series of their own in /metrics/fleet."`

	Profiling bool `help:"Serve Go's profiles under /debug/pprof/."`

	logFlags
}

var serveDefaults = kong.Vars{
	"heartbeat_timeout": discovery.DefaultTimeout.String(),
	"max_apps":          strconv.Itoa(discovery.DefaultMaxApps),
	"max_machines":      strconv.Itoa(discovery.DefaultMaxMachines),
	"max_queries":       strconv.Itoa(console.DefaultMaxQueries),
	"max_resources":     strconv.Itoa(registry.DefaultMaxEndpoints),
	"top_resources":     strconv.Itoa(exporter.DefaultResources),
}

// embeddedGCPercent is below Go's 100, since much of the heap is the embedded store's cache, which has no pointers and
// so is cheap to collect, and which would otherwise count twice.
const embeddedGCPercent = 50

// maxBackfill is the most that a Sentinel log holds: a file for each of six days.
const maxBackfill = 7 * 24 * time.Hour

func (c *serveCommand) Run(ctx context.Context) error { return c.serve(ctx, func(net.Addr) {}) }

// serve runs a node until ctx ends. It calls listening once the node's ports are open.
func (c *serveCommand) serve(ctx context.Context, listening func(net.Addr)) (err error) {
	loopback, err := c.onLoopback()
	if err != nil {
		return err
	}
	config, err := c.nodeConfig(loopback)
	if err != nil {
		return err
	}
	config.Log = c.logger()
	if os.Getenv("GOGC") == "" && len(c.Elasticsearch) == 0 {
		debug.SetGCPercent(embeddedGCPercent)
	}
	if c.TLSCert != "" {
		if config.Access.Certificate, err = (tlsfile.Files{Cert: c.TLSCert, Key: c.TLSKey}).Server(config.Log); err != nil {
			return fmt.Errorf("--tls-cert: %w", err)
		}
	}
	backends, err := c.open(config.Log)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, backends.close()) }()
	config.Coordinator, config.Store = backends.coordinator, backends.store
	config.Appname, config.OpenRuleZnodes = c.Appname, c.ruleZnodes(config.Log.Named("rules"))

	var own listeners
	defer own.close()
	if err := c.listen(&own, &config); err != nil {
		return err
	}
	servers := c.servers(c.RulesZookeeper, append(trimList(c.Nacos), c.Apollo)...)
	config.Reserved = func(address netip.AddrPort) bool { return own.contains(address) || servers.contains(address) }
	config.WorkerID = fmt.Sprintf("%s@-@%d", config.Advertise.Addr(), os.Getpid())
	if c.NoLogin && !loopback {
		config.Log.Warn("there is no login: anyone who can reach this node can use it", zap.Stringer("listen", config.Listener.Addr()))
	}
	listening(config.Listener.Addr())
	return node.Run(ctx, config)
}

var basePathPattern = regexp.MustCompile(`^(/[\w~-][\w.~-]*)*$`)

func parseConsoleURL(text string) (string, error) {
	text = strings.TrimRight(strings.TrimSpace(text), "/#")
	if u, err := url.Parse(text); text != "" && (err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || u.User != nil || u.RawQuery+u.Fragment != "") {
		return "", errors.New("--console-url must be like https://muster.example.com/sentinel, with no password, query or fragment")
	}
	return text, nil
}

// nodeConfig checks the flags, and fills in the settings that need no open back end or listener.
func (c *serveCommand) nodeConfig(loopback bool) (config node.Config, err error) {
	config = node.Config{
		BasePath:    strings.TrimSuffix("/"+strings.Trim(c.BasePath, "/ "), "/"),
		SharedStore: c.sharesStore(), Profiling: c.Profiling, AgentToken: strings.TrimSpace(c.AgentToken), Backfill: c.Backfill, CompactAfter: c.CompactAfter, HeartbeatTimeout: c.HeartbeatTimeout,
		MaxApps: c.MaxApps, MaxMachines: c.MaxMachines, MaxResources: c.MaxResources, MaxQueries: c.MaxQueries, CommandToken: strings.TrimSpace(c.CommandToken),
		PrometheusResources: c.PrometheusResources,
	}
	switch {
	case !basePathPattern.MatchString(config.BasePath):
		return config, fmt.Errorf(`--base-path %q may hold only letters, digits and "/-_.~"`, c.BasePath)
	case c.Backfill < 0 || c.Backfill > maxBackfill:
		return config, fmt.Errorf("--backfill %s is not between 0s and %s", c.Backfill, maxBackfill)
	case c.HeartbeatTimeout < 2*time.Second:
		return config, fmt.Errorf("--heartbeat-timeout %s is under 2s; services send a heartbeat every 10s by default", c.HeartbeatTimeout)
	case min(c.MaxApps, c.MaxMachines, c.MaxResources, c.MaxQueries) < 1:
		return config, errors.New("--max-apps, --max-machines, --max-resources and --max-queries must be 1 or more")
	case c.PrometheusResources < 0 || c.PrometheusResources > rollup.MaxTop:
		return config, fmt.Errorf("--prometheus-resources %d is not between 0 and %d", c.PrometheusResources, rollup.MaxTop)
	}
	if config.ConsoleURL, err = parseConsoleURL(c.ConsoleURL); err != nil {
		return config, err
	}
	if err := c.check(); err != nil {
		return config, err
	}
	if config.Access, err = c.access(loopback); err != nil {
		return config, err
	}
	if config.Keep, err = c.retention(c.Backfill); err != nil {
		return config, err
	}
	if config.Roles, err = parseRoles(c.Roles, c.sharesCoordinator() && c.sharesStore()); err != nil {
		return config, err
	}
	if config.Dashboard, err = c.dashboard(); err != nil {
		return config, err
	}
	if config.Nacos, err = c.nacos(); err != nil {
		return config, err
	}
	if config.Apollo, err = c.apollo(); err != nil {
		return config, err
	}
	if config.Routes, err = c.routes(); err != nil {
		return config, err
	}
	config.AllowTargets, err = parseTargets(c.AllowTargets, loopback)
	return config, err
}
