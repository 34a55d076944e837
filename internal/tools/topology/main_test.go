package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/javaservice"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/oracle"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
)

func TestTheConsoleShowsWhatTheServicesLogged(t *testing.T) {
	ctx := t.Context()
	daemon.Require(t, muster.With(ctx, func(binary muster.Binary, dir string) error {
		return run(ctx, binary, dir, func(r *rig.Rig, services []*javaservice.Service) error {
			console := r.Nodes[0]
			err := r.Await(ctx, func() error {
				targets, err := console.Targets(ctx, "")
				var workers []string
				for _, target := range targets {
					if target.State == "ok" {
						workers = append(workers, target.Worker)
					}
				}
				if len(workers) < len(apps) || !slices.Contains(workers, r.Nodes[1].WorkerID()) || !slices.Contains(workers, r.Nodes[2].WorkerID()) {
					return fmt.Errorf("the machines are %+v (%w)", targets, err)
				}
				return nil
			})
			if err != nil {
				return err
			}
			r.Nodes[1].Kill()
			seconds := oracle.Range{First: time.Now().Unix(), Last: time.Now().Unix() + 10}
			return r.Await(ctx, func() error {
				logged := map[string]oracle.Samples{"shop": {}, "warehouse": {}}
				for i, service := range services {
					served, err := service.Served(seconds)
					if err != nil {
						return err
					}
					for key, sum := range served {
						logged[apps[i]][key] = logged[apps[i]][key].Plus(sum)
					}
				}
				return errors.Join(console.Holds(ctx, "shop", seconds, logged["shop"]), console.Holds(ctx, "warehouse", seconds, logged["warehouse"]))
			})
		})
	}))
}

func TestComposeFileIsTheSameTopology(t *testing.T) {
	compose := exec.Command(filepath.Join(daemon.ToolsDir(), "compose", "bin", "docker-compose"), "--file", "../../../docker-compose.yml", "--profile", "nacos", "config", "--format", "json")
	output, err := compose.Output()
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("docker-compose is %w", daemon.ErrNotInstalled)
	}
	daemon.Require(t, err)
	var file struct {
		Services map[string]struct {
			Environment map[string]string
			Healthcheck struct{ Test []string }
			Ports       []struct {
				HostIP string `json:"host_ip"`
			}
		}
	}
	daemon.Require(t, json.Unmarshal(output, &file))

	var gotRoles, gotApps []string
	for name, service := range file.Services {
		if len(service.Healthcheck.Test) == 0 {
			t.Errorf("%s has no health check", name)
		}
		for _, port := range service.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
		if list, isNode := service.Environment["MUSTER_ROLES"]; isNode {
			gotRoles = append(gotRoles, list)
		}
		if match := regexp.MustCompile(`-Dproject\.name=(\S+)`).FindStringSubmatch(service.Environment["JAVA_TOOL_OPTIONS"]); match != nil {
			gotApps = append(gotApps, match[1])
		}
	}
	slices.Sort(gotRoles)
	slices.Sort(gotApps)
	if !slices.Equal(gotRoles, roles) || !slices.Equal(gotApps, apps) {
		t.Errorf("the file has the nodes %q and the apps %q, want %q and %q", gotRoles, gotApps, roles, apps)
	}
}
