package rule

import (
	"encoding/json"
	"slices"
)

// Interim returns a list that a token server must get before the wanted one, or nil. Outgoing are the rules that it
// holds and is to lose. A server keeps the window of a flowId's first rule. It forgets that only on getting a
// list that lacks the id and is not empty, so the interim list has a rule that no client asks about.
func Interim(kind Kind, wanted, outgoing []Rule) []Rule {
	type window struct{ SampleCount, WindowIntervalMs int }
	windowOf := func(r Rule) (w window) {
		_ = json.Unmarshal(r["clusterConfig"], &w) // Read has checked the types
		return w
	}
	before := map[int64]window{}
	for _, r := range outgoing {
		before[FlowID(kind, r)] = windowOf(r)
	}
	kept := slices.DeleteFunc(slices.Clone(wanted), func(r Rule) bool {
		old, had := before[FlowID(kind, r)]
		return had && old != windowOf(r)
	})
	if len(kept) > 0 && len(kept) == len(wanted) {
		return nil
	}
	var unused Rule
	_ = json.Unmarshal([]byte(`{"resource":"muster-interim","count":1,"paramIdx":0,"clusterMode":true,"clusterConfig":{"flowId":9223372036854775807}}`), &unused)
	return append(kept, unused)
}
