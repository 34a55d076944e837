package publish

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
)

// shownOfEach bounds the rules that a result lists for one reason.
const shownOfEach = 5

// A judge decides whether rules that a machine holds are also in force there. It does no I/O.
type judge struct {
	app     string
	kind    rule.Kind
	version rulebook.Version
	// apiGroups, if set, are the wanted API groups that gateway rules can name.
	apiGroups *rulebook.Version
	// tokens has the reports of the app's machines and of the token servers that serve it, by ip:port.
	tokens   map[string]tokenReport
	analyses map[analysisKey]analysis
}

func newJudge(app string, kind rule.Kind, version rulebook.Version) *judge {
	return &judge{app: app, kind: kind, version: version, tokens: map[string]tokenReport{}, analyses: map[analysisKey]analysis{}}
}

type analysisKey struct {
	sentinelVersion      string
	canary, groupsCanary bool
}

// An analysis is what holds for one list on every machine with one version of Sentinel.
type analysis struct {
	flaws []rule.Flaw
	// clustered is the first rule that needs a token server, or nil.
	clustered rule.Rule
}

func (j *judge) analyze(target discovery.Target) analysis {
	rules, canary := j.version.For(target.Address().String())
	key := analysisKey{sentinelVersion: target.Version, canary: canary}
	var groups []rule.Rule
	if j.apiGroups != nil {
		groups, key.groupsCanary = j.apiGroups.For(target.Address().String())
	}
	a, done := j.analyses[key]
	if !done {
		a.flaws = rule.Flaws(j.kind, rules, target.Version)
		if j.apiGroups != nil {
			a.flaws = append(a.flaws, rule.GroupFlaws(rules, groups)...)
		}
		if clustered := inClusterMode(j.kind, rules); len(clustered) > 0 {
			a.clustered = clustered[0]
		}
		j.analyses[key] = a
	}
	return a
}

// apply completes a worker's result. A machine stays Verified only if nothing keeps its rules from acting.
func (j *judge) apply(target discovery.Target, result Result) Result {
	a := j.analyze(target)
	result.Flaws = a.flaws[:min(shownOfEach, len(a.flaws))]
	switch {
	case target.Rival.Alive:
		result = Result{State: Contested, Version: result.Version, Detail: target.Contested().Error()}
		if target.Rival.App != "" {
			result.Detail += fmt.Sprintf(". The other app is %.64q", target.Rival.App)
		}
	case len(a.flaws) > 0 && (result.State == Verified || result.State == Mismatch && len(result.Difference.Missing) > 0):
		result.State, result.Detail = NotInForce, fmt.Sprintf("%.200q: %s", a.flaws[0].Subject, a.flaws[0].Message)
		if len(a.flaws) > 1 {
			result.Detail += fmt.Sprintf(" (and %d more)", len(a.flaws)-1)
		}
	case result.State == Verified && a.clustered != nil:
		if state, why := j.tokenVerdict(target.Address()); state != Verified {
			result.State, result.Detail = state, fmt.Sprintf("%.200q is in cluster mode, but %s", rule.Subject(j.kind, a.clustered), why)
		}
	}
	return result
}

// tokenVerdict says whether a token server enforces the version for the machine, and if not, why.
func (j *judge) tokenVerdict(machine netip.AddrPort) (State, string) {
	own := j.tokens[machine.String()]
	switch {
	case own.Checked.IsZero():
		return Pending, "the machine's part in cluster flow control is not read yet"
	case own.Waiting:
		return Pending, own.Problem
	case own.Problem != "":
		return NotInForce, own.Problem
	case own.Mode == tokenserver.Server:
		return j.serverVerdict(machine.String())
	case own.Mode != tokenserver.Client:
		return NotInForce, "the machine is neither token server nor client, so the limit is not shared: assign a token server"
	}
	named := fmt.Sprintf("%.64s:%d", own.Client.Host, own.Client.Port)
	server, connected := j.serverOf(machine, own.Client)
	if server != "" {
		if state, why := j.serverVerdict(server); state != Verified {
			return state, why
		}
	}
	switch {
	case !own.Client.Connected():
		return NotInForce, "the machine has no connection to its token server at " + named
	case server == "":
		return NotInForce, fmt.Sprintf("Muster cannot tell that the token server at %s holds it: announce that server to Muster, and assign it with the namespace %.64q", named, j.app)
	case !connected:
		return NotInForce, fmt.Sprintf("the token server %s does not list the machine among its clients", server)
	}
	return Verified, ""
}

// serverOf finds the token server that a client names. A name such as a load balancer's is matched by the
// server's list of connections. Connected says that the list bears the match out.
func (j *judge) serverOf(machine netip.AddrPort, config tokenserver.ClientConfig) (server string, connected bool) {
	for address, report := range j.tokens {
		if report.Mode != tokenserver.Server || report.Port != config.Port {
			continue
		}
		clients := report.Apps[j.app].Clients
		if parsed, _ := netip.ParseAddrPort(address); config.Host == parsed.Addr().String() || config.Host == report.Hostname {
			if server, connected = address, len(clients) > 0; connected {
				break
			}
		} else if slices.Contains(clients, machine.Addr().String()) && server == "" {
			server, connected = address, true
		}
	}
	return server, connected
}

func (j *judge) serverVerdict(server string) (State, string) {
	report := j.tokens[server]
	switch held := report.Apps[j.app].Kinds[j.kind]; {
	case report.Problem != "":
		return NotInForce, fmt.Sprintf("on %s: %s", server, report.Problem)
	case held.Version != j.version.Number:
		return Pending, fmt.Sprintf("the token server %s does not have this version yet", server)
	case held.Problem != "":
		return NotInForce, fmt.Sprintf("the token server %s %s", server, held.Problem)
	}
	return Verified, ""
}
