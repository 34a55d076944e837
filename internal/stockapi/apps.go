package stockapi

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/access/audit"
	"github.com/muster-metrics/muster/internal/machines/discovery"
)

// listTimeout bounds the wait for a coordinator or store that is out of reach.
const listTimeout = 5 * time.Second

type machine struct {
	App              string `json:"app"`
	Hostname         string `json:"hostname"`
	IP               string `json:"ip"`
	Port             uint16 `json:"port"`
	Version          string `json:"version"`
	HeartbeatVersion int64  `json:"heartbeatVersion"`
	LastHeartbeat    int64  `json:"lastHeartbeat"`
	Healthy          bool   `json:"healthy"`
}

type briefMachine struct {
	machine
	AppType int  `json:"appType"`
	Dead    bool `json:"dead"` // always false, because a dead machine is removed
}

type briefInfo struct {
	App      string         `json:"app"`
	AppType  int            `json:"appType"`
	Shown    bool           `json:"shown"`
	Dead     bool           `json:"dead"`
	Machines []briefMachine `json:"machines"`
}

// appNames lists the apps that have machines or history. While the store is
// down, it lists those with machines.
func (s *Routes) appNames(r *request) ([]string, error) {
	ctx, cancel := context.WithTimeout(r.Context(), listTimeout)
	defer cancel()
	announced, err := s.Discovery.Apps(ctx)
	if err != nil {
		return nil, err
	}
	collected, _ := s.Query.Apps(ctx)
	names := append(append([]string{}, announced...), collected...)
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), access.Hides(r.Context())), nil
}

func (s *Routes) briefInfos(r *request) ([]briefInfo, error) {
	names, err := s.appNames(r)
	if err != nil {
		return nil, err
	}
	machines, err := s.listMachines(r, "")
	if err != nil {
		return nil, err
	}
	infos := make([]briefInfo, len(names))
	for i, name := range names {
		infos[i] = briefInfo{App: name, Shown: true, Machines: []briefMachine{}}
	}
	for _, m := range machines {
		if at, known := slices.BinarySearch(names, m.App); known {
			// An app is a gateway while any of its machines says so.
			infos[at].AppType, infos[at].Machines = max(infos[at].AppType, m.AppType), append(infos[at].Machines, m)
		}
	}
	return infos, nil
}

func (s *Routes) machines(r *request) ([]machine, error) {
	if err := r.require(access.Viewer, r.PathValue("app")); err != nil {
		return nil, err
	}
	found, err := s.listMachines(r, r.PathValue("app"))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		if known, err := s.appExists(r); !known {
			return nil, err
		}
	}
	machines := make([]machine, len(found))
	for i, m := range found {
		machines[i] = m.machine
	}
	return machines, nil
}

func (s *Routes) appExists(r *request) (bool, error) {
	names, err := s.appNames(r)
	return slices.Contains(names, r.PathValue("app")), err
}

func (s *Routes) listMachines(r *request, app string) ([]briefMachine, error) {
	ctx, cancel := context.WithTimeout(r.Context(), listTimeout)
	defer cancel()
	targets, _, err := s.Discovery.Survey(ctx, app)
	if err != nil {
		return nil, err
	}
	beats, now := s.Discovery.LastBeats(ctx, targets...), time.Now()
	machines := make([]briefMachine, len(targets))
	for i, t := range targets {
		beat := beats[t.Name]
		last := lastHeard(*t.Target, beat, now)
		machines[i] = briefMachine{AppType: t.AppType, machine: machine{
			App: t.App, Hostname: t.Hostname, IP: t.IP.String(), Port: t.Port, Version: t.Version,
			HeartbeatVersion: cmp.Or(beat.Clock, last).UnixMilli(), LastHeartbeat: last.UnixMilli(), Healthy: s.Discovery.Healthy(*t.Target, beat),
		}}
	}
	slices.SortStableFunc(machines, func(a, b briefMachine) int { return strings.Compare(a.IP, b.IP) })
	return machines, nil
}

func lastHeard(target discovery.Target, beat discovery.Beat, now time.Time) time.Time {
	if target.Ephemeral {
		return now
	}
	if beat.Heard() {
		return now.Add(-beat.Age)
	}
	return target.Since
}

// address reads the parameters ip and port.
func (r *request) address() (netip.AddrPort, error) {
	port := r.integer("port", -1)
	address, err := parseAddress(r.Form.Get("ip"), port)
	return address, cmp.Or(r.err, err)
}

func parseAddress(host string, port int64) (netip.AddrPort, error) {
	ip, err := netip.ParseAddr(strings.TrimSpace(host))
	if err != nil || port < 0 || port > math.MaxUint16 {
		return netip.AddrPort{}, withStatus(http.StatusBadRequest, errors.New("ip and port must name a machine"))
	}
	return netip.AddrPortFrom(ip.Unmap(), uint16(port)), nil
}

func (s *Routes) removeMachine(r *request) (nothing, error) {
	address, err := r.address()
	if err = cmp.Or(r.require(access.Admin, r.PathValue("app")), err); err != nil {
		return nil, err
	}
	if known, err := s.appExists(r); !known {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), listTimeout)
	defer cancel()
	entry, err := audit.NoteOp(ctx, audit.Entry{Action: "machines.remove", App: r.PathValue("app"), Machine: address.String()})
	if err != nil {
		return nil, err
	}
	removed, err := s.Discovery.Remove(ctx, r.PathValue("app"), address, entry)
	if !removed {
		return nil, failure{cmp.Or(err, errors.New("remove failed: the app has no such machine")), http.StatusOK, 1}
	}
	return nil, nil
}
