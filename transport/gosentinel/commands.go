package gosentinel

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/alibaba/sentinel-golang/core/config"
	"github.com/alibaba/sentinel-golang/core/log/metric"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/internal/sentinel/commandtoken"
	"github.com/muster-metrics/muster/transport"
	"github.com/muster-metrics/muster/transport/gosentinel/internal/metriclog"
	"github.com/muster-metrics/muster/transport/gosentinel/internal/rules"
)

const (
	maxBodyBytes = 8 << 20
	callTimeout  = 30 * time.Second
	// Few commands run at once, so that callers cannot slow the host.
	maxRunning = 2
	maxWaiting = 16
)

// A command writes its answer, or else returns why the request is refused.
type command func(w http.ResponseWriter, r *http.Request) error

// A commandHandler serves all commands of the command port.
type commandHandler struct {
	machine  transport.Machine
	token    string
	log      metriclog.Log
	commands map[string]command

	admitted, running chan struct{}
	ruleMu            sync.Mutex // no read sees half of a write
}

func newCommandHandler(machine transport.Machine, token string) *commandHandler {
	c := &commandHandler{
		machine: machine, token: token, admitted: make(chan struct{}, maxRunning+maxWaiting), running: make(chan struct{}, maxRunning),
		log: metriclog.Log{Dir: cmp.Or(config.LogBaseDir(), config.GetDefaultLogDir()), Name: metric.FormMetricFileName(machine.App, config.LogUsePid())},
	}
	c.commands = map[string]command{
		metricPath: c.metric, "/jsonTree": c.tree, "/clusterNode": c.resources,
		"/getRules": byType(c.getRules), "/getParamFlowRules": c.getRules(rules.Parameter),
		"/setRules": byType(c.setRules), "/setParamFlowRules": c.setRules(rules.Parameter),
		"/version": func(w http.ResponseWriter, _ *http.Request) error { return writeText(w, machine.Version) },
	}
	return c
}

// mount registers the commands on mux. It skips a path that the service already uses, but fails if that is the path
// for metrics.
func (c *commandHandler) mount(mux Mux, log *zap.Logger) error {
	handle := func(path string) (err error) {
		defer func() {
			if clash := recover(); clash != nil {
				err = fmt.Errorf("mount %s: %v", path, clash)
			}
		}()
		mux.Handle(path, c)
		return nil
	}
	if err := handle(metricPath); err != nil {
		return err
	}
	for path := range c.commands {
		if path == metricPath {
			continue
		}
		if err := handle(path); err != nil {
			log.Warn("a command is left out", zap.Error(err))
		}
	}
	return nil
}

func (c *commandHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if c.token != "" && !commandtoken.Accepts(c.token, c.machine.Address(), r.Header.Get("Authorization")) {
		w.Header().Set("WWW-Authenticate", "Bearer")
		http.Error(w, commandtoken.Refusal, http.StatusUnauthorized)
		return
	}
	run, known := c.commands[r.URL.Path]
	if !known {
		http.Error(w, fmt.Sprintf("Unknown command `%.100s`", strings.TrimPrefix(r.URL.Path, "/")), http.StatusBadRequest)
		return
	}
	select {
	case c.admitted <- struct{}{}:
		defer func() { <-c.admitted }()
	default:
		http.Error(w, "Command server error: too many calls at once", http.StatusServiceUnavailable)
		return
	}
	// A service's own server may have no time-outs, and a stalled caller would block other callers.
	deadline, control := time.Now().Add(callTimeout), http.NewResponseController(w)
	_, _ = control.SetReadDeadline(deadline), control.SetWriteDeadline(deadline)
	r.Body = http.MaxBytesReader(w, r.Body, maxBodyBytes)
	err := r.ParseForm()
	if err == nil {
		err = c.runLimited(w, r, run)
	}
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		http.Error(w, fmt.Sprintf("the body is over %d MiB", maxBodyBytes>>20), http.StatusRequestEntityTooLarge)
	} else if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
	}
}

func (c *commandHandler) runLimited(w http.ResponseWriter, r *http.Request, run command) error {
	select {
	case c.running <- struct{}{}:
		defer func() { <-c.running }()
	case <-r.Context().Done():
		return r.Context().Err()
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	return run(w, r)
}

// writeText writes a command's reply. It ignores a failed write, which only means that the caller has gone.
func writeText(w io.Writer, text string) error {
	_, _ = io.WriteString(w, text)
	return nil
}

var ruleTypes = map[string]rules.Kind{"flow": rules.Flow, "degrade": rules.Degrade, "system": rules.System, "authority": rules.Authority}

func byType(forKind func(rules.Kind) command) command {
	return func(w http.ResponseWriter, r *http.Request) error {
		kind, known := ruleTypes[strings.ToLower(r.Form.Get("type"))]
		if !known {
			return errors.New("invalid type: give flow, degrade, system or authority")
		}
		return forKind(kind)(w, r)
	}
}

func (c *commandHandler) getRules(kind rules.Kind) command {
	get := func() ([]byte, error) {
		c.ruleMu.Lock()
		defer c.ruleMu.Unlock()
		return kind.Get()
	}
	return func(w http.ResponseWriter, _ *http.Request) error {
		list, err := get()
		if err != nil {
			return err
		}
		return writeText(w, string(list))
	}
}

func (c *commandHandler) setRules(kind rules.Kind) command {
	return func(w http.ResponseWriter, r *http.Request) error {
		c.ruleMu.Lock()
		defer c.ruleMu.Unlock()
		if err := kind.Set([]byte(r.Form.Get("data"))); err != nil {
			return err
		}
		return writeText(w, "success")
	}
}
