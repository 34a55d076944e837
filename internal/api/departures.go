package api

import "time"

// Departures are the machines that have lately left, and have not come back.
type Departures struct {
	Since    time.Time   `json:"since"`
	Total    int         `json:"total"`
	Machines []Departure `json:"machines" nullable:"false" doc:"Up to 100: the vanished ones first, and then the latest first"`
}

// A Departure is a machine that no longer announces itself.
type Departure struct {
	App      string    `json:"app"`
	Machine  string    `json:"machine"`
	Hostname string    `json:"hostname"`
	Left     time.Time `json:"left" doc:"When it was removed"`
	Cause    string    `json:"cause" enum:"silent,replaced,withdrawn"`
	Vanished bool      `json:"vanished" doc:"It left by itself, and no other machine took its place"`
}
