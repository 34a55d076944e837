package latest

import "testing"

func TestAReceiverGetsOnlyTheLatestStateAndOnlyOnce(t *testing.T) {
	v := New[int]()
	for _, states := range [][]int{{1, 2, 3}, {4}} {
		for _, state := range states {
			v.Set(state)
		}
		if got, want := <-v, states[len(states)-1]; got != want || len(v) != 0 {
			t.Errorf("after %v: got %d, and %d more are waiting", states, got, len(v))
		}
	}
}
