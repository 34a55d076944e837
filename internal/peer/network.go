// Package peer lets nodes find and call each other. A node that calls itself runs the same handler, without HTTP.
package peer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/cluster"
)

// A Role is a part that a node can play.
type Role string

// The roles.
const (
	Console  Role = "console"
	Fetcher  Role = "fetcher"
	Registry Role = "registry"
)

// Roles returns all roles.
func Roles() []Role { return []Role{Console, Fetcher, Registry} }

// Dir returns where the nodes with the role register.
func (r Role) Dir() string { return "/nodes/" + string(r) }

const secretKey = "/secret"

// A Network is one node's view of the others. It is safe for concurrent use.
type Network struct {
	self   string
	roles  []Role
	client *http.Client
	routes *http.ServeMux
	log    *zap.Logger
	// certificate is nil unless the node speaks TLS.
	certificate []byte
	features    []Feature
	tickets     tickets

	mu           sync.Mutex
	nodes        map[Role][]string
	secret       []byte
	certificates map[Role]map[string][]byte
	// lacking[role] holds the features that some node with the role lacks. lastLacked[feature] is when a node last
	// lacked it.
	lacking    map[Role][]Feature
	lastLacked map[Feature]time.Time
	// theirTickets has the ticket that each node gave last.
	theirTickets map[string]string
}

// New returns the network of the node that others reach at the ip:port self.
func New(self string, roles []Role, log *zap.Logger) *Network {
	n := &Network{
		self: self, roles: roles, routes: http.NewServeMux(), log: log,
		nodes: map[Role][]string{}, certificates: map[Role]map[string][]byte{},
		lacking: map[Role][]Feature{}, lastLacked: map[Feature]time.Time{}, theirTickets: map[string]string{},
	}
	n.Publish(singleUseCalls)
	n.client = &http.Client{
		Transport:     &http.Transport{MaxIdleConnsPerHost: 8, IdleConnTimeout: time.Minute, ExpectContinueTimeout: time.Second, DialTLSContext: n.dialTLS},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return n
}

// UseDialer replaces the system's network for calls without TLS, unless dial is nil. Call it before Run.
func (n *Network) UseDialer(dial func(ctx context.Context, network, address string) (net.Conn, error)) {
	n.client.Transport.(*http.Transport).DialContext = dial
}

// Run keeps the node registered under its roles, and follows the others, until ctx ends. While the coordinator is out
// of reach, it keeps the last list of nodes.
func (n *Network) Run(ctx context.Context, coordinator cluster.Coordinator) {
	defer n.client.CloseIdleConnections()
	cluster.Keep(ctx, coordinator, n.log, func(ctx context.Context, session cluster.Session) error {
		if err := n.loadSecret(ctx, session); err != nil {
			return fmt.Errorf("read %s: %w", secretKey, err)
		}
		group, ctx := errgroup.WithContext(ctx)
		group.Go(func() error { return n.register(ctx, session) })
		for _, role := range Roles() {
			group.Go(func() error {
				for entries := range session.Watch(ctx, role.Dir()) {
					lacking, err := n.lackedBy(ctx, session, entries)
					if err != nil {
						return err
					}
					n.update(role, entries, lacking)
				}
				return cluster.ErrWatchEnded
			})
		}
		return group.Wait()
	})
}

func (n *Network) loadSecret(ctx context.Context, session cluster.Session) error {
	err := session.Commit(ctx, cluster.Create(secretKey, []byte(rand.Text()+rand.Text())))
	if err != nil && !errors.Is(err, cluster.ErrExists) {
		return err
	}
	entry, err := session.Get(ctx, secretKey)
	if err != nil {
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.secret = entry.Data
	return nil
}

func (n *Network) update(role Role, entries []cluster.Entry, lacking []Feature) {
	nodes, certificates := make([]string, len(entries)), map[string][]byte{}
	for i, entry := range entries {
		nodes[i], certificates[entry.Name] = entry.Name, entry.Data
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if !slices.Equal(n.nodes[role], nodes) {
		n.log.Info("nodes changed", zap.String("role", string(role)), zap.Strings("nodes", nodes))
	}
	for _, feature := range n.lacking[role] {
		n.lastLacked[feature] = time.Now()
	}
	n.nodes[role], n.certificates[role], n.lacking[role] = nodes, certificates, lacking
	maps.DeleteFunc(n.theirTickets, func(node, _ string) bool { return !n.isListed(node) })
}

// Nodes returns the sorted addresses of the nodes with any of the roles.
func (n *Network) Nodes(roles ...Role) []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	var nodes []string
	for _, role := range roles {
		nodes = append(nodes, n.nodes[role]...)
		if slices.Contains(n.roles, role) {
			nodes = append(nodes, n.self)
		}
	}
	slices.Sort(nodes)
	return slices.Compact(nodes)
}

// Has reports whether a node is at the address.
func (n *Network) Has(address string) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.isListed(address)
}

// isListed reports whether a node is at the address. The caller holds n.mu.
func (n *Network) isListed(address string) bool {
	for _, nodes := range n.nodes {
		if slices.Contains(nodes, address) {
			return true
		}
	}
	return address == n.self
}

// ServeHTTP answers other nodes' calls, under PathPrefix.
func (n *Network) ServeHTTP(w http.ResponseWriter, r *http.Request) { n.routes.ServeHTTP(w, r) }
