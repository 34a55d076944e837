package metric

// A Resource is a resource name's id in the dictionary, or one of two rows
// whose numbers the dictionary never issues.
type Resource uint32

const (
	// InboundTotal is Sentinel's own sum of a machine's inbound calls. Adding
	// it to the other resources counts those calls twice.
	InboundTotal Resource = 0
	// Overflow sums the resources whose names came after their app's cap.
	Overflow Resource = 1
)

// OverflowName is what the Overflow row is called.
const OverflowName = "__overflow__"

// Values are the measures of one log line, or the sum of several.
type Values struct {
	Pass      int64
	Block     int64
	Success   int64 // calls that finished, failed ones included
	Exception int64
	// TotalRT is response time in milliseconds times Success, so that means
	// stay exact when values are added.
	TotalRT      int64
	OccupiedPass int64
	Concurrency  int64
	Lines        int64 // how many log lines were added up
}

// Add adds other to v.
func (v *Values) Add(other Values) {
	v.Pass += other.Pass
	v.Block += other.Block
	v.Success += other.Success
	v.Exception += other.Exception
	v.TotalRT += other.TotalRT
	v.OccupiedPass += other.OccupiedPass
	v.Concurrency += other.Concurrency
	v.Lines += other.Lines
}

// RT returns the mean response time in milliseconds, weighted by Success, or
// 0 if no call finished.
func (v Values) RT() float64 { return rtOf(v.TotalRT, v.Success) }

func rtOf(total, success int64) float64 {
	if success == 0 {
		return 0
	}
	return float64(total) / float64(success)
}

// A Row holds one resource's samples in one window.
type Row struct {
	Resource Resource
	// Class is Sentinel's classification: 0 common, 1 web, 2 RPC, 3 gateway, 4 SQL.
	Class uint8
	// Seconds has a sample wherever Lines is not 0.
	Seconds [WindowSeconds]Values
}
