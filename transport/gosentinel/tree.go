package gosentinel

import (
	"encoding/json"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/alibaba/sentinel-golang/core/base"
	"github.com/alibaba/sentinel-golang/core/stat"

	"github.com/muster-metrics/muster/transport/gosentinel/internal/metriclog"
)

// A node is a resource's present traffic, in Java's form.
type node struct {
	ID        string `json:"id,omitempty"`
	ParentID  string `json:"parentId,omitempty"`
	Resource  string `json:"resource"`
	Timestamp int64  `json:"timestamp"`

	ThreadNum    int64 `json:"threadNum"`
	PassQPS      int64 `json:"passQps"`
	BlockQPS     int64 `json:"blockQps"`
	TotalQPS     int64 `json:"totalQps"`
	SuccessQPS   int64 `json:"successQps"`
	ExceptionQPS int64 `json:"exceptionQps"`
	AverageRT    int64 `json:"averageRt"`
	minute
}

type minute struct {
	Pass      int64 `json:"oneMinutePass"`
	Block     int64 `json:"oneMinuteBlock"`
	Exception int64 `json:"oneMinuteException"`
	Total     int64 `json:"oneMinuteTotal"`
}

func (m minute) plus(pass, block, exception int64) minute {
	return minute{m.Pass + pass, m.Block + block, m.Exception + exception, m.Total + pass + block}
}

// tree has every resource right under the root, since sentinel-golang knows no call chains.
func (c *commandHandler) tree(w http.ResponseWriter, _ *http.Request) error {
	nodes, err := c.nodes()
	if err != nil {
		return err
	}
	root := node{ID: "0", Resource: "machine-root", Timestamp: time.Now().UnixMilli()}
	var totalRT int64
	for i, n := range nodes {
		nodes[i].ID, nodes[i].ParentID = strconv.Itoa(i+1), root.ID
		root.ThreadNum += n.ThreadNum
		root.PassQPS += n.PassQPS
		root.BlockQPS += n.BlockQPS
		root.TotalQPS += n.TotalQPS
		root.SuccessQPS += n.SuccessQPS
		root.ExceptionQPS += n.ExceptionQPS
		root.minute = root.plus(n.Pass, n.Block, n.Exception)
		totalRT += n.AverageRT * n.SuccessQPS
	}
	root.AverageRT = totalRT / max(1, root.SuccessQPS)
	return writeNodes(w, slices.Insert(nodes, 0, root))
}

func (c *commandHandler) resources(w http.ResponseWriter, r *http.Request) error {
	nodes, err := c.nodes()
	if err != nil {
		return err
	}
	if strings.EqualFold(r.Form.Get("type"), "notZero") {
		nodes = slices.DeleteFunc(nodes, func(n node) bool { return n.Total == 0 && n.TotalQPS == 0 })
	}
	return writeNodes(w, nodes)
}

func writeNodes(w http.ResponseWriter, nodes []node) error {
	text, err := json.Marshal(nodes)
	if err != nil {
		return err
	}
	return writeText(w, string(text))
}

// nodes takes the last minute from the log, since only ten seconds are in memory.
func (c *commandHandler) nodes() ([]node, error) {
	now, minutes := time.Now(), map[string]minute{}
	for record, err := range c.log.Read(now.Unix()-60, now.Unix()) {
		if err != nil {
			return nil, err
		}
		pass, block, _, exception := record.Counts()
		minutes[record.Resource] = minutes[record.Resource].plus(pass, block, exception)
	}
	nodes := []node{}
	for _, resource := range stat.ResourceNodeList() {
		qps := func(event base.MetricEvent) int64 { return int64(resource.GetQPS(event)) }
		n := node{
			Resource: resource.ResourceName(), Timestamp: now.UnixMilli(), minute: minutes[metriclog.Name(resource.ResourceName())],
			ThreadNum: int64(resource.CurrentConcurrency()), AverageRT: int64(resource.AvgRT()),
			PassQPS: qps(base.MetricEventPass), BlockQPS: qps(base.MetricEventBlock),
			SuccessQPS: qps(base.MetricEventComplete), ExceptionQPS: qps(base.MetricEventError),
		}
		n.TotalQPS = n.PassQPS + n.BlockQPS
		nodes = append(nodes, n)
	}
	slices.SortFunc(nodes, func(a, b node) int { return strings.Compare(a.Resource, b.Resource) })
	return nodes, nil
}
