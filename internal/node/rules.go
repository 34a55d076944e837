package node

import (
	"context"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/scheduler"
)

// rules are the parts that keep rules and publish them.
type rules struct {
	// kept is the coordinator for rules and accounts, which is withheld while it may have lost data.
	kept      *safecopy.Keeper
	book      rulebook.Book
	znodes    *rulebook.Writer
	publisher *publish.Publisher
	fleet     *publish.Fleet
}

// wireRules makes publishing share the fetch job's assignment.
func (n *node) wireRules(client *sentinel.Client, fetch *scheduler.Idempotent) {
	log, self, kept := n.Log.Named("rules"), n.Advertise.String(), n.rules.kept
	n.rules = rules{
		kept:      kept,
		book:      rulebook.Book{Coordinator: kept, Copy: kept, Audit: audit.Log{Coordinator: n.Coordinator, Documents: n.Store}, Root: n.Appname, Clock: n.clock},
		znodes:    &rulebook.Writer{Coordinator: kept, Open: n.OpenRuleZnodes, Node: self, Log: log},
		publisher: publish.New(publish.Config{Coordinator: kept, Client: client, Log: log}),
	}
	n.rules.fleet = publish.NewFleet(n.network, self, n.rules.publisher, n.rules.znodes, n.discovery)
	forget := fetch.Released
	fetch.Owned, fetch.Released = n.rules.publisher.Own, func(name string) { forget(name); n.rules.publisher.Release(name) }
}

// loops each run until their context ends.
func (r rules) loops(log *zap.Logger) []func(context.Context) {
	return []func(context.Context){
		r.kept.Run, r.znodes.Run, r.publisher.Run,
		func(ctx context.Context) { r.book.Audit.Run(ctx, log.Named("audit")) },
		func(ctx context.Context) { r.book.KeepTime(ctx, log.Named("rules")) },
	}
}
