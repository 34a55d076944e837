package simulator

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

// connectionLifetime bounds whatever a fault does to one connection.
const connectionLifetime = 30 * time.Second

// A Spec describes a service.
type Spec struct {
	App, Hostname string
	AppType       int
	Log           *Log
	// Calls, if set, are what its live counters hold in place of its log's lines.
	Calls Traffic
	// Rules are by default none, of the four basic kinds.
	Rules *Rules
	// Commands, if set, answers further commands. It returns nil for one that it does not know.
	Commands func(name string, parameters url.Values) []byte
	// Listen is a loopback address; the default is any port of 127.0.0.1.
	Listen string
	// Network, if set, takes the place of the system's.
	Network Network
	// Skew is how far its clock is ahead.
	Skew time.Duration
	// Old answers as Sentinel 1.6.0: no gauges, no Content-Length, and "No metrics".
	Old bool
	// Netty sends heartbeats by GET and answers in HTTP/1.1, as that transport does.
	Netty bool
}

// A Network lets one host accept and open connections.
type Network interface {
	Listen(ctx context.Context, network, address string) (net.Listener, error)
	DialContext(ctx context.Context, network, address string) (net.Conn, error)
}

var systemNetwork = &struct {
	net.ListenConfig
	net.Dialer
}{ListenConfig: net.ListenConfig{KeepAlive: -1}}

// A Machine is a running service with a command port.
type Machine struct {
	Spec
	Address netip.AddrPort

	stop     context.CancelFunc
	serving  sync.WaitGroup
	fault    atomic.Pointer[Fault]
	stepped  atomic.Int64
	requests atomic.Int64
	inFlight atomic.Int64
	overlaps atomic.Int64
}

// Start opens the command port. The machine announces itself only when told to.
func Start(spec Spec) (*Machine, error) {
	spec.Network = cmp.Or[Network](spec.Network, systemNetwork)
	listener, err := spec.Network.Listen(context.Background(), "tcp", cmp.Or(spec.Listen, "127.0.0.1:0"))
	if err != nil {
		return nil, fmt.Errorf("start a simulated machine: %w", err)
	}
	if spec.Rules == nil {
		spec.Rules = NewRules(nil)
	}
	ctx, stop := context.WithCancel(context.Background())
	m := &Machine{Spec: spec, Address: listener.Addr().(*net.TCPAddr).AddrPort(), stop: stop}
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	m.serving.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			m.serving.Go(func() { m.serve(ctx, conn) })
		}
	})
	return m, nil
}

// Close stops the machine, and frees its port.
func (m *Machine) Close() {
	m.stop()
	m.serving.Wait()
}

// SetFault makes the machine answer with the fault, or properly if it is nil.
func (m *Machine) SetFault(fault Fault) { m.fault.Store(&fault) }

// StepClock moves the machine's clock.
func (m *Machine) StepClock(by time.Duration) { m.stepped.Add(int64(by)) }

// Now returns the time on the machine's clock.
func (m *Machine) Now() time.Time { return time.Now().Add(m.Skew + time.Duration(m.stepped.Load())) }

// Requests counts the connections that the machine has accepted.
func (m *Machine) Requests() int64 { return m.requests.Load() }

// Overlaps counts the requests that came while another was being worked on.
func (m *Machine) Overlaps() int64 { return m.overlaps.Load() }

type scratch struct {
	reader      *bufio.Reader
	body, reply []byte
}

var scratches = sync.Pool{New: func() any { return &scratch{reader: bufio.NewReader(nil)} }}

func (m *Machine) serve(ctx context.Context, conn net.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	m.requests.Add(1)
	_ = conn.SetDeadline(time.Now().Add(connectionLifetime))
	s := scratches.Get().(*scratch)
	defer scratches.Put(s)
	s.reader.Reset(conn)
	request, err := http.ReadRequest(s.reader)
	if err != nil || request.ParseForm() != nil {
		return
	}
	if m.inFlight.Add(1) > 1 {
		m.overlaps.Add(1)
	}
	var status int
	status, s.body = m.command(s.body[:0], request.URL.Path[1:], request.Form)
	s.reply = append(m.header(s.reply[:0], status, len(s.body)), s.body...)
	m.inFlight.Add(-1)
	if fault := m.fault.Load(); fault != nil && *fault != nil {
		(*fault)(conn, s.reply)
		return
	}
	_, _ = conn.Write(s.reply)
}

func (m *Machine) header(dst []byte, status, length int) []byte {
	protocol := "HTTP/1.0"
	if m.Old || m.Netty {
		protocol = "HTTP/1.1"
	}
	dst = fmt.Appendf(dst, "%s %d %s\r\nConnection: close\r\n", protocol, status, http.StatusText(status))
	if !m.Old {
		dst = fmt.Appendf(dst, "Content-Length: %d\r\n", length)
	}
	return append(dst, "\r\n"...)
}

func (m *Machine) command(dst []byte, name string, parameters url.Values) (int, []byte) {
	if name != "metric" {
		if status, reply := m.Rules.Command(name, parameters); status != 0 {
			return status, append(dst, reply...)
		}
		if m.Commands != nil {
			if reply := m.Commands(name, parameters); reply != nil {
				return http.StatusOK, append(dst, reply...)
			}
		}
		if name == "clusterNode" && parameters.Get("type") == "notZero" {
			return http.StatusOK, append(dst, m.Log.Counters(m.Calls, m.Now())...)
		}
		return http.StatusBadRequest, fmt.Appendf(dst, "Unknown command `%s`", name)
	}
	start, startErr := strconv.ParseInt(parameters.Get("startTime"), 10, 64)
	end, endErr := strconv.ParseInt(parameters.Get("endTime"), 10, 64)
	if startErr != nil {
		return http.StatusInternalServerError, append(dst, "Command server error"...)
	}
	now := m.Now()
	if parameters.Get("maxLines") == "1" {
		end, endErr = m.Log.FirstSecond(start/1000, now)*1000, nil
	}
	dst, readable := m.Log.Read(dst, start/1000, end/1000, now)
	switch {
	case endErr != nil || !readable:
		return http.StatusBadRequest, append(dst[:0], "Error when retrieving metrics"...)
	case m.Old && len(dst) == 0:
		dst = append(dst, "No metrics"...)
	case !m.Old:
		dst = appendLine(dst, now.Unix(), Line{Resource: "__system_load__", Pass: 12_500}, 10)
		dst = appendLine(dst, now.Unix(), Line{Resource: "__cpu_usage__", Pass: 3_100}, 10)
	}
	return http.StatusOK, dst
}
