package console

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/alerts/notifier"
	"github.com/muster-metrics/muster/internal/peer"
)

// leaderKeys has the key that names the leader of each election outside the jobs.
var leaderKeys = map[string]string{"transport": "/transport/election/instance", "rule-znodes": "/rule-writer/instance", "alerts": notifier.ElectionDir + "/instance"}

type nodeList struct {
	Nodes   []node `json:"nodes" nullable:"false"`
	Self    string `json:"self" doc:"The node that answered"`
	Version string `json:"version" doc:"Of the node that answered"`
}

type node struct {
	Address string      `json:"address"`
	Roles   []peer.Role `json:"roles" nullable:"false"`
	Leads   []string    `json:"leads" nullable:"false" doc:"transport: it records arrivals and departures. rule-znodes: it writes rules to services' znodes. alerts: it sends alerts' messages"`
}

func (c console) nodes(ctx context.Context, _ *struct{}) (nodeList, error) {
	list := nodeList{Nodes: []node{}, Self: c.Node, Version: c.Version}
	session, err := c.Coordinator.Session(ctx)
	if err != nil {
		return list, fmt.Errorf("the coordinator is out of reach: %w", err)
	}
	roles, leads := map[string][]peer.Role{}, map[string][]string{}
	for _, role := range peer.Roles() {
		addresses, err := session.List(ctx, role.Dir())
		if err != nil && !errors.Is(err, cluster.ErrNotFound) {
			return list, err
		}
		for _, address := range addresses {
			roles[address] = append(roles[address], role)
		}
	}
	for _, election := range slices.Sorted(maps.Keys(leaderKeys)) {
		leader, err := session.Get(ctx, leaderKeys[election])
		if err != nil && !errors.Is(err, cluster.ErrNotFound) {
			return list, err
		}
		leads[string(leader.Data)] = append(leads[string(leader.Data)], election)
	}
	for _, address := range slices.Sorted(maps.Keys(roles)) {
		list.Nodes = append(list.Nodes, node{address, roles[address], append([]string{}, leads[address]...)})
	}
	return list, nil
}
