package tokenserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"slices"
	"syscall"

	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// A Pinger connects to a token server, as sentinel.Client.PingTokenServer does.
type Pinger func(ctx context.Context, address netip.AddrPort, namespace string) (io.Closer, error)

// everyServersNamespace is one whose connections every server lists.
const everyServersNamespace = "default"

// PortProblem says that the token server on ip could not open its port, if that is so. Sentinel reports such
// a server as running. If no client is connected, this connects to the port and looks for that connection in the
// server's list. It returns "" if it cannot tell, as behind a firewall.
func PortProblem(ctx context.Context, call relay.Caller, ping Pinger, ip netip.Addr, server ServerState) string {
	if len(server.Remote("")) > 0 || ping == nil || !isPort(server.Port) {
		return ""
	}
	conn, err := ping(ctx, netip.AddrPortFrom(ip, uint16(server.Port)), everyServersNamespace)
	switch {
	case err == nil:
		defer conn.Close()
	case !slices.ContainsFunc([]error{syscall.ECONNREFUSED, sentinel.ErrHungUp, sentinel.ErrTimeout}, func(known error) bool { return errors.Is(err, known) }):
		return ""
	}
	// Read again even after a failed ping: a stalled server may have accepted it by now.
	if after, readErr := readServer(ctx, call); readErr != nil || after.Port != server.Port || len(after.Remote("")) > 0 {
		return ""
	}
	cause := "another process has it"
	if errors.Is(err, syscall.ECONNREFUSED) {
		cause = "nothing listens there"
	}
	return fmt.Sprintf("the token server could not open its port %d (%s): free that port, or assign another", server.Port, cause)
}
