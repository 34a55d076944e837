package console

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/history/expr"
	"github.com/muster-metrics/muster/internal/history/query"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/metric"
)

func (c console) replay(ctx context.Context, q *onKind[api.RuleTrial]) (replay api.RuleReplay, err error) {
	limit, err := rule.LimitOf(q.Kind, q.Body.Rule)
	scope, rangeErr := pastRangeOf(api.Question{From: q.Body.From, To: q.Body.To}, time.Hour)
	if err = cmp.Or(err, rangeErr); err != nil {
		return replay, err
	}
	if name := c.preflight.RealName(ctx, q.App, limit.Resource); name != limit.Resource {
		return replay, problem{http.StatusNotFound, fmt.Errorf("a rule for %.200q would reject nothing: that is how the metric log shows the resource %.200q", limit.Resource, name)}
	}
	scope.App = q.App
	return c.replayLimit(ctx, scope, limit)
}

func (c console) replayLimit(ctx context.Context, scope query.Scope, limit rule.Limit) (replay api.RuleReplay, err error) {
	reading, err := c.open(ctx, scope, scope.App, "", expr.Expression{})
	if err != nil {
		return replay, err
	}
	defer reading.Close()
	byMachine := map[uint32]api.RuleEstimate{}
	known, err := reading.EachSecond(ctx, rule.Logged(limit.Resource), func(machine uint32, s *metric.Summary) {
		calls, sum := s.Pass+s.Block, byMachine[machine]
		sum.Add(api.RuleEstimate{Calls: calls, Blocked: s.Block, Rejected: limit.Rejects(calls), Seconds: min(1, limit.Rejects(calls)), Peak: calls})
		byMachine[machine] = sum
	})
	if err != nil || !known {
		return replay, cmp.Or(err, unknownResource(scope.App, limit.Resource))
	}
	addresses, err := reading.MachineNames(ctx, slices.Collect(maps.Keys(byMachine))...)
	if err != nil {
		return replay, err
	}
	replay = api.RuleReplay{Resource: limit.Resource, Limit: limit.PerSecond, Machines: []api.RuleMachineEstimate{}}
	var over int64
	for id, estimate := range byMachine {
		replay.Machines, over = append(replay.Machines, api.RuleMachineEstimate{Machine: addresses[id], RuleEstimate: estimate}), over+min(1, estimate.Rejected)
		replay.Total.Add(estimate)
	}
	slices.SortFunc(replay.Machines, func(a, b api.RuleMachineEstimate) int {
		return cmp.Or(cmp.Compare(b.Rejected, a.Rejected), strings.Compare(a.Machine, b.Machine))
	})
	replay.Summary = fmt.Sprintf("an estimate: %d of %d calls rejected, on %d of %d machines", replay.Total.Rejected, replay.Total.Calls, over, len(byMachine))
	replay.Period, _, err = periodOf(ctx, reading)
	return replay, err
}
