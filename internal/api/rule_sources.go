package api

import (
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/rule"
)

// RuleSources are the configs that an app's rules are bound to, and those that they could be.
type RuleSources struct {
	Centres   []string             `json:"centres" nullable:"false" doc:"The config centres that the node knows: Nacos, Apollo"`
	Bound     map[rule.Kind]string `json:"bound,omitempty" doc:"By kind, the config's location"`
	Proposals []centre.Proposal    `json:"proposals" nullable:"false" doc:"For the kinds that have no data source"`
}

// A RuleBinding names one config, by one of Location, Nacos and Apollo.
type RuleBinding struct {
	Location   string        `json:"location,omitempty" maxLength:"2000" example:"nacos:///SENTINEL_GROUP/shop-flow-rules"`
	Nacos      *NacosConfig  `json:"nacos,omitempty"`
	Apollo     *ApolloConfig `json:"apollo,omitempty"`
	Create     bool          `json:"create,omitempty" doc:"If there is no such config, make it from the wanted rules"`
	IfVersion  *int64        `json:"ifVersion,omitempty" minimum:"0" doc:"The version that the author saw"`
	IfRevision string        `json:"ifRevision,omitempty" maxLength:"200" doc:"The revision that the dry run gave. If the config has changed since, the answer is 409"`
	DryRun     bool          `json:"dryRun,omitempty" doc:"Check and compare, and save nothing"`
	Reason     string        `json:"reason,omitempty" maxLength:"2000"`
}

// A NacosConfig is a config in Nacos.
type NacosConfig struct {
	DataID    string `json:"dataId" maxLength:"500"`
	Group     string `json:"group,omitempty" maxLength:"500" doc:"By default DEFAULT_GROUP"`
	Namespace string `json:"namespace,omitempty" maxLength:"500" doc:"Its id, not its name. By default public"`
}

// An ApolloConfig is a key in Apollo.
type ApolloConfig struct {
	Env       string `json:"env" maxLength:"500" example:"PRO"`
	AppID     string `json:"appId" maxLength:"500"`
	Cluster   string `json:"cluster,omitempty" maxLength:"500" doc:"By default default"`
	Namespace string `json:"namespace,omitempty" maxLength:"500" doc:"By default application"`
	Key       string `json:"key" maxLength:"500"`
}
