package simulator

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/util/sleep"
)

// HeartbeatInterval is that of Sentinel's simple-http transport.
const HeartbeatInterval = 10 * time.Second

// Announce sends one heartbeat to the console at host:port. Unlike a real
// service, it reads the reply, and returns a refusal as an error.
func (m *Machine) Announce(ctx context.Context, console string) error {
	form := url.Values{
		"app": {m.App}, "app_type": {strconv.Itoa(m.AppType)}, "hostname": {m.Hostname}, "v": {"1.8.9"},
		"ip": {m.Address.Addr().String()}, "port": {strconv.Itoa(int(m.Address.Port()))},
		"version": {strconv.FormatInt(m.Now().UnixMilli(), 10)},
	}
	if m.Old {
		form.Set("v", "1.6.0")
	}
	method, address, body := http.MethodPost, "http://"+console+"/registry/machine", form.Encode()
	if m.Netty {
		method, address, body = http.MethodGet, address+"?"+body, ""
	}
	request, err := http.NewRequestWithContext(ctx, method, address, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=UTF-8")
	client := http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true, DialContext: m.Network.DialContext}}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var reply struct {
		Success bool
		Msg     string
	}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || !reply.Success {
		return fmt.Errorf("heartbeat got HTTP %d %q", response.StatusCode, reply.Msg)
	}
	return nil
}

// A Fleet is a group of simulated machines.
type Fleet []*Machine

// Close stops every machine.
func (f Fleet) Close() {
	for _, m := range f {
		m.Close()
	}
}

// firstSpacing lets a small fleet announce itself at once. Later heartbeats are spread over the interval, as those of
// real services are, which costs a console more.
const firstSpacing = 2 * time.Millisecond

// Beat sends each machine's heartbeat at every interval, until ctx ends. With
// several consoles it acts as a load balancer: it takes them in turn, and tries
// the next when one fails.
func (f Fleet) Beat(ctx context.Context, interval time.Duration, consoles ...string) {
	var sending sync.WaitGroup
	defer sending.Wait()
	spread := interval / time.Duration(max(1, len(f)))
	for round, due := 0, time.Now(); len(f) > 0; round++ {
		for i, m := range f {
			if round > 0 {
				due = due.Add(spread)
			} else if i > 0 {
				due = due.Add(min(firstSpacing, spread))
			}
			if !sleep.For(ctx, time.Until(due)) {
				return
			}
			sending.Go(func() {
				for try := range consoles {
					if m.Announce(ctx, consoles[(round+i+try)%len(consoles)]) == nil {
						return
					}
				}
			})
		}
	}
}
