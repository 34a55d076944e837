package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"time"

	"github.com/muster-metrics/muster/internal/machines/discovery"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/rules/tokenserver"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// portRetryInterval is the time between two restarts of a token server that could not open its port. Sentinel
// itself gives up after 12 s.
const portRetryInterval = time.Minute

// serverCommands has the commands that read and write a token server's rules, for each kind that has a cluster mode.
var serverCommands = map[rule.Kind]struct{ get, set string }{
	rule.Flow:  {"cluster/server/flowRules", "cluster/server/modifyFlowRules"},
	rule.Param: {"cluster/server/paramRules", "cluster/server/modifyParamRules"},
}

// A tokenReport is a machine's part in cluster flow control, as its worker last read it. It travels between nodes.
type tokenReport struct {
	Checked  time.Time
	Hostname string
	// Problem says why the machine does not do its part. Waiting says that this is about to be mended.
	Problem string `json:",omitempty"`
	Waiting bool   `json:",omitempty"`
	Mode    tokenserver.Mode
	Client  tokenserver.ClientConfig `json:",omitzero"`
	Port    int                      `json:",omitempty"`
	// Apps has what a server does for each app whose rules it is to hold.
	Apps map[string]servedApp `json:",omitempty"`
}

// A servedApp is a token server's state in the namespace of one app.
type servedApp struct {
	// Clients are the hosts from which connections come.
	Clients []string
	Kinds   map[rule.Kind]servedKind
}

// A servedKind says whether a server enforces one version's rules.
type servedKind struct {
	Version int64
	Problem string `json:",omitempty"`
}

// A tokenState is what a reconciler knows of its machine's part in cluster flow control.
type tokenState struct {
	report tokenReport
	due    time.Time
	// role is the wanted one, or nil. hadRole says that the machine has held it.
	role    *tokenserver.Setup
	hadRole bool
	// expectsChange is as in kindState.
	expectsChange bool
	// portFailingSince is zero while the port is open.
	portFailingSince time.Time
}

// update takes the wanted role, and makes a check due.
func (t *tokenState) update(w *wanted, machine string) {
	var role *tokenserver.Setup
	if setup, has := w.TokenRoles[machine]; has {
		role = &setup
	}
	t.hadRole = t.hadRole && reflect.DeepEqual(role, t.role)
	t.role, t.due = role, time.Time{}
	if role == nil && !w.hasClusterRules() {
		*t = tokenState{}
	}
}

// usesTokens reports whether the machine's part in cluster flow control matters.
func (r *reconciler) usesTokens() bool {
	return r.machine.tokens.role != nil || r.wanted.hasClusterRules()
}

// checkTokens reads the machine's role, restores the wanted one, and gives a server its rules.
func (r *reconciler) checkTokens(ctx context.Context) {
	t, call := &r.machine.tokens, relay.Direct(r.config.Client, *r.target)
	report := tokenReport{Hostname: r.target.Hostname, Mode: t.report.Mode, Port: t.report.Port, Apps: t.report.Apps}
	state, err := tokenserver.Read(ctx, call)
	if err == nil && t.role != nil && !t.role.HeldBy(state) {
		if report.Problem, report.Waiting = r.restoreRole(ctx, call, state); report.Problem == "" {
			state, err = tokenserver.Read(ctx, call)
		}
	}
	switch {
	case errors.Is(err, sentinel.ErrUnsupported):
		report.Mode, report.Problem = tokenserver.NotStarted, "its Sentinel has no cluster flow control"
	case errors.Is(err, sentinel.ErrUnreachable):
		r.machine.noteClosedPort(time.Now())
		fallthrough
	case err != nil:
		report.Problem = err.Error()
	default:
		t.expectsChange, t.hadRole = false, t.hadRole || t.role != nil && t.role.HeldBy(state)
		report.Mode = state.Info.Mode
		if state.Client != nil {
			report.Client = state.Client.Config
		}
		if state.Server != nil {
			report.Port, report.Apps = state.Server.Port, r.serve(ctx, call, *state.Server)
			report.Problem = cmp.Or(report.Problem, r.checkPort(ctx, call, *state.Server))
		}
	}
	report.Checked = time.Now().UTC()
	t.report, t.due = report, time.Now().Add(r.machine.pollInterval(restartProbeInterval, time.Now()))
}

// restoreRole gives the machine its wanted role, or says why not.
func (r *reconciler) restoreRole(ctx context.Context, call relay.Caller, held tokenserver.State) (problem string, waiting bool) {
	m, now := r.machine, time.Now()
	t := &m.tokens
	if t.hadRole && held.Info.Mode != tokenserver.NotStarted && r.wanted.Drift == rulebook.Leave {
		return "its part in cluster flow control was changed from outside, and the app is set to leave that: assign it again", false
	}
	if !t.expectsChange && (t.hadRole && t.report.Problem == "" || t.report.Checked.IsZero() && !m.isNew(now) && !m.holdsOurRules()) {
		m.noteChange(now)
	}
	if !r.target.Verified() {
		return relay.ErrUntrusted.Error(), false
	}
	if bar := r.writeBar(ctx); bar != noBar {
		m.doubt.awaited = m.doubt.exists()
		return bar.String(), bar != contested
	}
	// The watch may lag behind a later assignment.
	if app, err := rulebook.ReadApp(ctx, r.session, r.wanted.Name); err != nil || !reflect.DeepEqual(app.TokenRoles[r.target.Address().String()], *t.role) {
		return "a later assignment is on its way", true
	}
	if err := t.role.Apply(ctx, call); err != nil {
		return "it cannot be given its part in cluster flow control: " + err.Error(), false
	}
	return "", false
}

// holdsOurRules reports whether any kind has been read and found as wanted.
func (m *machine) holdsOurRules() bool {
	for _, k := range m.kinds {
		if k.known.delivered {
			return true
		}
	}
	return false
}

// mayServe reports whether Muster may write to the machine as a token server. One that the service set up
// itself may hold other limits than its clients on purpose.
func (r *reconciler) mayServe(ctx context.Context, server tokenserver.ServerState) bool {
	role := r.machine.tokens.role
	return role != nil && role.Mode == tokenserver.Server && role.Transport.Port == server.Port && r.target.Verified() && r.writeBar(ctx) == noBar
}

// pingerFor returns nil for a machine whose token port says nothing when it is dialled: one that is reached by a
// rewritten address, or that anyone could have announced.
func (c Config) pingerFor(target discovery.Target) tokenserver.Pinger {
	if !target.Verified() || target.Endpoint().Address != target.Address() {
		return nil
	}
	return c.Ping
}

// checkPort returns the problem with a server's port. Now and then it stops such a server, so that the next check starts it again.
func (r *reconciler) checkPort(ctx context.Context, call relay.Caller, server tokenserver.ServerState) string {
	t := &r.machine.tokens
	problem := tokenserver.PortProblem(ctx, call, r.config.pingerFor(*r.target), r.target.Endpoint().Address.Addr(), server)
	switch {
	case problem == "":
		t.portFailingSince = time.Time{}
	case t.portFailingSince.IsZero():
		t.portFailingSince = time.Now()
	case time.Since(t.portFailingSince) >= portRetryInterval && r.mayServe(ctx, server):
		t.portFailingSince = time.Time{}
		_ = tokenserver.Setup{Mode: tokenserver.NotStarted}.Apply(ctx, call) // the next check reads the result
	}
	return problem
}

// serve checks a server's rules for its own app, and for each app that its assignment names as a namespace.
func (r *reconciler) serve(ctx context.Context, call relay.Caller, server tokenserver.ServerState) map[string]servedApp {
	apps, served := []*wanted{r.wanted}, map[string]servedApp{}
	if role := r.machine.tokens.role; role != nil {
		for _, namespace := range role.Namespaces {
			if other := r.other(namespace); other != nil {
				apps = append(apps, other)
			}
		}
	}
	for _, w := range apps {
		app := servedApp{Kinds: map[rule.Kind]servedKind{}}
		for _, client := range server.Remote(w.Name) {
			app.Clients = append(app.Clients, client.Host)
		}
		for kind, v := range w.versions {
			if v.onServer != nil {
				problem := r.serveKind(ctx, call, server, w.Name, v)
				app.Kinds[kind] = servedKind{v.Number, cmp.Or(problem, settingsProblem(server, w.Name, kind))}
			}
		}
		served[w.Name] = app
	}
	return served
}

// serveKind makes a server hold one version's rules in cluster mode, or says why it does not.
func (r *reconciler) serveKind(ctx context.Context, call relay.Caller, server tokenserver.ServerState, app string, v *version) string {
	l, commands := v.onServer.forClient(client{version: r.target.Version}), serverCommands[v.onServer.kind]
	read := func() (held comparison, err error) {
		reply, err := call(ctx, sentinel.Command{Name: commands.get, Parameters: url.Values{"namespace": {app}}})
		if err == nil {
			held, err = l.compare(reply)
		}
		return held, err
	}
	held, err := read()
	if err == nil && held.None() {
		return ""
	}
	if err == nil && !r.mayServe(ctx, server) {
		if len(held.Missing) == 0 {
			return ""
		}
		return fmt.Sprintf("lacks the rule for %.200q, or has another limit: Muster sends rules only to a token server that it has assigned", rule.Subject(l.kind, held.Missing[0]))
	}
	if latest, readErr := rulebook.ReadApp(ctx, r.session, app); err == nil && (readErr != nil || latest.Kinds[l.kind].Version != v.Number) {
		err = cmp.Or(readErr, errors.New("a later version is on its way"))
	}
	write := func(encoded string) {
		if err == nil {
			_, err = call(ctx, sentinel.Command{Name: commands.set, Parameters: url.Values{"namespace": {app}, "data": {encoded}}, Write: true})
		}
	}
	if interim := rule.Interim(l.kind, l.rules, held.Extra); interim != nil {
		write(rule.Encode(interim))
	}
	if write(l.encoded); err == nil {
		held, err = read()
	}
	switch {
	case err != nil:
		return "cannot be given the rules: " + err.Error()
	case len(held.Missing) > 0:
		return fmt.Sprintf("answered success, but lacks the rule for %.200q: check that no other app on it has that flowId", rule.Subject(l.kind, held.Missing[0]))
	}
	return ""
}

// settingsProblem says which of a server's settings keeps it from enforcing an app's rules as they are written.
func settingsProblem(server tokenserver.ServerState, app string, kind rule.Kind) string {
	if factor := server.Flow.ExceedCount; kind == rule.Flow && factor != nil && *factor != 1 {
		return fmt.Sprintf("multiplies each limit by %v: set its exceedCount to 1", *factor)
	}
	if slices.ContainsFunc(server.Limits, func(l tokenserver.RequestLimit) bool { return l.Namespace == app && l.CurrentQPS+1 > l.MaxAllowedQPS }) {
		return "is at its maxAllowedQps, and turns further requests away: raise that"
	}
	return ""
}
