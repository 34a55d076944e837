package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/sentinel/stockdashboard"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
	"github.com/muster-metrics/muster/internal/test/testbed/mockdashboard"
	"github.com/muster-metrics/muster/transport"
)

const (
	inGroup  = "nacos:///SENTINEL_GROUP/"
	oneLimit = `[{"resource":"a","count":1}]`
	password = "open sesame"
)

// nacosWithConfigs logs in with the given password. The server has one good config, and one of a fork.
func nacosWithConfigs(t *testing.T, given string) (*fakenacos.Server, datasource.Sources) {
	server := fakenacos.New(fakenacos.Config{Username: "muster", Password: password})
	server.Put(inGroup+"shop-flow-rules", oneLimit)
	server.Put(inGroup+"shop-authority-rules", `[{"app":"shop","rule":{"resource":"a","limitApp":"b"}}]`)
	source, err := nacos.New(nacos.Config{URLs: []string{fakenacos.URL}, Username: "muster", Password: given, Transport: server})
	must(t, err)
	return server, datasource.Sources{nacos.Scheme: source}
}

// A fakeRules is a node whose apps all hold oneLimit.
type fakeRules struct {
	apps    []string
	sources func(ctx context.Context, app string) (api.RuleSources, error)
	status  map[string][]publish.Publication
}

func (f fakeRules) Machines(context.Context) (all []discovery.Target, _ error) {
	for _, app := range f.apps {
		all = append(all, discovery.Target{Machine: transport.Machine{App: app}})
	}
	return all, nil
}

func (fakeRules) Observe(context.Context, string, []discovery.Target) ([]publish.Observed, error) {
	rules, err := rule.ReadReply(rule.Flow, []byte(oneLimit))
	return []publish.Observed{{Kind: rule.Flow, Lists: []publish.Held{{Rules: rules}}}}, err
}

func (f fakeRules) RuleSources(ctx context.Context, app string) (api.RuleSources, error) {
	return f.sources(ctx, app)
}

func (f fakeRules) RuleStatus(_ context.Context, app string) (api.RuleStatus, error) {
	return api.RuleStatus{Kinds: f.status[app]}, nil
}

func TestANodesProposalsAndProblemsAreReported(t *testing.T) {
	node := fakeRules{
		apps: []string{"same", "adopted", "differs", "unreadable", "bound"},
		sources: func(_ context.Context, app string) (api.RuleSources, error) {
			if app == "bound" {
				return api.RuleSources{Bound: map[rule.Kind]string{rule.Flow: inGroup + app}}, nil
			}
			match := centre.Match(strings.Replace(app, "adopted", "same", 1))
			return api.RuleSources{Centres: []string{"Nacos"}, Proposals: []centre.Proposal{{Kind: rule.Flow, Location: inGroup + app, Match: match, Detail: "why"}}}, nil
		},
		status: map[string][]publish.Publication{
			"adopted": {{Kind: rule.Flow, Problem: "no config's"}},
			"bound":   {{Kind: rule.Flow, Source: inGroup + "bound", Problem: "it was deleted", Pushed: "A while"}, {Kind: rule.System, Source: inGroup + "fine"}},
		},
	}
	wantFindings(t, Run(t.Context(), Centres(nil, node, "")), "error config bound: flow rules: it was deleted", "warning config_pushed bound: in place of",
		"warning config_unbound adopted: compete", "warning config_unreadable unreadable: why", "note config_proposed same: "+inGroup+"same", "note config_unsure differs: why")
	wantFindings(t, Run(t.Context(), Centres(nil, node, "same")), "note config_proposed same: ")
}

func TestThreeHundredAppsFitTheTimeOrAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := fakeRules{status: map[string][]publish.Publication{"app-299": {{Source: inGroup + "last", Problem: "cannot follow"}}}}
		for i := range 300 {
			node.apps = append(node.apps, fmt.Sprintf("app-%03d", i))
		}
		check := func(each time.Duration, err error) (Report, int32) {
			var asked atomic.Int32
			node.sources = func(context.Context, string) (api.RuleSources, error) {
				asked.Add(1)
				time.Sleep(each)
				return api.RuleSources{Centres: []string{"Nacos"}}, err
			}
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			return Run(ctx, Centres(nil, node, "")), asked.Load()
		}
		if report, _ := check(time.Second, nil); fmt.Sprint(report) != "{[Looked for the configs of 300 apps] []}" {
			t.Errorf("got %v", report)
		}
		report, _ := check(7*time.Second, nil)
		wantFindings(t, report, "warning out_of_time: of 300 apps")
		report, asked := check(10*time.Second, errors.New("Nacos hangs"))
		wantFindings(t, report, "error config app-299: cannot follow", "warning not_checked: 300 of 300 apps were not checked: Nacos hangs")
		if asked >= mostFailures+appsAtOnce {
			t.Errorf("a centre that hangs was asked about %d apps", asked)
		}
	})
}

func TestTheDoctorLooksInACentreItself(t *testing.T) {
	const fork = `warning config_unreadable: shop-authority-rules: its rules are nested in "rule"`
	server, own := nacosWithConfigs(t, password)
	server.Put(inGroup+"cart-degrade-rules.json", "[{")
	server.Put(inGroup+"cart-notes", "no rules")
	broken := "warning config_unreadable: cart-degrade-rules.json: cannot be read as degrade rules"
	wantFindings(t, Run(t.Context(), Centres(own, nil, "")), broken, fork)
	wantFindings(t, Run(t.Context(), Centres(own, nil, "cart")), strings.Replace(broken, ":", " cart:", 1))

	var known api.RuleSources
	node := fakeRules{apps: []string{"shop"}, sources: func(context.Context, string) (api.RuleSources, error) { return known, nil }}
	wantFindings(t, Run(t.Context(), Centres(own, node, "")), broken, fork, "note config_proposed shop: shop-flow-rules")
	known.Centres = []string{"Nacos"} // the node's word counts then
	wantFindings(t, Run(t.Context(), Centres(own, node, "")), broken, fork)
	if server.Publishes() != 0 {
		t.Error("the doctor wrote to Nacos")
	}
}

func TestARefusedLoginIsAnErrorWithoutThePassword(t *testing.T) {
	_, own := nacosWithConfigs(t, "mistyped")
	report := Run(t.Context(), Centres(own, nil, ""))
	wantFindings(t, report, "error centre: refuses the login")
	if strings.Contains(fmt.Sprint(report), "mistyped") {
		t.Errorf("the password is in %v", report)
	}
}

func TestBindingsAreProposedForADashboardsFleet(t *testing.T) {
	s := newStock(t, mockdashboard.Config{})
	for _, flow := range []string{"[]", oneLimit, oneLimit} {
		s.start(simulator.Spec{App: "shop", Rules: simulator.NewRules(map[string]string{"flow": flow})}, 1)
	}
	dashboard, err := stockdashboard.New(stockdashboard.Config{URL: s.URL})
	must(t, err)
	_, own := nacosWithConfigs(t, password)
	wantFindings(t, Run(t.Context(), Centres(own, DashboardRules{Dashboard: dashboard, Client: prober().Client}, "")),
		`warning config_unreadable shop: nested in "rule"`, "note config_proposed shop: shop-flow-rules")
}
