package node

import (
	"cmp"
	"context"

	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/alerts/alertbook"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/peer"
)

// alerts are the parts that evaluate alerts and tell receivers.
type alerts struct {
	console.Alerts
	evaluator *evaluator.Evaluator
}

func (n *node) wireAlerts() {
	log, book := n.Log.Named("alerts"), alertbook.Book{Coordinator: n.rules.kept, Copy: n.rules.kept}
	fleet := evaluator.Cluster{Book: n.rules.book, Fleet: n.rules.fleet, Diagnoses: n.diagnoses}
	n.alerts.Alerts = console.Alerts{Book: book, Fleet: fleet, Notifier: notifier.New(notifier.Config{
		Book: book, Coordinator: n.Coordinator, Documents: n.Store, Sender: receiver.NewClient(n.Dial), Node: n.Advertise.String(), Console: n.consoleURL, Log: log,
	})}
	n.alerts.evaluator = evaluator.New(evaluator.Config{
		Book: book, Coordinator: n.Coordinator, Store: n.Store, Query: query.New(query.Config{Store: n.Store, Registry: n.names}), Fleet: fleet, Log: log,
	})
}

// consoleURL falls back on the address of a node that serves the console, and prefers this one.
func (n *node) consoleURL() string {
	scheme, address := "http://", n.Advertise.String()
	if n.Access.Certificate != nil {
		scheme = "https://"
	}
	if others := n.network.Nodes(peer.Console); !n.has(peer.Console) && len(others) > 0 {
		address = others[0]
	}
	return cmp.Or(n.ConsoleURL, scheme+address+n.BasePath)
}

// unverified counts, for each app with adopted rules, the machines on which any of them is not verified.
func (n *node) unverified(ctx context.Context) (map[string]int, error) {
	apps, err := n.rules.book.Apps(ctx)
	if err != nil {
		return nil, err
	}
	found, err := n.rules.fleet.Unverified(ctx, apps)
	counts := map[string]int{}
	for app, u := range found {
		counts[app] = len(u.Machines)
	}
	return counts, err
}
