package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/node"
)

// listeners holds a node's open listeners, and the addresses that reach each.
type listeners struct {
	open     []net.Listener
	bindings []binding
}

func (l *listeners) listen(flag, address string) (net.Listener, error) {
	// The server's time-outs end dead connections, so a heartbeat need not pay for setting up TCP's keep-alive.
	config := net.ListenConfig{KeepAlive: -1, Control: deferAccept}
	config.SetMultipathTCP(false) // Go's default makes each plain connection cost more
	listener, err := config.Listen(context.Background(), "tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; choose another address with %s", err, flag)
	}
	own, err := ownAddresses(listener.Addr().(*net.TCPAddr).AddrPort())
	l.open, l.bindings = append(l.open, listener), append(l.bindings, own)
	return listener, err
}

func (l *listeners) contains(address netip.AddrPort) bool {
	return slices.ContainsFunc(l.bindings, func(b binding) bool { return b.contains(address) })
}

func (l *listeners) close() {
	for _, listener := range l.open {
		_ = listener.Close() // the node may have closed it
	}
}

func isLoopback(flag, address string) (bool, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return false, fmt.Errorf("%s: %w", flag, err)
	}
	return resolved.IP.IsLoopback(), nil
}

// onLoopback reports whether only this machine can send the node requests and heartbeats.
func (c *serveCommand) onLoopback() (bool, error) {
	main, mainErr := isLoopback("--listen", c.Listen)
	plain, plainErr := isLoopback("--heartbeat-listen", cmp.Or(c.HeartbeatListen, c.Listen))
	return main && plain, cmp.Or(mainErr, plainErr)
}

// listen fills in the config's listeners, and the address that it advertises.
func (c *serveCommand) listen(l *listeners, config *node.Config) (err error) {
	if config.Listener, err = l.listen("--listen", c.Listen); err != nil {
		return err
	}
	if config.Advertise, err = advertised(c.Advertise, l.bindings[0]); err != nil {
		return err
	}
	if c.HeartbeatListen != "" {
		if config.HeartbeatListener, err = l.listen("--heartbeat-listen", c.HeartbeatListen); err != nil {
			return err
		}
	}
	if c.GRPCListen == "" {
		return nil
	}
	if loopback, err := isLoopback("--grpc-listen", c.GRPCListen); err != nil {
		return err
	} else if !loopback && strings.TrimSpace(c.AgentToken) == "" && !c.NoLogin {
		return errors.New("--grpc-listen: " + c.GRPCListen + " is not a loopback address: set --agent-token, or pass --no-login to let anyone register names")
	}
	config.GRPCListener, err = l.listen("--grpc-listen", c.GRPCListen)
	return err
}
