package sentinel

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"time"
)

// PingTokenServer connects to a token server as a client of the namespace. It returns once the server has
// answered, and the server lists the connection until it is closed. Errors are as for Metrics.
func (c *Client) PingTokenServer(ctx context.Context, address netip.AddrPort, namespace string) (io.Closer, error) {
	if err := c.dialer.guard.Check(address); err != nil {
		return nil, err
	}
	conn, err := c.dialer.connect(ctx, address)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), fmt.Errorf("%w: %w", ErrUnreachable, err))
	}
	// A frame is its length in 16 bits, a request id in 32, and a type in 8. Id and type are 0 for a ping.
	ping := append(binary.BigEndian.AppendUint32(make([]byte, 5), uint32(len(namespace))), namespace...)
	err = conn.SetDeadline(time.Now().Add(dialTimeout))
	if err == nil {
		_, err = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(ping))), ping...))
	}
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err != nil {
		return nil, errors.Join(wireError(err, ErrHungUp), conn.Close())
	}
	return conn, nil
}
