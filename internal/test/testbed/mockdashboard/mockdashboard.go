// Package mockdashboard imitates the login, the heartbeat route and the machine
// list of Sentinel's own dashboard, whose jar is in no package registry.
package mockdashboard

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync"
	"testing"
	"time"
)

const (
	cookieName = "sentinel_dashboard_cookie"
	// User is the name of the one account.
	User = "sentinel"
	// healthyFor is how long a machine is healthy after a heartbeat.
	healthyFor = time.Minute
)

// Config is how a dashboard was set up.
type Config struct {
	// Password is empty for a dashboard whose login is off.
	Password    string
	ContextPath string
	ClockAhead  time.Duration
}

// A Machine is an entry as the dashboard lists it.
type Machine struct {
	App              string `json:"app"`
	AppType          int    `json:"appType"`
	Hostname         string `json:"hostname"`
	IP               string `json:"ip"`
	Port             int    `json:"port"`
	Version          string `json:"version"`
	HeartbeatVersion int64  `json:"heartbeatVersion"`
	LastHeartbeat    int64  `json:"lastHeartbeat"`
	Healthy          bool   `json:"healthy"` // set when listed
	Dead             bool   `json:"dead"`
}

// A Dashboard listens on loopback until its test ends.
type Dashboard struct {
	// URL includes the context path.
	URL    string
	config Config

	mu       sync.Mutex
	machines map[[3]string]Machine
	session  string
	logins   int
	down     bool
}

// Start returns a dashboard with no machines.
func Start(t testing.TB, config Config) *Dashboard {
	d := &Dashboard{config: config, machines: map[[3]string]Machine{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST "+config.ContextPath+"/auth/login", d.login)
	routes.HandleFunc(config.ContextPath+"/registry/machine", d.heartbeat)
	routes.HandleFunc("GET "+config.ContextPath+"/app/briefinfos.json", d.list)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.mu.Lock()
		defer d.mu.Unlock()
		w.Header().Set("Date", d.Now().UTC().Format(http.TimeFormat))
		if d.down {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		routes.ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	d.URL = server.URL + config.ContextPath
	return d
}

// Now reads the dashboard's clock.
func (d *Dashboard) Now() time.Time { return time.Now().Add(d.config.ClockAhead) }

// Put adds or replaces machines. One with no LastHeartbeat has just sent one.
func (d *Dashboard) Put(machines ...Machine) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, m := range machines {
		d.put(m)
	}
}

func (d *Dashboard) put(m Machine) {
	if m.LastHeartbeat == 0 {
		m.LastHeartbeat = d.Now().UnixMilli()
	}
	d.machines[[3]string{m.App, m.IP, strconv.Itoa(m.Port)}] = m
}

// SetDown stops the dashboard behind its proxy, or starts it again. It forgets
// its machines and its sessions.
func (d *Dashboard) SetDown(down bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.down, d.session = down, ""
	clear(d.machines)
}

// Logins counts the attempts to log in.
func (d *Dashboard) Logins() int {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.logins
}

func (d *Dashboard) login(w http.ResponseWriter, r *http.Request) {
	d.logins++
	if r.FormValue("username") != User || r.FormValue("password") != d.config.Password {
		_, _ = w.Write([]byte(`{"success":false,"code":-1,"msg":"Invalid username or password","data":null}`))
		return
	}
	d.session = rand.Text()
	http.SetCookie(w, &http.Cookie{Name: cookieName, Value: d.session, Path: d.config.ContextPath + "/", HttpOnly: true})
	succeed(w, map[string]string{"loginName": User})
}

func (d *Dashboard) heartbeat(w http.ResponseWriter, r *http.Request) {
	number := func(name string) int {
		n, _ := strconv.Atoi(r.FormValue(name))
		return n
	}
	d.put(Machine{
		App: r.FormValue("app"), AppType: number("app_type"), Hostname: r.FormValue("hostname"), IP: r.FormValue("ip"),
		Port: number("port"), Version: r.FormValue("v"), HeartbeatVersion: int64(number("version")),
	})
	succeed[*struct{}](w, nil)
}

func (d *Dashboard) list(w http.ResponseWriter, r *http.Request) {
	if cookie, err := r.Cookie(cookieName); d.config.Password != "" && (err != nil || cookie.Value != d.session) {
		w.WriteHeader(http.StatusUnauthorized)
		return
	}
	byApp := map[string][]Machine{}
	for _, m := range d.machines {
		m.Healthy = d.Now().Sub(time.UnixMilli(m.LastHeartbeat)) < healthyFor
		byApp[m.App] = append(byApp[m.App], m)
	}
	type app struct {
		App      string    `json:"app"`
		Shown    bool      `json:"shown"`
		Machines []Machine `json:"machines"`
	}
	apps := []app{}
	for name, machines := range byApp {
		apps = append(apps, app{name, true, machines})
	}
	succeed(w, apps)
}

func succeed[T any](w http.ResponseWriter, data T) {
	_ = json.NewEncoder(w).Encode(struct {
		Success bool   `json:"success"`
		Code    int    `json:"code"`
		Message string `json:"msg"`
		Data    T      `json:"data"`
	}{true, 0, "success", data})
}
