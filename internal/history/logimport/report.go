package logimport

import "time"

const (
	// MaxBytes bounds one request's piece of a log file.
	MaxBytes = 8 << 20
	// MaxSpan bounds the time that one piece covers.
	MaxSpan = 48 * time.Hour
	// MaxLocated is how many bad lines an answer lists.
	MaxLocated = 20
)

// A Report says what became of a piece.
type Report struct {
	App      string    `json:"app"`
	Machine  string    `json:"machine" doc:"The ip:port that the lines are stored under"`
	Hostname string    `json:"hostname"`
	First    time.Time `json:"first,omitzero" doc:"The first second in the piece, on the machine's clock"`
	Last     time.Time `json:"last,omitzero"`
	Counts
	Twin     string    `json:"twin,omitempty" doc:"The machine that has the lines counted as elsewhere"`
	BadLines []BadLine `json:"badLines" doc:"The first 20"`
}

// Counts say what became of the lines. Each line that is not blank is in exactly one count.
type Counts struct {
	Added     int64 `json:"added"`
	Known     int64 `json:"known" doc:"Already stored, by an import or by collection"`
	Elsewhere int64 `json:"elsewhere" doc:"Already stored for another port of the same host"`
	Bad       int64 `json:"bad" doc:"Unreadable"`
	TooOld    int64 `json:"tooOld" doc:"Left out by partial: older than blocks are kept"`
	TooNew    int64 `json:"tooNew" doc:"Left out by partial: in the future"`
	Differing int64 `json:"differing" doc:"Left out by partial: other numbers are stored for the second and resource"`
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Added += other.Added
	c.Known += other.Known
	c.Elsewhere += other.Elsewhere
	c.Bad += other.Bad
	c.TooOld += other.TooOld
	c.TooNew += other.TooNew
	c.Differing += other.Differing
}

// A BadLine locates a line that could not be read.
type BadLine struct {
	Line   int    `json:"line"`
	Reason string `json:"reason"`
}
