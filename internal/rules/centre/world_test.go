package centre

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/apollo"
	"github.com/muster-metrics/muster/internal/rules/datasource/nacos"
	"github.com/muster-metrics/muster/internal/rules/publish"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/internal/test/testbed/fakeapollo"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/transport"
)

const (
	inNacos  = "nacos:///SENTINEL_GROUP/shop-flow-rules"
	inApollo = "apollo://PRO/shop/default/application/shop-flow-rules"
	// noticed is the time within which an edit must be in the history.
	noticed = 5 * time.Second
)

// A server is what the fakes of both centres have in common.
type server interface {
	Put(location, content string)
	Get(location string) string
	Delete(location string)
	Received(location string, ip netip.Addr) string
	SetDown(down bool)
	OnChange(func(string))
}

// A world is one node, a config centre and services that follow it, on a fake clock.
type world struct {
	*testing.T
	server
	ctx       context.Context
	location  string
	nacos     *fakenacos.Server
	apollo    *fakeapollo.Server
	service   *Service
	publisher *publish.Publisher
	book      rulebook.Book
	// restartFollower ends the follower's term, and begins another that knows nothing.
	restartFollower func()
	// stopNode ends all that watches the rules.
	stopNode func()

	mu       sync.Mutex
	machines []*machine
}

// A machine loads its flow rules from one config, as Spring Cloud Alibaba does.
type machine struct {
	*simulator.Rules
	discovery.Target
	reads, last string
}

// inEachCentre runs the test on a Nacos without compare-and-set, on the newest, and on Apollo.
func inEachCentre(t *testing.T, test func(*world)) {
	for _, name := range []fakenacos.Version{fakenacos.V1, fakenacos.V32, "apollo"} {
		t.Run(string(name), func(t *testing.T) { inWorld(t, name, test) })
	}
}

func inWorld(t *testing.T, version fakenacos.Version, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, ctx: access.WithCaller(t.Context(), access.Caller{Grants: access.Grants{{Role: access.Admin}}})}
		var centre datasource.Centre
		var err error
		if version == "apollo" {
			w.apollo = fakeapollo.New(inApollo)
			w.server, w.location = w.apollo, inApollo
			centre, err = apollo.New(apollo.Config{URL: fakeapollo.URL, Token: fakeapollo.Token, Operator: fakeapollo.Operator, Transport: w.apollo})
		} else {
			w.nacos = fakenacos.New(fakenacos.Config{Version: version, Namespaces: map[string]string{"dev": "Development"}})
			w.server, w.location = w.nacos, inNacos
			centre, err = nacos.New(nacos.Config{URLs: []string{fakenacos.URL}, Transport: w.nacos})
		}
		w.must(err)
		w.OnChange(func(string) { w.deliver() })
		tree, err := standalone.Open("")
		w.must(err)
		var running sync.WaitGroup
		t.Cleanup(func() { running.Wait(); w.must(tree.Close()) })

		const self = "127.0.0.1:8080"
		scheme, _, _ := strings.Cut(w.location, ":")
		log, network := zap.NewNop(), peer.New(self, peer.Roles(), zap.NewNop())
		w.book = rulebook.Book{Coordinator: tree, Audit: audit.Log{Coordinator: tree}, Sources: datasource.Sources{scheme: centre}}
		w.publisher = publish.New(publish.Config{Coordinator: tree, Client: w, Log: log, Vouch: func(context.Context, discovery.Target, time.Time) bool { return true }})
		machines := relay.New(relay.Config{Network: network, Self: self, Directory: w, Client: w, Owned: w.publisher.Target})
		fleet := publish.NewFleet(network, machines, w.publisher, new(publish.SourceWriter), w.book)
		w.service = New(Config{Book: w.book, Fleet: fleet, Network: network, Node: self, Log: log})
		w.book.Vet = w.service.Vet
		node, stopNode := context.WithCancel(w.ctx)
		running.Go(func() { w.publisher.Run(node) })
		running.Go(func() { w.book.RunExpiry(node, log) })
		stop := func() {}
		w.stopNode = func() { stop(); stopNode() }
		w.restartFollower = func() {
			stop()
			synctest.Wait()
			var term context.Context
			term, stop = context.WithCancel(w.ctx)
			running.Go(func() { w.service.Run(term) })
		}
		w.restartFollower()
		test(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

func (w *world) refused(err error, words string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		w.Fatalf("got %v, want a refusal with %q", err, words)
	}
}

// start adds a machine at 127.0.0.host that reads a config.
func (w *world) start(app string, host byte, reads string) *machine {
	w.mu.Lock()
	m := &machine{Rules: simulator.NewRules(nil), reads: reads}
	m.Machine = transport.Machine{App: app, IP: netip.AddrFrom4([4]byte{127, 0, 0, host}), Port: uint16(len(w.machines) + 1), Version: "1.8.9"}
	w.machines = append(w.machines, m)
	w.mu.Unlock()
	w.deliver()
	config, err := json.Marshal(m.Target)
	w.must(err)
	w.publisher.Own(shard.Shard{Name: m.Item(), Config: config})
	return m
}

// deliver gives each machine what has changed. One keeps its rules if it cannot parse that, and drops them with a deleted config.
func (w *world) deliver() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.machines {
		content := w.Received(m.reads, m.IP)
		if w.nacos != nil {
			w.nacos.AddListener(m.reads, m.IP, fakenacos.MD5(content))
		}
		if content != m.last && (content == "" || json.Valid([]byte(content))) {
			m.Set("flow", cmp.Or(content, "[]"))
		}
		m.last = content
	}
}

func (w *world) Apps(ctx context.Context) (apps []string, err error) {
	targets, err := w.Targets(ctx, "")
	for _, target := range targets {
		apps = append(apps, target.App)
	}
	return apps, err
}

func (w *world) Targets(_ context.Context, app string) (targets []discovery.Target, _ error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, m := range w.machines {
		if app == "" || m.App == app {
			targets = append(targets, m.Target)
		}
	}
	return targets, nil
}

func (w *world) Call(_ context.Context, target sentinel.Endpoint, _ string, command sentinel.Command) ([]byte, error) {
	w.mu.Lock()
	m := w.machines[target.Address.Port()-1]
	w.mu.Unlock()
	if status, reply := m.Command(command.Name, command.Parameters); status == http.StatusOK {
		return []byte(reply), nil
	}
	return nil, sentinel.ErrUnsupported
}

// listOf turns limits such as "a=1 b=2" into JSON, as a person would write it.
func listOf(limits string) string {
	var rules []string
	for limit := range strings.FieldsSeq(limits) {
		resource, count, _ := strings.Cut(limit, "=")
		rules = append(rules, fmt.Sprintf(`{"resource": %q, "count": %s}`, resource, count))
	}
	return "[" + strings.Join(rules, ", ") + "]"
}

func limitsOf(rules []rule.Rule) string {
	var all []string
	for _, r := range rules {
		all = append(all, fmt.Sprint(rule.FlowOf(r).Resource, "=", *rule.FlowOf(r).Count))
	}
	slices.Sort(all)
	return strings.Join(all, " ")
}

func (w *world) parse(content string) []rule.Rule {
	w.Helper()
	rules, err := rule.ReadReply(rule.Flow, []byte(content))
	if err != nil {
		w.Fatalf("%v: %q", err, content)
	}
	return rules
}

func request(app string) rulebook.Request {
	return rulebook.Request{App: app, Kind: rule.Flow, IfVersion: rulebook.AnyVersion, Author: "ada"}
}

// boundShop returns two machines of the shop, whose flow rules are bound to a config with the limits.
func (w *world) boundShop(limits string) (first, second *machine) {
	w.Helper()
	w.Put(w.location, listOf(limits))
	first, second = w.start("shop", 2, w.location), w.start("shop", 3, w.location)
	_, err := w.service.Bind(w.ctx, request("shop"), Binding{Location: w.location})
	w.must(err)
	time.Sleep(time.Minute)
	return first, second
}

func (w *world) try(r rulebook.Request, limits string, guard rulebook.Guard) (rulebook.Outcome, error) {
	targets, _ := w.Targets(w.ctx, r.App)
	for _, target := range targets {
		guard.Machines = append(guard.Machines, target.Address().String())
	}
	defer time.Sleep(2 * time.Second)
	return w.book.Change(w.ctx, r, rulebook.Proposal{Rules: w.parse(listOf(limits)), Guard: guard})
}

func (w *world) change(limits string, guard rulebook.Guard) rulebook.Outcome {
	w.Helper()
	outcome, err := w.try(request("shop"), limits, guard)
	w.must(err)
	return outcome
}

func (w *world) step(action rulebook.Action) {
	w.Helper()
	_, err := w.book.Step(w.ctx, request("shop"), action)
	w.must(err)
	time.Sleep(2 * time.Second)
}

// edit changes the config from outside, and waits until that must have been noticed.
func (w *world) edit(content string) {
	w.Put(w.location, content)
	time.Sleep(noticed)
}

func (w *world) want(what string, got, want string) {
	w.Helper()
	if got != want {
		w.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

// wantEverywhere checks the config, the wanted rules, and that every machine is verified.
func (w *world) wantEverywhere(limits string) {
	w.Helper()
	current, err := w.book.Current(w.ctx, "shop", rule.Flow)
	w.must(err)
	w.want("the wanted rules", limitsOf(current.Rules), limits)
	w.want("the config", limitsOf(w.parse(w.Get(w.location))), limits)
	if p := w.status(); p.Verified != p.Expected || p.Problem != "" || p.Waits {
		w.Fatalf("the status is %+v", p)
	}
}

// wantHeld takes the limits of each machine, in the order in which they started.
func (w *world) wantHeld(limits ...string) {
	w.Helper()
	for i, want := range limits {
		w.want(fmt.Sprint("machine ", i), limitsOf(w.parse(w.machines[i].Get("flow"))), want)
	}
}

func (w *world) wantHistory(app, actions string) {
	w.Helper()
	stamps, err := w.book.History(w.ctx, app, rule.Flow, 0, rulebook.KeptVersions)
	w.must(err)
	var got []string
	for _, stamp := range slices.Backward(stamps) {
		got = append(got, string(stamp.Action))
	}
	w.want("the history", strings.Join(got, " "), actions)
}

func (w *world) shop() rulebook.App {
	w.Helper()
	app, err := w.book.App(w.ctx, "shop")
	w.must(err)
	return app
}

func (w *world) status() publish.Publication {
	w.Helper()
	current, err := w.book.Current(w.ctx, "shop", rule.Flow)
	w.must(err)
	all, err := w.service.Fleet.Status(w.ctx, w.shop(), map[rule.Kind]rulebook.Version{rule.Flow: current})
	w.must(err)
	w.service.Explain(w.ctx, w.shop(), all)
	return all[0]
}

func (w *world) wantIn(text, words string) {
	w.Helper()
	if !strings.Contains(text, words) {
		w.Fatalf("%q is not in %q", words, text)
	}
}

func (w *world) audited(action string) (reasons string) {
	entries, err := w.book.Audit.Waiting(w.ctx, audit.Filter{Keep: func(e audit.Entry) bool { return e.Action == action }})
	w.must(err)
	for _, e := range entries {
		reasons += e.Reason + ";"
	}
	return reasons
}
