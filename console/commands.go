package console

import (
	"context"
	"net/http"
	"net/netip"

	"github.com/muster-metrics/muster/internal/machines/calltree"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
)

// registerCommands adds the routes that ask machines themselves.
func (c console) registerCommands(v1 routes) {
	handleWithin(v1, appViewer, operation(http.MethodGet, "/tree", "getCallTree", "What one machine is calling now"), surveyTimeout, c.tree)
	handleWithin(v1, appViewer, operation(http.MethodGet, "/token-servers", "getTokenServers", "Each machine's part in cluster flow control"), surveyTimeout, c.tokenServers)
	handleWithin(v1, appEditor, operation(http.MethodPost, "/token-servers", "assignTokenServers", "Make machines token servers and clients"), queryTimeout, c.assignTokenServers)
}

type treeQuery struct {
	AppParameter
	Machine string `query:"machine" required:"true" doc:"As ip:port"`
}

// A CallTree is what one machine is calling now.
type CallTree struct {
	Calls []calltree.Call `json:"calls" nullable:"false" doc:"Each comes after its parent. One whose parent is not among them is at the top"`
}

func (c console) tree(ctx context.Context, q *treeQuery) (tree CallTree, err error) {
	address, err := parseMachine(q.Machine)
	if err != nil {
		return tree, err
	}
	target, err := c.Fleet.Machine(ctx, q.App, address)
	if err != nil {
		return tree, err
	}
	if tree.Calls, err = calltree.Tree(ctx, c.relay, target); err != nil {
		return tree, problem{http.StatusBadGateway, err}
	}
	return tree, nil
}

func parseMachine(text string) (netip.AddrPort, error) {
	address, err := netip.ParseAddrPort(text)
	if err != nil {
		return address, badRequest("machine %.64q is not an address such as 10.0.0.5:8719", text)
	}
	return address, nil
}

// TokenStates has the cluster flow control state of each of an app's machines.
type TokenStates struct {
	Machines []tokenserver.Machine `json:"machines" nullable:"false"`
}

// TokenFailures lists the machines that could not be given their roles.
type TokenFailures struct{ tokenserver.Result }

func (c console) tokenServers(ctx context.Context, q *AppParameter) (states TokenStates, err error) {
	states.Machines, err = c.Fleet.Tokens.States(ctx, q.App)
	return states, err
}

func (c console) assignTokenServers(ctx context.Context, q *onApp[tokenserver.Assignment]) (result TokenFailures, err error) {
	result.Result, err = c.Fleet.Tokens.Assign(ctx, q.App, q.Body)
	return result, err
}
