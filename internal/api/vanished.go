package api

import "time"

// Vanished is a note on the machines that have lately left an app without a replacement. It is no failure.
type Vanished struct {
	Count    int               `json:"count"`
	Machines []VanishedMachine `json:"machines" nullable:"false" doc:"The 10 that left last"`
	Until    time.Time         `json:"until" doc:"When the note ends, unless they are replaced sooner"`
	Message  string            `json:"message" doc:"The likely causes, and what to do"`
}

// A VanishedMachine may still run, but no longer announces itself.
type VanishedMachine struct {
	Machine  string    `json:"machine"`
	Hostname string    `json:"hostname"`
	Left     time.Time `json:"left" doc:"When it was removed"`
}
