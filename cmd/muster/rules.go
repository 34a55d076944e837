package main

import (
	"errors"
	"strings"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/rules/datasource/apollo"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
)

type ruleFlags struct {
	RulesZookeeper           []string `group:"Rules" placeholder:"HOST:PORT" help:"ZooKeeper from which services read their rules, if that is not the one in --zookeeper."`
	RulesZookeeperDigest     string   `group:"Rules" placeholder:"USER:PASSWORD" help:"Identity in that ZooKeeper. Anyone may read the znodes that it creates."`
	RulesZookeeperDigestFile string   `group:"Rules" secret:"" placeholder:"FILE" help:"File that holds it."`

	Nacos              []string `group:"Rules" placeholder:"URL" help:"Addresses of the Nacos from which services read their rules, such as http://10.0.0.7:8848/nacos."`
	NacosNamespace     []string `group:"Rules" placeholder:"ID" help:"Namespaces in which to look for rules, besides those that Nacos lists."`
	NacosUsername      string   `group:"Rules" placeholder:"NAME" help:"Muster's user in Nacos."`
	NacosPassword      string   `group:"Rules" placeholder:"TEXT" help:"That user's password."`
	NacosPasswordFile  string   `group:"Rules" secret:"" placeholder:"FILE" help:"File that holds it."`
	NacosAccessKey     string   `group:"Rules" placeholder:"TEXT" help:"Access key for Nacos in Alibaba Cloud's MSE."`
	NacosAccessKeyFile string   `group:"Rules" secret:"" placeholder:"FILE" help:"File that holds it."`
	NacosSecretKey     string   `group:"Rules" placeholder:"TEXT" help:"That key's secret."`
	NacosSecretKeyFile string   `group:"Rules" secret:"" placeholder:"FILE" help:"File that holds it."`

	Apollo          string `group:"Rules" placeholder:"URL" help:"Portal of the Apollo from which services read their rules, such as http://10.0.0.8:8070."`
	ApolloToken     string `group:"Rules" placeholder:"TEXT" help:"Token for its Open API."`
	ApolloTokenFile string `group:"Rules" secret:"" placeholder:"FILE" help:"File that holds it."`
	ApolloOperator  string `group:"Rules" placeholder:"NAME" help:"Apollo user in whose name Muster makes its changes."`
}

func (f ruleFlags) apollo() (*apollo.Source, error) {
	return apollo.New(apollo.Config{URL: strings.TrimSpace(f.Apollo), Token: strings.TrimSpace(f.ApolloToken), Operator: strings.TrimSpace(f.ApolloOperator)})
}

func (f ruleFlags) nacos() (*nacos.Source, error) {
	return nacos.New(nacos.Config{
		URLs: trimList(f.Nacos), Namespaces: trimList(f.NacosNamespace), Username: strings.TrimSpace(f.NacosUsername), Password: f.NacosPassword,
		AccessKey: strings.TrimSpace(f.NacosAccessKey), SecretKey: strings.TrimSpace(f.NacosSecretKey),
	})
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
