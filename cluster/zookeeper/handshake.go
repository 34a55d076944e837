package zookeeper

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"time"
)

// We do the handshake ourselves, and give the client library a connection that is ready for requests. If the library
// reconnects by itself, it sends old requests under a new session, waits minutes for a silent server, and can never
// connect to a server that was wiped. It also cannot resume a session in a new zk.Conn.

// credentials identify a ZooKeeper session, so that it can be resumed. The zero value asks for a new session.
type credentials struct {
	ID        int64
	SecretLen int32
	Secret    [16]byte
}

type connectRequest struct {
	Length   int32
	Protocol int32
	// LastZxid stays 0, since a wiped server turns away clients that are ahead
	// of it. A sync after the handshake rules out a server that lags.
	LastZxid    int64
	TimeoutMs   int32
	Credentials credentials
}

type connectResponse struct {
	Protocol    int32
	TimeoutMs   int32
	Credentials credentials // with ID 0 if the session has expired
}

var (
	errExpired      = errors.New("the session has expired")
	errNotZooKeeper = errors.New("the answer is not ZooKeeper's: check the port, and whether it takes TLS")
)

// A handshakenConn is a connection on which we have done the handshake. When the library sends its own, it gets the
// reply that the server gave to ours.
type handshakenConn struct {
	net.Conn
	credentials credentials
	timeout     time.Duration // as granted

	reader   io.Reader
	answered bool
}

func (g *handshakenConn) Read(p []byte) (int, error) { return g.reader.Read(p) }

// Write drops the first packet, which is the library's connect request.
func (g *handshakenConn) Write(p []byte) (int, error) {
	if !g.answered {
		g.answered = true
		return len(p), nil
	}
	return g.Conn.Write(p)
}

// handshake opens or resumes a session on conn.
func handshake(conn net.Conn, resume credentials, timeout time.Duration) (*handshakenConn, error) {
	const lengthBytes = 4
	resume.SecretLen = int32(len(resume.Secret))
	hello := connectRequest{TimeoutMs: int32(timeout.Milliseconds()), Credentials: resume}
	hello.Length = int32(binary.Size(hello) - lengthBytes)
	if err := binary.Write(conn, binary.BigEndian, hello); err != nil {
		return nil, err
	}

	var (
		packet bytes.Buffer
		length int32
		answer connectResponse
	)
	recorded := io.TeeReader(conn, &packet)
	if err := binary.Read(recorded, binary.BigEndian, &length); err != nil {
		return nil, err
	}
	// Servers may add a few bytes, such as a read-only flag.
	extra := int64(length) - int64(binary.Size(answer))
	if extra < 0 || extra > 64 {
		return nil, errNotZooKeeper
	}
	if err := binary.Read(recorded, binary.BigEndian, &answer); err != nil {
		return nil, err
	}
	if _, err := io.CopyN(io.Discard, recorded, extra); err != nil {
		return nil, err
	}
	if answer.Credentials.ID == 0 {
		return nil, errExpired
	}
	granted := time.Duration(answer.TimeoutMs) * time.Millisecond
	if granted <= 0 || answer.Credentials.SecretLen != resume.SecretLen {
		return nil, errNotZooKeeper
	}
	return &handshakenConn{Conn: conn, credentials: answer.Credentials, timeout: granted, reader: io.MultiReader(&packet, conn)}, nil
}
