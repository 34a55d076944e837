package api

// A Live message has an app's newest seconds, as they were just read from its machines. Nothing of it is stored.
// Each message repeats the seconds before, and replaces what earlier messages said of them.
type Live struct {
	Unavailable string       `json:"unavailable,omitempty" doc:"Why the newest seconds are not being read. Stored ones are not affected"`
	Times       []int64      `json:"times" nullable:"false" doc:"Unix seconds, ascending. One that a machine has yet to deliver is left out"`
	Points      []Tally      `json:"points" nullable:"false" doc:"Each second's coverage: provisional, or incomplete if a machine delivers nothing"`
	Series      []LiveSeries `json:"series" nullable:"false"`
}

// A LiveSeries is one resource's newest seconds.
type LiveSeries struct {
	Resource string               `json:"resource" doc:"Empty for the sum of all"`
	Values   map[string][]float64 `json:"values" doc:"pass, block, success, exception, rt and machine_peak_pass, at each of the times"`
}

// The limits on the resources of one stream.
const (
	MaxLiveResources = 100
	MaxLiveNameBytes = 16 << 10
)
