package metric

import "slices"

// A Measure is a number that resources can be sorted and searched by.
type Measure struct {
	Name, Meaning string
	// Of computes the measure from the summary of a range, and the range's length in seconds.
	Of func(s *Summary, seconds int64) float64
}

func ratio(part, whole int64) float64 {
	if whole == 0 {
		return 0
	}
	return float64(part) / float64(whole)
}

func count(name, meaning string, of func(*Summary) int64) Measure {
	return Measure{name, meaning, func(s *Summary, _ int64) float64 { return float64(of(s)) }}
}

// Measures returns all measures.
func Measures() []Measure {
	return []Measure{
		count("pass", "Calls that were let through", func(s *Summary) int64 { return s.Pass }),
		count("block", "Calls that were rejected", func(s *Summary) int64 { return s.Block }),
		count("success", "Calls that finished, failed ones included", func(s *Summary) int64 { return s.Success }),
		count("exception", "Calls that failed", func(s *Summary) int64 { return s.Exception }),
		{"rt", "Mean response time in milliseconds", func(s *Summary, _ int64) float64 { return s.RT() }},
		{"qps", "Calls let through in a second, on average", func(s *Summary, seconds int64) float64 { return ratio(s.Pass, seconds) }},
		{"block_ratio", "Share of calls that were rejected, 0 to 1", func(s *Summary, _ int64) float64 { return ratio(s.Block, s.Pass+s.Block) }},
		{"exception_ratio", "Share of finished calls that failed, 0 to 1", func(s *Summary, _ int64) float64 { return ratio(s.Exception, s.Success) }},
		count("peak_pass", "Most calls let through in one second", func(s *Summary) int64 { return s.Peak.Pass }),
		count("peak_block", "Most calls rejected in one second", func(s *Summary) int64 { return s.Peak.Block }),
		count("peak_exception", "Most calls that failed in one second", func(s *Summary) int64 { return s.Peak.Exception }),
		count("peak_concurrency", "Most calls under way at one time", func(s *Summary) int64 { return s.Peak.Concurrency }),
		{"peak_rt", "Highest mean response time of one second", func(s *Summary, _ int64) float64 { return ratio(s.Peak.RTMicros, 1000) }},
		count("machine_peak_pass", "Most calls that one machine let through in one second", func(s *Summary) int64 { return s.MachinePeak.Pass }),
		count("machine_peak_block", "Most calls that one machine rejected in one second", func(s *Summary) int64 { return s.MachinePeak.Block }),
	}
}

// MeasureNamed looks a measure up.
func MeasureNamed(name string) (Measure, bool) {
	all := Measures()
	if at := slices.IndexFunc(all, func(m Measure) bool { return m.Name == name }); at >= 0 {
		return all[at], true
	}
	return Measure{}, false
}
