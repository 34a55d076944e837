package console_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/console"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/centre"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
	"github.com/muster-metrics/muster/internal/rules/datasource/znode"
	"github.com/muster-metrics/muster/internal/rules/judge"
	"github.com/muster-metrics/muster/internal/rules/plan"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/review"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/clustertest"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
	"github.com/muster-metrics/muster/shard"
)

// services simulates a site's machines, by port, and has the worker that owns them all.
type services struct {
	publisher *publish.Publisher
	// znodes is the ZooKeeper from which they can read rules.
	znodes *standalone.Coordinator
	nacos  *fakenacos.Server
	// latin1 makes a reply garbled if it has a "?" or more than ASCII.
	latin1 atomic.Bool
	// tree, if set, is every machine's call tree.
	tree atomic.Pointer[string]

	mu    sync.Mutex
	rules map[uint16]*simulator.Rules
	down  map[uint16]bool
}

func (v *services) Call(_ context.Context, target sentinel.Endpoint, _ string, command sentinel.Command) ([]byte, error) {
	v.mu.Lock()
	rules, down := v.rules[target.Address.Port()], v.down[target.Address.Port()]
	v.mu.Unlock()
	if down || rules == nil {
		return nil, sentinel.ErrUnreachable
	}
	if command.Name == "jsonTree" && v.tree.Load() != nil {
		return []byte(*v.tree.Load()), nil
	}
	switch status, reply := rules.Command(command.Name, command.Parameters); {
	case status == 0:
		return nil, sentinel.ErrUnsupported
	case status != http.StatusOK || command.Write && reply == "refused":
		return nil, sentinel.ErrRefused
	case command.Write && reply != "success":
		return nil, sentinel.ErrNotSaved
	case v.latin1.Load() && (strings.ContainsAny(reply, `?\`) || utf8.RuneCountInString(reply) < len(reply)):
		return nil, sentinel.ErrGarbled
	default:
		return []byte(reply), nil
	}
}

// vouch is for services whose heartbeats never pause.
func (v *services) vouch(context.Context, discovery.Target, time.Time) bool { return true }

func (v *services) setDown(port uint16, down bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.down[port] = down
}

// unclosed ignores Close, so that a test can still use the coordinator after the writer has disconnected.
type unclosed struct{ cluster.Coordinator }

func (unclosed) Close() error { return nil }

func (s *site) wireRules(config *console.Config) {
	znodes, err := standalone.Open("")
	s.Must(err)
	s.t.Cleanup(func() { clustertest.Close(s.t, znodes) })
	s.services = &services{znodes: znodes, rules: map[uint16]*simulator.Rules{}, down: map[uint16]bool{}}
	const self = "127.0.0.1:8080"
	log, ctx := zap.NewNop(), s.t.Context()
	s.services.publisher = publish.New(publish.Config{Coordinator: s.tree, Client: s.services, Vouch: s.services.vouch, Log: log})
	sources := datasource.Sources{"": znode.New("muster", func(string) (cluster.Coordinator, error) { return unclosed{znodes}, nil })}
	s.services.nacos = fakenacos.New(fakenacos.Config{})
	sources[nacos.Scheme], err = nacos.New(nacos.Config{URLs: []string{fakenacos.URL}, Transport: s.services.nacos})
	s.Must(err)
	writer := &publish.SourceWriter{Coordinator: s.tree, Sources: sources, Node: self, Log: log}
	config.Rules = rulebook.Book{Coordinator: s.tree, Audit: audit.Log{Coordinator: s.tree, Documents: s.Store}, Sources: sources}
	network := peer.New(self, peer.Roles(), log)
	machines := relay.New(relay.Config{Network: network, Self: self, Directory: s.discovery, Client: s.services, Owned: s.services.publisher.Target})
	config.Fleet = publish.NewFleet(network, machines, s.services.publisher, writer, config.Rules)
	config.Centres = centre.New(centre.Config{Book: config.Rules, Fleet: config.Fleet, Network: network, Node: self, Log: log})
	config.Rules.Vet = config.Centres.Vet
	config.Plans = plan.Book{Rules: config.Rules, Candidates: config.Fleet.Candidates}
	config.Judge = judge.New(judge.Config{Book: config.Rules, Query: config.Query})
	config.Reviewer = review.Reviewer{Query: config.Query, Rules: review.InForce(config.Rules, config.Fleet)}
	book, centres, plans := config.Rules, config.Centres, config.Plans
	s.runRules = sync.OnceFunc(func() {
		var parts sync.WaitGroup
		s.t.Cleanup(parts.Wait)
		parts.Go(func() { s.services.publisher.Run(ctx) })
		parts.Go(func() { book.Audit.Run(ctx, log) })
		parts.Go(func() { book.RunExpiry(ctx, log) })
		parts.Go(func() { plans.Run(ctx, log) })
		parts.Go(func() { writer.Run(ctx) })
		parts.Go(func() { centres.Run(ctx) })
	})
}

// service announces a machine of the shop that starts with the given flow rules.
func (s *site) service(port uint16, flow string) *simulator.Rules {
	return s.serviceOf("shop", port, map[string]string{"flow": "[" + flow + "]"})
}

func (s *site) serviceOf(app string, port uint16, start map[string]string) *simulator.Rules {
	s.runRules()
	rules := simulator.NewRules(start)
	s.services.mu.Lock()
	s.services.rules[port] = rules
	s.services.mu.Unlock()
	s.beat(app, "127.0.0.1", int(port))
	s.own(s.target(app, port))
	return rules
}

func (s *site) target(app string, port uint16) discovery.Target {
	targets, err := s.discovery.Targets(s.t.Context(), app)
	s.Must(err)
	return targets[slices.IndexFunc(targets, func(t discovery.Target) bool { return t.Port == port })]
}

func (s *site) own(target discovery.Target) {
	config, err := json.Marshal(target)
	s.Must(err)
	s.services.publisher.Own(shard.Shard{Name: target.Item(), Config: config})
}

const flowOfShop = "?app=shop&kind=flow"

func (s *site) sendJSON(method, target, body string) reply {
	return s.send(method, target, body, "Content-Type: application/json")
}

func (s *site) post(action, body string) reply {
	if action == "adopt" || action == "release" {
		return s.sendJSON(http.MethodPost, "/api/v1/rules/"+action+"?app=shop", body)
	}
	return s.sendJSON(http.MethodPost, "/api/v1/rules/"+action+flowOfShop, body)
}

// put replaces the flow rules. More has further members of the body, each with a comma before it.
func (s *site) put(ifVersion int, more string, rules ...string) reply {
	return s.sendJSON(http.MethodPut, "/api/v1/rules"+flowOfShop, fmt.Sprintf(`{"ifVersion":%d,"rules":[%s]%s}`, ifVersion, strings.Join(rules, ","), more))
}

func (s *site) configure(body string) reply {
	return s.sendJSON(http.MethodPut, "/api/v1/rules/settings?app=shop", body)
}

func limit(resource string, count int) string {
	return fmt.Sprintf(`{"resource":%q,"count":%d}`, resource, count)
}

// limits sums flow rules up as "a=1 b=2".
func limits(rules []rule.Rule) string {
	var all []string
	for _, r := range rules {
		all = append(all, fmt.Sprint(rule.FlowOf(r).Resource, "=", *rule.FlowOf(r).Count))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

// holds lets the time pass, and then checks each machine's flow rules.
func (s *site) holds(after time.Duration, want string, machines ...*simulator.Rules) {
	s.t.Helper()
	time.Sleep(after)
	var got []string
	for _, m := range machines {
		rules, err := rule.ReadReply(rule.Flow, []byte(m.Get("flow")))
		s.Must(err)
		got = append(got, limits(rules))
	}
	s.want("the machines' rules", strings.Join(got, "; "), want)
}

func (s *site) publication() publish.Publication {
	s.t.Helper()
	return decode[api.RuleStatus](s.get("/api/v1/rules/status" + flowOfShop)).Kinds[0]
}

func (s *site) states(want string) {
	s.t.Helper()
	p := s.publication()
	got := p.Summary
	for _, m := range p.Machines[:p.Expected-p.Verified] {
		got += fmt.Sprint("; ", m.Machine, " ", m.State)
	}
	s.want("status", got, want)
}

func (s *site) audited(parameters string) (entries []string) {
	s.t.Helper()
	for _, e := range decode[api.AuditPage](s.get("/api/v1/audit?" + parameters)).Entries {
		entries = append(entries, strings.TrimSpace(e.Action+" "+e.Reason))
	}
	return entries
}
