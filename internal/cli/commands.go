package cli

// QueryCommands are the commands that ask a node about the fleet.
type QueryCommands struct {
	Top        Top        `cmd:"" help:"Watch the busiest resources, live."`
	Search     Search     `cmd:"" help:"Find resources by name and measure."`
	Query      Query      `cmd:"" help:"Print resources over time, for an app or its machines."`
	Compare    Compare    `cmd:"" help:"Compare resources with an earlier period."`
	Apps       Apps       `cmd:"" help:"List the apps, with their sums and coverage."`
	Machines   Machines   `cmd:"" help:"List an app's machines, with their sums and coverage."`
	Targets    Targets    `cmd:"" help:"List the announced machines, and what is wrong with each."`
	Gaps       Gaps       `cmd:"" help:"List the ranges that are lost for good (default: of the last day)."`
	Presence   Presence   `cmd:"" help:"List machines' arrivals and departures (default: of the last day)."`
	Completion Completion `cmd:"" help:"Print the lines that teach a shell to complete muster's words."`
}
