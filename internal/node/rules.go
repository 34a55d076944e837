package node

import (
	"cmp"
	"context"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/fetcher"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/apollo"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
	"github.com/muster-metrics/muster/internal/rules/datasource/znode"
	"github.com/muster-metrics/muster/internal/rules/judge"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/safecopy"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/scheduler"
	"github.com/muster-metrics/muster/shard"
)

// rulesInForce is published by nodes that keep token roles, bindings and trials in an app's key. An older node would erase them.
const rulesInForce peer.Feature = "rules-in-force"

// mergedAudit is published by nodes that keep the count of a merged audit entry. An older node would erase it.
const mergedAudit peer.Feature = "merged-audit"

// rules are the parts that keep rules and publish them.
type rules struct {
	// kept wraps the coordinator for rules and accounts. It gives no session while the coordinator may have lost data.
	kept      *safecopy.Keeper
	book      rulebook.Book
	writer    *publish.SourceWriter
	publisher *publish.Publisher
	fleet     *publish.Fleet
	centres   *centre.Service
	plans     plan.Book
	judge     *judge.Judge
}

// wireRules builds the rules' parts. A worker publishes to the machines that the fetch job gives it.
func (n *node) wireRules(client *sentinel.Client, fetch *scheduler.Idempotent) {
	n.network.Publish(rulesInForce, mergedAudit)
	auditLog := audit.Log{Coordinator: n.Coordinator, Documents: n.Store, MayMerge: func() bool { return n.network.AllUnderstand(mergedAudit) }}
	log, self, kept := n.Log.Named("rules"), n.Advertise.String(), n.rules.kept
	sources := datasource.Sources{
		"":            znode.New(n.Appname, n.OpenRuleZnodes),
		nacos.Scheme:  cmp.Or(n.Nacos, &nacos.Source{}),
		apollo.Scheme: cmp.Or(n.Apollo, &apollo.Source{}),
	}
	n.rules = rules{
		kept: kept,
		book: rulebook.Book{
			Coordinator: kept, Copy: kept, Audit: auditLog, Sources: sources, Clock: n.clock,
			HasOlderNodes: func() bool { return !n.network.AllUnderstand(rulesInForce) }, Announce: incident.Announce,
		},
		writer:    &publish.SourceWriter{Coordinator: kept, Sources: sources, Audit: auditLog, Node: self, Log: log},
		publisher: publish.New(publish.Config{Coordinator: kept, Client: client, Ping: client.PingTokenServer, Audit: auditLog, Vouch: n.discovery.Vouch, Log: log}),
	}
	machines := relay.New(relay.Config{
		Network: n.network, Self: self, Directory: n.discovery, Client: client, Owned: n.rules.publisher.Target, Assignment: n.fetchAssignment,
	})
	n.rules.fleet = publish.NewFleet(n.network, machines, n.rules.publisher, n.rules.writer, n.rules.book)
	n.rules.centres = centre.New(centre.Config{Book: n.rules.book, Fleet: n.rules.fleet, Network: n.network, Node: self, Log: log})
	n.rules.book.Vet = n.rules.centres.Vet
	n.rules.plans = plan.Book{Rules: n.rules.book, Candidates: n.rules.fleet.Candidates}
	n.rules.judge = judge.New(judge.Config{Book: n.rules.book, Query: query.New(query.Config{Store: n.Store, Registry: n.names}), Status: n.rules.fleet.Status, Log: log})
	forget := fetch.Released
	fetch.Owned, fetch.Released = n.rules.publisher.Own, func(name string) { forget(name); n.rules.publisher.Release(name) }
}

func (n *node) fetchAssignment(ctx context.Context) (map[string][]shard.Shard, error) {
	session, err := n.Coordinator.Session(ctx)
	if err != nil {
		return nil, err
	}
	return scheduler.Dir(fetcher.JobName).Assignment(ctx, session)
}

// loops returns the functions to run. Each returns when its context ends.
func (r rules) loops(log *zap.Logger) []func(context.Context) {
	return []func(context.Context){
		r.kept.Run, r.writer.Run, r.centres.Run, r.publisher.Run, r.judge.Run,
		func(ctx context.Context) { r.plans.Run(ctx, log.Named("rules")) },
		func(ctx context.Context) { r.book.Audit.Run(ctx, log.Named("audit")) },
		func(ctx context.Context) { r.book.RunExpiry(ctx, log.Named("rules")) },
	}
}
