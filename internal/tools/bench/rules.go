package main

import (
	"context"
	"fmt"
	"net/http/httptest"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/fakenacos"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/tools/tool"
)

const (
	shopsFlow = "?app=shop&kind=flow"
	rounds    = 10
)

type rules struct {
	Machines int `default:"200"`
}

func (b *rules) Run(ctx context.Context, binary muster.Binary, dir tool.Dir) error {
	nacos := fakenacos.New(fakenacos.Config{})
	server := httptest.NewServer(nacos)
	defer server.Close()
	flags := []string{"--nacos", server.URL + fakenacos.ContextPath}
	options := rig.Options{Binary: binary, Dir: string(dir), SessionTimeout: 10 * time.Second, HeartbeatTimeout: time.Minute, Nodes: [][]string{flags, flags, flags}}
	return tool.WithRig(ctx, options, 1, func(r *rig.Rig) error {
		for i := range b.Machines {
			if _, err := r.Add("shop", addressOf(i), shape.Traffic(uint64(i))); err != nil {
				return err
			}
		}
		r.Beat(r.Services, r.Nodes...)
		if err := balanced(ctx, r); err != nil {
			return err
		}
		if err := r.Await(ctx, func() error {
			_, err := r.Nodes[0].Do(ctx, "POST", "/api/v1/rules/adopt?app=shop", "{}")
			return err
		}); err != nil {
			return err
		}
		if err := repeat(ctx, "From a change until all machines are verified", func(round int) error { return publish(ctx, r, round+1) }); err != nil {
			return err
		}
		if err := repeat(ctx, "From a restart until the machine has its rules", func(round int) error {
			machine := r.Services[round].Rules
			machine.Restart()
			return pollUntil(ctx, func() (bool, error) { return machine.Get("flow") != "[]", nil })
		}); err != nil {
			return err
		}
		return throughNacos(ctx, r, nacos)
	})
}

// throughNacos binds the rules to a config that every machine loads as soon as it changes.
func throughNacos(ctx context.Context, r *rig.Rig, nacos *fakenacos.Server) error {
	const location = "nacos:///SENTINEL_GROUP/shop-flow-rules"
	nacos.OnChange(func(string) {
		for _, service := range r.Services {
			service.Rules.Set("flow", nacos.Get(location))
		}
	})
	if _, err := r.Nodes[0].Do(ctx, "PUT", "/api/v1/rules/source"+shopsFlow, `{"location":"`+location+`","create":true}`); err != nil {
		return err
	}
	const bound = rounds + 2 // the version of the binding
	return repeat(ctx, "From a change until all machines are verified, through Nacos", func(round int) error { return publish(ctx, r, bound+round) })
}

// repeat spreads the rounds over the phases of pulling and checking.
func repeat(ctx context.Context, figure string, round func(int) error) error {
	var took []time.Duration
	for i := range rounds {
		if err := daemon.Pause(ctx, 1700*time.Millisecond); err != nil {
			return err
		}
		began := time.Now()
		if err := round(i); err != nil {
			return err
		}
		took = append(took, time.Since(began).Round(10*time.Millisecond))
	}
	slices.Sort(took)
	report(figure, "median %v, worst %v, of %d", took[rounds/2], took[rounds-1], rounds)
	return nil
}

func pollUntil(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, waitTimeout)
	defer cancel()
	for {
		if is, err := done(); is || err != nil {
			return err
		}
		if err := daemon.Pause(ctx, 50*time.Millisecond); err != nil {
			return err
		}
	}
}

// publish changes a list of 50 rules, and checks that the machines have it once the node calls it verified.
func publish(ctx context.Context, r *rig.Rig, version int) error {
	list := make([]string, 50)
	for i := range list {
		list[i] = fmt.Sprintf(`{"resource":"GET:/v%d/orders/%d","count":100}`, version, i)
	}
	if _, err := r.Nodes[0].Do(ctx, "PUT", "/api/v1/rules"+shopsFlow, fmt.Sprintf(`{"ifVersion":%d,"rules":[%s]}`, version, strings.Join(list, ","))); err != nil {
		return err
	}
	err := pollUntil(ctx, func() (bool, error) {
		status, err := muster.JSON[api.RuleStatus](ctx, r.Nodes[0].Client, "/api/v1/rules/status"+shopsFlow)
		return err == nil && status.Kinds[0].Verified == len(r.Services), err
	})
	if err == nil && slices.ContainsFunc(r.Services, func(s *rig.Service) bool {
		return !strings.Contains(s.Rules.Get("flow"), fmt.Sprint("/v", version, "/"))
	}) {
		return fmt.Errorf("version %d is called verified, and a machine lacks it", version+1)
	}
	return err
}
