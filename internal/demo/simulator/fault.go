package simulator

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"time"
)

// A Fault answers a request in place of the proper reply, which it is given.
// The connection is closed when it returns.
type Fault func(conn net.Conn, reply []byte)

// HangUp closes with zero bytes, as an overloaded command port does.
func HangUp(net.Conn, []byte) {}

// Mute never answers.
func Mute(conn net.Conn, _ []byte) { _, _ = io.Copy(io.Discard, conn) }

// CutShort leaves out the last third of the reply.
func CutShort(conn net.Conn, reply []byte) { _, _ = conn.Write(reply[:len(reply)*2/3]) }

// Raw sends the given bytes.
func Raw(wire string) Fault {
	return func(conn net.Conn, _ []byte) { _, _ = io.WriteString(conn, wire) }
}

// EndlessReply sends valid lines until the peer leaves.
func EndlessReply(conn net.Conn, _ []byte) {
	endless(conn, appendLine(nil, time.Now().Unix()-10, Line{Resource: "endless", Pass: 1}, 10))
}

// EndlessLine sends one line until the peer leaves.
func EndlessLine(conn net.Conn, _ []byte) { endless(conn, []byte("x")) }

func endless(conn net.Conn, unit []byte) {
	chunk := bytes.Repeat(unit, 32<<10/len(unit))
	for _, err := fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n"); err == nil; {
		_, err = conn.Write(chunk)
	}
}
