package datasource

import (
	"testing"
)

type named struct {
	Source
	name string
}

func TestTheSchemeOfALocationChoosesItsSource(t *testing.T) {
	sources := Sources{"": named{name: "default"}, "other": named{name: "other"}}
	for location, want := range map[string]string{"/a/b": "default", "other://a": "other", "other": "default", "unknown://a": "default"} {
		if got, err := sources.For(location); err != nil || got != (named{name: want}) {
			t.Errorf("%s: got %v (%v), want %s", location, got, err, want)
		}
	}
	if got, err := (Sources{}).For("/a/b"); err == nil {
		t.Errorf("got %v from no sources", got)
	}
}
