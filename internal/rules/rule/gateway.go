package rule

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// The values of matchStrategy.
const (
	matchExact = iota
	matchPrefix
	matchRegex
)

// Values of resourceMode and parseStrategy.
const (
	modeGroup   = 1
	parseHost   = 1
	parseCookie = 4
)

type gatewayFields struct {
	Resource             string        `json:"resource"`
	ResourceMode         int32         `json:"resourceMode"`
	Grade                int32         `json:"grade"`
	Count                *float64      `json:"count,omitempty"`
	IntervalSec          int64         `json:"intervalSec"`
	ControlBehavior      int32         `json:"controlBehavior"`
	Burst                int32         `json:"burst"`
	MaxQueueingTimeoutMs int32         `json:"maxQueueingTimeoutMs"`
	ParamItem            *gatewayParam `json:"paramItem,omitempty"`
}

// A gatewayParam names a part of the request. Each value of that part gets its own limit.
type gatewayParam struct {
	ParseStrategy int32  `json:"parseStrategy"`
	FieldName     string `json:"fieldName,omitempty"`
	Pattern       string `json:"pattern,omitempty"`
	MatchStrategy int32  `json:"matchStrategy"`
}

func (g *gatewayFields) subject() string { return g.Resource }

func (g *gatewayFields) identity() string {
	return fmt.Sprintf("%q %d %d %s", g.Resource, g.ResourceMode, g.Grade, marshal(g.ParamItem))
}

func (g *gatewayFields) check() *Mistake {
	mistake := cmp.Or(
		require(!blank(g.Resource), "resource", "it is missing"), oneOf("resourceMode", g.ResourceMode, "route id", "API group"),
		checkGrade(g.Grade), checkCount(g.Count), positive("intervalSec", g.IntervalSec),
		oneOf("controlBehavior", g.ControlBehavior, "reject", "", "queue"), notNegative("burst", g.Burst),
		require(g.ControlBehavior != queue || g.MaxQueueingTimeoutMs >= 0, "maxQueueingTimeoutMs", "it must be 0 or more"),
	)
	p := g.ParamItem
	if mistake != nil || p == nil {
		return mistake
	}
	mistake = cmp.Or(
		oneOf("paramItem.parseStrategy", p.ParseStrategy, "client IP", "host", "header", "URL parameter", "cookie"),
		require(p.ParseStrategy <= parseHost || !blank(p.FieldName), "paramItem.fieldName", "parseStrategy %d needs it", p.ParseStrategy),
	)
	if p.Pattern != "" {
		mistake = cmp.Or(mistake, oneOf("paramItem.matchStrategy", p.MatchStrategy, "exact", "", "regex", "contains"))
	}
	if p.MatchStrategy == matchRegex {
		mistake = cmp.Or(mistake, checkPattern("paramItem.pattern", p.Pattern))
	}
	return mistake
}

func (g *gatewayFields) canonicalize() {
	if g.ControlBehavior != queue {
		g.MaxQueueingTimeoutMs = 0
	}
}

type apiFields struct {
	APIName string    `json:"apiName"`
	Items   []apiItem `json:"predicateItems"`
}

type apiItem struct {
	Pattern       string `json:"pattern"`
	MatchStrategy int32  `json:"matchStrategy"`
}

func (a *apiFields) subject() string  { return a.APIName }
func (a *apiFields) identity() string { return a.APIName }

func (a *apiFields) check() *Mistake {
	mistake := cmp.Or(require(!blank(a.APIName), "apiName", "it is missing"), require(len(a.Items) > 0, "predicateItems", "without one the group matches no request"))
	for i, item := range a.Items {
		path := fmt.Sprint("predicateItems.", i, ".")
		mistake = cmp.Or(mistake, require(!blank(item.Pattern), path+"pattern", "it is missing"), oneOf(path+"matchStrategy", item.MatchStrategy, "exact", "prefix", "regex"))
		if item.MatchStrategy == matchRegex {
			mistake = cmp.Or(mistake, checkPattern(path+"pattern", item.Pattern))
		}
	}
	return mistake
}

// canonicalize sorts the items and drops duplicates, since a client keeps them as a set.
func (a *apiFields) canonicalize() {
	slices.SortFunc(a.Items, func(x, y apiItem) int {
		return cmp.Or(strings.Compare(x.Pattern, y.Pattern), cmp.Compare(x.MatchStrategy, y.MatchStrategy))
	})
	a.Items = slices.Compact(a.Items)
}
