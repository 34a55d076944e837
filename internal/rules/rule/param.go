package rule

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

type paramFields struct {
	resourceFields
	ParamIdx          *int32        `json:"paramIdx,omitempty"`
	Grade             int32         `json:"grade"`
	Count             *float64      `json:"count,omitempty"`
	DurationInSec     int64         `json:"durationInSec"`
	ControlBehavior   int32         `json:"controlBehavior"`
	BurstCount        int32         `json:"burstCount"`
	MaxQueueingTimeMs int32         `json:"maxQueueingTimeMs"`
	Items             []paramItem   `json:"paramFlowItemList"`
	ClusterMode       bool          `json:"clusterMode"`
	ClusterConfig     *paramCluster `json:"clusterConfig,omitempty"`
}

func (p *paramFields) identity() string {
	return fmt.Sprintf("%q %s %d", p.Resource, marshal(p.ParamIdx), p.Grade)
}

func (p *paramFields) check() *Mistake {
	mistake := cmp.Or(
		p.checkResource(), require(p.ParamIdx != nil, "paramIdx", "it is missing: 0 is the first argument"), checkGrade(p.Grade), checkCount(p.Count),
		positive("durationInSec", p.DurationInSec), oneOf("controlBehavior", p.ControlBehavior, "reject", "", "queue"),
		notNegative("burstCount", p.BurstCount), notNegative("maxQueueingTimeMs", p.MaxQueueingTimeMs),
		checkRegexUse(p.Regex, p.ClusterMode, p.ControlBehavior),
		require(!p.ClusterMode || p.ClusterConfig != nil, "clusterConfig", "clusterMode needs it"),
	)
	seen := map[string]bool{}
	for i, item := range p.Items {
		path := fmt.Sprint("paramFlowItemList.", i, ".")
		value, fits := item.value()
		mistake = cmp.Or(mistake,
			require(item.Object != nil, path+"object", "it is missing"), require(fits, path+"object", "it is no %.40s", item.ClassType),
			require(item.Count != nil && *item.Count >= 0, path+"count", "it must be 0 or more"),
			require(!seen[value], path+"object", "an earlier item has the same value"),
		)
		seen[value] = true
	}
	if mistake == nil && p.ClusterMode {
		return (*tokenFields)(p.ClusterConfig).check()
	}
	return mistake
}

func (p *paramFields) canonicalize() {
	if !p.ClusterMode {
		p.ClusterConfig = nil
	}
	for i, item := range p.Items {
		value, _ := item.value()
		p.Items[i] = paramItem{Object: &value, Count: item.Count}
	}
	slices.SortFunc(p.Items, func(a, b paramItem) int { return strings.Compare(*a.Object, *b.Object) })
}

func (p *paramFields) flowID() int64 {
	if p.ClusterConfig == nil {
		return 0
	}
	return p.ClusterConfig.FlowID
}

type paramCluster tokenFields

func (c *paramCluster) UnmarshalJSON(text []byte) error {
	*c = paramCluster{SampleCount: 10, WindowIntervalMs: 1000}
	return json.Unmarshal(text, (*tokenFields)(c))
}

// A paramItem gives one value of the argument its own limit.
type paramItem struct {
	Object    *string `json:"object,omitempty"`
	ClassType string  `json:"classType,omitempty"`
	Count     *int32  `json:"count,omitempty"`
}

var (
	primitives = map[string]string{
		"java.lang.Integer": "int", "java.lang.Long": "long", "java.lang.Short": "short", "java.lang.Byte": "byte",
		"java.lang.Double": "double", "java.lang.Float": "float", "java.lang.Boolean": "boolean",
	}
	bitsOf = map[string]int{"byte": 8, "short": 16, "int": 32, "long": 64, "float": 32, "double": 64}
)

// value returns the item's type and value in one standard form. A client skips an item whose value does not fit its type.
func (item paramItem) value() (spelled string, fits bool) {
	if item.Object == nil {
		return "", true
	}
	switch text, class := *item.Object, cmp.Or(primitives[item.ClassType], item.ClassType); class {
	case "byte", "short", "int", "long":
		number, err := strconv.ParseInt(text, 10, bitsOf[class])
		return fmt.Sprint(class, " ", number), err == nil
	case "float", "double":
		number, err := strconv.ParseFloat(strings.TrimSpace(text), bitsOf[class])
		return fmt.Sprint(class, " ", number), err == nil
	case "boolean":
		return class + " " + strconv.FormatBool(strings.EqualFold(text, "true")), strings.EqualFold(text, "true") || strings.EqualFold(text, "false")
	case "char":
		return class + " " + text, len([]rune(text)) == 1
	default:
		return "text " + text, true
	}
}
