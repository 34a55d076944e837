// Command muster collects Alibaba Sentinel's metrics from a fleet of services,
// keeps them, and serves them.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/cli"
	"github.com/muster-metrics/muster/internal/messages"
	"github.com/muster-metrics/muster/internal/util/buildinfo"
)

type commands struct {
	Serve    serveCommand    `cmd:"" help:"Run a node."`
	Demo     demoCommand     `cmd:"" help:"Run a node beside a small simulated fleet."`
	Announce announceCommand `cmd:"" help:"Hold a service's item in ZooKeeper for as long as its command port answers."`

	cli.QueryCommands

	Doctor    doctorCommand  `cmd:"" help:"Find what is wrong with a node, its back ends and its fleet, or with a stock dashboard's. Changes nothing."`
	Import    cli.Import     `cmd:"" help:"Load Sentinel's metric log files into a running node."`
	Backup    backupCommand  `cmd:"" help:"Save rules, users, the dictionary and all data in a file."`
	Restore   restoreCommand `cmd:"" help:"Fill an empty installation, of any kind, from such a file."`
	Rules     cli.Rules      `cmd:"" help:"Read, compare and change an app's rules."`
	Alerts    cli.Alerts     `cmd:"" help:"Show what is firing, and manage alerts, receivers and silences."`
	Audit     cli.Audit      `cmd:"" help:"List who changed what, when and why (default: in the last week)."`
	Users     cli.Users      `cmd:"" help:"Manage local users."`
	Tokens    cli.Tokens     `cmd:"" help:"Manage API tokens."`
	Jobs      cli.Jobs       `cmd:"" help:"Show and steer the jobs of a running cluster."`
	Inventory cli.Inventory  `cmd:"" help:"List and search the names that have ids."`
	Version   versionCommand `cmd:"" help:"Tell which build this is."`
}

type versionCommand struct{}

func (versionCommand) Run(command *kong.Context) error {
	_, err := fmt.Fprintln(command.Stdout, "muster", buildinfo.Describe())
	return err
}

func newParser(cli *commands) *kong.Kong {
	return kong.Must(cli,
		kong.Name("muster"),
		kong.Description("A collector for Alibaba Sentinel: every logged second is stored exactly once, or shown as incomplete."),
		kong.DefaultEnvars("MUSTER"),
		kong.ShortUsageOnError(),
		serveDefaults,
	)
}

func main() {
	parser := newParser(&commands{})
	cli.Complete(parser)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		parser.Stdout, parser.Exit = os.Stderr, func(int) { os.Exit(int(cli.BadUsage)) }
		parser.FatalIfErrorf(err)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	command.BindTo(ctx, (*context.Context)(nil))
	if err := command.Run(); err != nil {
		fmt.Fprintln(os.Stderr, "muster:", messages.ForTerminal(err.Error()))
		os.Exit(int(cli.StatusOf(err)))
	}
}
