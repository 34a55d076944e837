package publish

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/demo/simulator"
	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/peer"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
	"github.com/muster-metrics/muster/internal/sentinel"
	"github.com/muster-metrics/muster/shard"
	"github.com/muster-metrics/muster/transport"
)

// A world is one node with real discovery and publishing, and processes at ports of 127.0.0.1, on a fake clock.
type world struct {
	*testing.T
	ctx       context.Context
	book      rulebook.Book
	discovery *discovery.Discovery
	fleet     *Fleet

	mu        sync.Mutex
	processes map[uint16]*process
	// takenPort is one that another program listens on.
	takenPort int
}

// A process imitates what Sentinel does with rules and with the commands of cluster flow control.
type process struct {
	*simulator.Rules
	app         string
	switchedOff bool
	mode        tokenserver.Mode
	client      tokenserver.ClientConfig
	port        int
	listening   bool
	pinged      bool
	namespaces  []string
	// served has a token server's lists, by command and namespace.
	served map[string]string
}

var loopback = netip.MustParseAddr("127.0.0.1")

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, processes: map[uint16]*process{}}
		w.ctx = access.WithCaller(t.Context(), access.Caller{Grants: access.Grants{{Role: access.Admin}}})
		tree, err := standalone.Open("")
		w.must(err)
		var running sync.WaitGroup
		t.Cleanup(func() { running.Wait(); w.must(tree.Close()) })
		w.book = rulebook.Book{Coordinator: tree, Audit: audit.Log{Coordinator: tree}}
		w.discovery = discovery.New(discovery.Config{Coordinator: tree, Poll: func(_ context.Context, q discovery.Question) ([]discovery.Answer, error) {
			return []discovery.Answer{w.discovery.Answer(q)}, nil
		}})
		const self = "127.0.0.1:8080"
		p, network := New(Config{Coordinator: tree, Client: w, Ping: w.ping, Vouch: w.discovery.Vouch, Log: zap.NewNop()}), peer.New(self, peer.Roles(), zap.NewNop())
		w.fleet = NewFleet(network, relay.New(relay.Config{Network: network, Self: self, Directory: w.discovery, Client: w, Owned: p.Target}), p, new(SourceWriter), w.book)
		session, err := tree.Session(w.ctx)
		w.must(err)
		running.Go(func() { p.Run(w.ctx) })
		running.Go(func() { w.discovery.RunMirror(w.ctx) })
		running.Go(func() {
			owned := map[string]string{}
			_ = w.discovery.Shards(w.ctx, session, nil, func(shards []shard.Shard) {
				before := owned
				owned = map[string]string{}
				for _, s := range shards {
					if owned[s.Name] = string(s.Config); before[s.Name] != owned[s.Name] {
						p.Own(s)
					}
					delete(before, s.Name)
				}
				for name := range before {
					p.Release(name)
				}
			})
		})
		test(w)
	})
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// start puts a new process at the port, with these flow rules. It sends no heartbeat.
func (w *world) start(app string, port uint16, flow string) *process {
	p := &process{Rules: simulator.NewRules(map[string]string{"flow": flow, "param-flow": "[]"}), app: app, mode: tokenserver.NotStarted, served: map[string]string{}}
	w.change(func() { w.processes[port] = p })
	return p
}

func (w *world) killFirst() { w.change(func() { delete(w.processes, 1) }) }

func (w *world) change(do func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	do()
}

// beat sends a heartbeat from each port, and lets a second pass. As the leader does, it removes the item of another app there.
func (w *world) beat(app, version string, ports ...uint16) {
	w.Helper()
	session, err := w.book.Coordinator.Session(w.ctx)
	w.must(err)
	others, err := session.List(w.ctx, transport.ItemsDir)
	w.must(err)
	for _, port := range ports {
		address := netip.AddrPortFrom(loopback, port)
		w.must(w.discovery.Beat(w.ctx, sentinel.Heartbeat{App: app, Address: address, Version: version}, loopback))
		for _, item := range others {
			if strings.HasSuffix(item, "@"+address.String()) && !strings.HasPrefix(item, app+"@") {
				w.must(session.Commit(w.ctx, cluster.Delete(transport.ItemsDir+"/"+item, cluster.AnyVersion)))
			}
		}
	}
	time.Sleep(time.Second)
}

func (w *world) request(app string, kind rule.Kind) rulebook.Request {
	return rulebook.Request{App: app, Kind: kind, IfVersion: rulebook.AnyVersion}
}

func (w *world) parse(kind rule.Kind, list string) []rule.Rule {
	w.Helper()
	rules, err := rule.ReadReply(kind, []byte(list))
	w.must(err)
	return rules
}

// adopt stores the list unchecked, as an adoption or an earlier release does.
func (w *world) adopt(app string, kind rule.Kind, list string) {
	w.Helper()
	_, err := w.book.Adopt(w.ctx, w.request(app, kind), w.parse(kind, list))
	w.must(err)
	time.Sleep(time.Second)
}

func (w *world) save(kind rule.Kind, list string) {
	w.Helper()
	_, err := w.book.Change(w.ctx, w.request("shop", kind), rulebook.Proposal{Rules: w.parse(kind, list)})
	w.must(err)
	time.Sleep(100 * time.Millisecond)
}

func (w *world) setPolicy(app string, policy rulebook.DriftPolicy) {
	w.Helper()
	_, err := w.book.Configure(w.ctx, w.request(app, ""), func(s *rulebook.Settings) { s.Drift = policy })
	w.must(err)
}

func (w *world) status(app string, kind rule.Kind) Publication {
	w.Helper()
	state, err := w.book.App(w.ctx, app)
	w.must(err)
	version, err := w.book.Current(w.ctx, app, kind)
	w.must(err)
	all, err := w.fleet.Status(w.ctx, state, map[rule.Kind]rulebook.Version{kind: version})
	w.must(err)
	return all[0]
}

// wantStates takes one text for each machine, by port: its state, and perhaps a colon and words of its detail.
func (w *world) wantStates(app string, kind rule.Kind, want ...string) {
	w.Helper()
	machines := w.status(app, kind).Machines
	slices.SortFunc(machines, func(a, b Result) int { return strings.Compare(a.Machine, b.Machine) })
	if !slices.EqualFunc(machines, want, func(m Result, text string) bool {
		state, words, _ := strings.Cut(text, ":")
		return string(m.State) == state && strings.Contains(m.Detail, words)
	}) {
		w.Fatalf("got %+v, want %q", machines, want)
	}
}

func (w *world) wantHeld(p *process, kind rule.Kind, list string) {
	w.Helper()
	if held := p.Get(string(kind)); !rule.Compare(kind, w.parse(kind, list), w.parse(kind, held)).None() {
		w.Fatalf("it holds %s, want %s", held, list)
	}
}

func (w *world) Call(_ context.Context, target sentinel.Endpoint, _ string, command sentinel.Command) ([]byte, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	p, form := w.processes[target.Address.Port()], command.Parameters
	if p == nil {
		return nil, sentinel.ErrUnreachable
	}
	if status, reply := p.Command(command.Name, form); status == http.StatusOK {
		return []byte(reply), nil
	}
	switch name := strings.TrimPrefix(command.Name, "cluster/server/"); name {
	case "getSwitch":
		return fmt.Append(nil, "Sentinel switch value: ", !p.switchedOff), nil
	case "getClusterMode":
		return json.Marshal(tokenserver.ModeInfo{Mode: p.mode, ClientAvailable: true, ServerAvailable: true})
	case "setClusterMode":
		mode, _ := strconv.Atoi(form.Get("mode"))
		p.mode = tokenserver.Mode(mode)
		p.listening = p.mode == tokenserver.Server && p.port != w.takenPort
	case "cluster/client/modifyConfig":
		return nil, json.Unmarshal([]byte(form.Get("data")), &p.client)
	case "cluster/client/fetchConfig":
		config := p.client
		if w.listener(config.Port) != nil || config.Port == w.takenPort {
			config.Connection = 2
		}
		return json.Marshal(config)
	case "modifyTransportConfig":
		p.port, _ = strconv.Atoi(form.Get("port"))
	case "modifyNamespaceSet":
		return nil, json.Unmarshal([]byte(form.Get("data")), &p.namespaces)
	case "info":
		return json.Marshal(w.serverState(p))
	case "flowRules", "paramRules":
		return []byte(cmp.Or(p.served[name+form.Get("namespace")], "[]")), nil
	case "modifyFlowRules", "modifyParamRules":
		p.served[map[string]string{"modifyFlowRules": "flowRules", "modifyParamRules": "paramRules"}[name]+form.Get("namespace")] = form.Get("data")
	default:
		return nil, sentinel.ErrUnsupported
	}
	return nil, nil
}

func (w *world) listener(port int) *process {
	for _, p := range w.processes {
		if p.listening && p.port == port {
			return p
		}
	}
	return nil
}

func (w *world) serverState(server *process) tokenserver.ServerState {
	state := tokenserver.ServerState{Port: server.port, Namespaces: append([]string{server.app}, server.namespaces...)}
	connect := func(namespace, address string) {
		state.Connections = append(state.Connections, tokenserver.Connections{Namespace: namespace, Clients: []tokenserver.Connection{{Address: address, Host: "127.0.0.1"}}})
	}
	connect(server.app, "127.0.0.1")
	for _, p := range w.processes {
		if p.mode == tokenserver.Client && w.listener(p.client.Port) == server {
			connect(p.app, "127.0.0.1:40000")
		}
	}
	if server.pinged {
		connect("default", "127.0.0.1:40001")
	}
	return state
}

type closeFunc func()

func (f closeFunc) Close() error { f(); return nil }

func (w *world) ping(_ context.Context, address netip.AddrPort, _ string) (io.Closer, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if p := w.listener(int(address.Port())); p != nil {
		p.pinged = true
		return closeFunc(func() { w.change(func() { p.pinged = false }) }), nil
	} else if int(address.Port()) == w.takenPort {
		return closeFunc(func() {}), nil
	}
	return nil, syscall.ECONNREFUSED
}
