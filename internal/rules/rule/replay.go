package rule

import (
	"cmp"
	"math"
)

// A Limit is a flow rule simple enough that its effect can be estimated from the metric log.
type Limit struct {
	Resource string
	// PerSecond is how many calls each machine lets through.
	PerSecond int64
}

// LimitOf takes a rule in the client's or the stock dashboard's shape. It returns a *Mistake if the rule cannot be replayed.
func LimitOf(kind Kind, r Rule) (Limit, error) {
	if kind != Flow {
		return Limit{}, &Mistake{Rule: 1, Message: "only a flow rule can be replayed: the log lacks what a " + string(kind) + " rule goes by"}
	}
	read, err := Read(kind, []Rule{r})
	if err == nil {
		err = Check(kind, read, nil)
	}
	if err != nil {
		return Limit{}, err
	}
	const cannot = "it cannot be replayed: "
	f := FlowOf(read[0])
	if mistake := cmp.Or(
		require(f.Grade == GradeQPS, "grade", cannot+"the log does not say how many calls ran at once"),
		require(f.LimitApp == anyCaller, "limitApp", cannot+"the log does not tell callers apart"),
		require(f.Strategy == 0, "strategy", cannot+"it depends on calls other than the resource's own"),
		require(f.ControlBehavior == 0, "controlBehavior", cannot+"warming up and queueing depend on when in its second each call came"),
		require(!f.ClusterMode, "clusterMode", cannot+"a token server shares the limit out between machines"),
		require(!f.Regex, "regex", cannot+"name one resource"),
	); mistake != nil {
		mistake.Rule = 1
		return Limit{}, mistake
	}
	return Limit{f.Resource, int64(min(*f.Count, math.MaxInt32))}, nil
}

// Rejects estimates how many calls the limit rejects, given one machine's calls in one second.
func (l Limit) Rejects(calls int64) int64 { return max(0, calls-l.PerSecond) }

// LimitRule returns the flow rule that limits a resource to so many calls a second.
func LimitRule(resource string, perSecond float64) Rule {
	return Rule{"resource": marshal(resource), "count": marshal(perSecond)}
}
