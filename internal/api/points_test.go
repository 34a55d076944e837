package api

import (
	"encoding/json"
	"testing"
)

func TestPointsAreWrittenLikeOtherNumbers(t *testing.T) {
	for _, points := range []Points{{}, {nil}, {new(0.0), nil, new(7.0), new(0.25), new(-3.0), new(float64(1 << 32)), new(1e15 + 0.5)}} {
		got, err := json.Marshal(points)
		if want, _ := json.Marshal([]*float64(points)); err != nil || string(got) != string(want) {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
}
