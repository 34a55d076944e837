package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"

	"github.com/alecthomas/kong"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/demo"
)

type demoCommand struct {
	Listen  string `default:"127.0.0.1:8080" help:"Address to serve on."`
	NoLogin bool   `help:"Serve on an address other than loopback although there is no login."`
}

func (c *demoCommand) Run(ctx context.Context) (err error) {
	if loopback, err := isLoopback("--listen", c.Listen); err != nil {
		return err
	} else if !loopback && !c.NoLogin {
		return fmt.Errorf("--listen %s is not a loopback address, and the demo has no login: pass --no-login to let anyone who can reach it use it", c.Listen)
	}
	dir, err := os.MkdirTemp("", "muster-demo-")
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	serve, err := defaultServe()
	if err != nil {
		return err
	}
	serve.Listen, serve.NoLogin, serve.DataDir, serve.AllowTargets = c.Listen, c.NoLogin, dir, []string{"127.0.0.0/8"}
	serve.Backfill, serve.KeepBlocks, serve.KeepMinutes = demo.Backfill, demo.DetailedPast.String(), demo.DetailedPast.String()

	machines, err := demo.Start()
	if err != nil {
		return err
	}
	defer machines.Close()
	kept, err := serve.openStore(zap.NewNop())
	if err != nil {
		return err
	}
	if err := errors.Join(machines.SeedPast(ctx, kept), kept.Close()); err != nil {
		return err
	}
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	return serve.serve(ctx, func(listen net.Addr) {
		address := *listen.(*net.TCPAddr)
		if address.IP.IsUnspecified() {
			address.IP = net.IPv4(127, 0, 0, 1)
		}
		beating.Go(func() { machines.Run(ctx, address.String()) })
		fmt.Printf(demoGreeting, len(machines.Fleet), "http://"+address.String())
	})
}

const demoGreeting = `Muster is collecting from %d simulated machines; none is a real service.

  Open %[2]s/

  The shop is blocking orders    %[2]s/#/resource?app=shop&resource=POST:/orders
  A sick machine and its fix     %[2]s/#/machines?app=payments
  What is firing                 %[2]s/#/alerts
  The same in a terminal         muster top --url %[2]s

Ctrl-C stops the demo and deletes its data.
`

// defaultServe ignores the environment, so that the demo never joins a real installation.
func defaultServe() (*serveCommand, error) {
	var serve serveCommand
	_, err := kong.Must(&serve, serveDefaults).Parse([]string{"--log-level=error"})
	return &serve, err
}
