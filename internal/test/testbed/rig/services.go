package rig

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/muster-metrics/muster/internal/demo/simulator"
)

// history is how long before the rig's start every log begins.
const history = 30 * time.Second

// A Service is a simulated machine whose every second the rig checks.
type Service struct {
	*simulator.Machine
	traffic simulator.Traffic
}

// Add starts a service that does not announce itself. Listen may be empty.
func (r *Rig) Add(app, listen string, traffic simulator.Traffic) (*Service, error) {
	machine, err := simulator.Start(simulator.Spec{
		App: app, Hostname: fmt.Sprint("host-", len(r.Services)), Listen: listen, Log: simulator.NewLog(traffic, time.Unix(r.began, 0)),
	})
	if err != nil {
		return nil, err
	}
	service := &Service{machine, traffic}
	r.Expect(app, traffic)
	r.Services, r.closers = append(r.Services, service), append(r.closers, func() error { machine.Close(); return nil })
	return service, nil
}

// Populate adds services to three apps. Every fourth holds an ephemeral item,
// and the others send heartbeats through the balancer.
func (r *Rig) Populate(count int) error {
	var beating []*Service
	for i := range count {
		service, err := r.Add([]string{"shop", "支付/pay 100%", "search"}[i%3], "", simulator.Named(uint64(i), "GET:/a", "查询", "twice", "twice"))
		if err != nil {
			return err
		}
		if i%4 > 0 {
			beating = append(beating, service)
		} else {
			r.background(func(ctx context.Context) { _ = r.HoldItem(ctx, service.Machine) }) // a missing item fails Verify
		}
	}
	return r.BeatThroughBalancer(beating)
}

// BeatThroughBalancer sends the services' heartbeats until the rig closes.
func (r *Rig) BeatThroughBalancer(services []*Service) error {
	balancer, err := r.Balancer()
	if err == nil {
		r.beat(services, balancer)
	}
	return err
}

// Beat sends the services' heartbeats to the nodes in turn, until it is stopped
// or the rig closes.
func (r *Rig) Beat(services []*Service, nodes ...*Node) (stop func()) {
	var consoles []string
	for _, node := range nodes {
		consoles = append(consoles, node.Addr)
	}
	return r.beat(services, consoles...)
}

func (r *Rig) beat(services []*Service, consoles ...string) (stop func()) {
	var machines simulator.Fleet
	for _, service := range services {
		machines = append(machines, service.Machine)
	}
	return r.background(func(ctx context.Context) { machines.Beat(ctx, r.HeartbeatTimeout/6, consoles...) })
}

func (r *Rig) background(work func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { work(ctx) })
	stop = func() { cancel(); running.Wait() }
	r.closers = append(r.closers, func() error { stop(); return nil })
	return stop
}
