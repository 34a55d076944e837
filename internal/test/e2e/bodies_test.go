package e2e

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// stall sends the start of a long list of rules, and no more until the test ends.
func (s *site) stall(bytes int) net.Conn {
	conn, err := net.Dial("tcp", s.Addr)
	s.must(err)
	s.t.Cleanup(func() { _ = conn.Close() })
	_, err = fmt.Fprintf(conn, "PUT /api/v1/rules?app=shop&kind=flow HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n", 8<<20)
	s.must(err)
	_, err = io.WriteString(conn, strings.Repeat(" ", bytes))
	s.must(err)
	return conn
}

func TestLargeBodiesShareOneBudgetAndLeaveRoomForOrdinaryOnes(t *testing.T) {
	ports, err := daemon.FreePorts(1)
	if err != nil {
		t.Fatal(err)
	}
	s := serve(t, "--grpc-listen", daemon.Addr(ports[0]), "--max-queries", "200")
	s.stock("GET", "/registry/machine?app=shop&ip=127.0.0.1&port=1", "")
	_, err = s.Do(s.ctx, "POST", "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"],"choose":{"flow":"none"}}`)
	s.must(err)
	agent, err := grpc.NewClient(daemon.Addr(ports[0]), grpc.WithTransportCredentials(insecure.NewCredentials()))
	s.must(err)
	defer agent.Close()

	const busy = "no memory for this body"
	large := `"` + strings.Repeat("x", 7<<20) + `"`
	var stalled []net.Conn
	// The node gives up on a stalled sender after 30 s, which a busy machine may need for all this.
	wantBusy := func(status string, send func() error) {
		s.eventually(func() error {
			answer := fmt.Sprint(send())
			if strings.Contains(answer, status) && strings.Contains(answer, busy) {
				return nil
			}
			for _, conn := range stalled {
				s.must(conn.Close())
			}
			for stalled = nil; len(stalled) < 51; {
				stalled = append(stalled, s.stall(4<<20+1))
			}
			return errors.New(answer)
		})
	}
	for _, route := range []string{"PUT /api/v1/rules?app=shop&kind=flow", "POST /api/v1/import?app=shop", "POST /v1/flow/rule", "POST /application/register"} {
		method, path, _ := strings.Cut(route, " ")
		body := large
		if strings.HasPrefix(path, "/v1/") {
			body = large[:3<<20] // a stock route takes 4 MiB
		}
		wantBusy("503", func() error { _, err := s.Do(s.ctx, method, path, body); return err })
	}
	wantBusy("Unavailable", func() error {
		return agent.Invoke(s.ctx, "/Register/doNetworkAddressRegister", wrapperspb.String(large), &emptypb.Empty{})
	})

	s.stock("POST", "/registry/machine?app=shop&ip=127.0.0.1&port=1", "{}")
	_, err = s.Do(s.ctx, "PUT", "/api/v1/rules?app=shop&kind=flow", `{"ifVersion":1,"rules":[{"resource":"a","count":1}]}`)
	s.must(err)

	for _, conn := range stalled {
		s.must(conn.Close())
	}
	s.eventually(func() error {
		_, err := s.Do(s.ctx, "PUT", "/api/v1/rules?app=shop&kind=flow", `{"ifVersion":2,"rules":[]`+strings.Repeat(" ", 7<<20)+`}`)
		return err
	})
}
