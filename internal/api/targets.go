package api

import (
	"net/netip"
	"time"

	"github.com/muster-metrics/muster/fetcher"
)

// A TargetList is ordered by app and address, unless another order was asked for.
type TargetList struct {
	Targets []Target      `json:"targets"`
	Ignored []IgnoredItem `json:"ignored,omitempty"`
	// DashboardError says why the stock dashboard that is followed cannot be read.
	DashboardError string `json:"dashboardError,omitempty"`

	Total          *int          `json:"total,omitempty" doc:"Rows on all pages. Only with limit"`
	Next           string        `json:"next,omitempty" doc:"The cursor of the next page; absent on the last"`
	Counts         *TargetCounts `json:"counts,omitempty"`
	IgnoredOmitted int           `json:"ignoredOmitted,omitempty" doc:"Ignored items past the limit"`
}

// TargetCounts count announced machines, whatever a list's filters are.
type TargetCounts struct {
	Machines int `json:"machines"`
	Failing  int `json:"failing"`
	Trouble  int `json:"trouble" doc:"Failing, silent or catching up, or with a warning"`
}

// TargetApps are the apps that have an announced machine, by name.
type TargetApps struct {
	Apps   []TargetApp `json:"apps" nullable:"false"`
	Paused bool        `json:"paused" doc:"The fetch job is paused, so every machine is failing"`
}

// A TargetApp counts one app's announced machines.
type TargetApp struct {
	App string `json:"app"`
	TargetCounts
	AppTypes []int `json:"appTypes" nullable:"false" doc:"Each appType that one of them has"`
}

// An IgnoredItem is an announcement in the coordinator that is not accepted as a machine.
type IgnoredItem struct {
	Item  string `json:"item"`
	Error string `json:"error"`
}

// A Target shows a machine's two kinds of health apart: whether it announces
// itself, and whether it can be pulled.
type Target struct {
	App      string     `json:"app"`
	IP       netip.Addr `json:"ip"`
	Port     uint16     `json:"port"`
	Hostname string     `json:"hostname"`
	Version  string     `json:"version"`
	AppType  int        `json:"appType"`
	Since    time.Time  `json:"since"`

	Announcing      bool       `json:"announcing"`
	LastHeartbeat   time.Time  `json:"lastHeartbeat,omitzero"`
	HeartbeatSource netip.Addr `json:"heartbeatSource,omitzero"`
	// Imported says that it is known only from a stock dashboard's list.
	Imported bool `json:"imported"`
	// Verified says that the announcement is known to come from what is dialled.
	Verified bool `json:"verified"`

	// Dialled and PathPrefix are where it is called.
	Dialled    netip.AddrPort `json:"dialled"`
	PathPrefix string         `json:"pathPrefix,omitempty"`

	Worker      string            `json:"worker"`
	State       string            `json:"state"`
	LagSeconds  float64           `json:"lagSeconds"`
	LagUnknown  bool              `json:"lagUnknown,omitempty" doc:"No worker has a reading of it, and lagSeconds is only the time since it arrived"`
	SkewSeconds float64           `json:"skewSeconds"`
	LastReply   time.Time         `json:"lastReply,omitzero"`
	Error       string            `json:"error"`
	ErrorCode   string            `json:"errorCode"`
	Fix         string            `json:"fix"`
	Warnings    []fetcher.Problem `json:"warnings"`
}

// Address returns the address that the machine announces.
func (t Target) Address() netip.AddrPort { return netip.AddrPortFrom(t.IP, t.Port) }

// CodePaused is every machine's ErrorCode while the fetch job is paused.
const CodePaused = "paused"

// FixIgnored is what to do about an IgnoredItem.
const FixIgnored = "Correct or delete the item under transport/instances in the coordinator, or raise the limit that is named."
