package main

import (
	"errors"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
)

type ruleFlags struct {
	RulesZookeeper           []string `group:"Rules" placeholder:"HOST:PORT" help:"ZooKeeper from which services read their rules, if that is not the one in --zookeeper."`
	RulesZookeeperDigest     string   `group:"Rules" placeholder:"USER:PASSWORD" help:"Identity in that ZooKeeper. Anyone may read the znodes that it creates."`
	RulesZookeeperDigestFile string   `group:"Rules" secret:"" placeholder:"FILE" help:"File that holds it."`
}

// ruleZnodes returns node.Config.OpenRuleZnodes.
func (c *serveCommand) ruleZnodes(log *zap.Logger) func(root string) (cluster.Coordinator, error) {
	return func(root string) (_ cluster.Coordinator, err error) {
		config := zookeeper.Config{Servers: trimList(c.RulesZookeeper), SessionTimeout: c.SessionTimeout}
		if len(config.Servers) == 0 {
			if config, err = c.zookeeperConfig(); err != nil {
				return nil, err
			}
		}
		if len(config.Servers) == 0 {
			return nil, errors.New("the node knows no ZooKeeper: start it with --rules-zookeeper")
		}
		config.Root, config.Readable = root, true
		if c.RulesZookeeperDigest != "" {
			config.Digest = c.RulesZookeeperDigest
		}
		return zookeeper.Open(config, log)
	}
}
