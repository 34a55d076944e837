// Package sourcetest checks a rule data source against the contract of datasource.Source.
package sourcetest

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

// Run runs the suite. Each test calls newSource once, and gets a source and two valid
// locations that hold no document. The suite disconnects the source.
func Run(t *testing.T, newSource func(*testing.T) (source datasource.Source, first, second string)) {
	for _, test := range []struct {
		name string
		run  func(fixture)
	}{
		{"ChecksLocations", checksLocations},
		{"ReadsWhatWasWritten", readsWhatWasWritten},
		{"RefusesAStaleWrite", refusesAStaleWrite},
		{"TakesTheLargestDocument", takesTheLargestDocument},
		{"ConnectsAgain", connectsAgain},
		{"ObeysACancelledContext", obeysACancelledContext},
	} {
		t.Run(test.name, func(t *testing.T) {
			f := fixture{t: t, ctx: clustertest.Context(t)}
			f.source, f.first, f.second = newSource(t)
			defer f.source.Disconnect()
			test.run(f)
		})
	}
}

type fixture struct {
	t             *testing.T
	ctx           context.Context
	source        datasource.Source
	first, second string
}

// want checks a document, and returns its revision. Empty content means that it must not exist.
func (f fixture) want(location, content string) string {
	f.t.Helper()
	got, err := f.source.Read(f.ctx, location)
	if err != nil || string(got.Content) != content || (got.Revision == "") != (content == "") {
		f.t.Fatalf("%s holds %.80q at revision %q (%v), want %.80q", location, got.Content, got.Revision, err, content)
	}
	return got.Revision
}

// write returns the new revision.
func (f fixture) write(location, content, revision string) string {
	f.t.Helper()
	if err := f.source.Write(f.ctx, location, []byte(content), revision); err != nil {
		f.t.Fatal(err)
	}
	return f.want(location, content)
}

func checksLocations(f fixture) {
	for location, valid := range map[string]bool{f.first: true, f.second: true, "": false, f.first + "\x00": false} {
		if err := f.source.Check(location); (err == nil) != valid {
			f.t.Errorf("Check(%q) gives %v", location, err)
		}
	}
	if f.source.Info().Noun == "" {
		f.t.Error("messages have no word for a document")
	}
}

func readsWhatWasWritten(f fixture) {
	created := f.write(f.first, `[{"resource":"a+b %20 \u67e5"}]`, f.want(f.first, ""))
	f.want(f.second, "")
	if f.write(f.first, "[]", created) == created {
		f.t.Errorf("the revision is still %q after a write", created)
	}
}

func refusesAStaleWrite(f fixture) {
	old := f.write(f.first, "[1]", "")
	f.write(f.first, "[2]", old)
	for _, revision := range []string{"", old} {
		if f.source.Write(f.ctx, f.first, []byte("[3]"), revision) == nil {
			f.t.Errorf("a write over the old revision %q succeeded", revision)
		}
		f.want(f.first, "[2]")
	}
}

func takesTheLargestDocument(f fixture) {
	f.write(f.first, "["+strings.Repeat(" ", f.source.Info().MaxBytes-2)+"]", "")
}

func connectsAgain(f fixture) {
	revision := f.write(f.first, "[1]", "")
	f.source.Disconnect()
	f.want(f.first, "[1]")
	f.source.Disconnect()
	f.write(f.first, "[2]", revision)
}

func obeysACancelledContext(f fixture) {
	f.want(f.first, "")
	ctx, cancel := context.WithCancel(f.ctx)
	cancel()
	_, readErr := f.source.Read(ctx, f.first)
	writeErr := f.source.Write(ctx, f.first, []byte("[]"), "")
	if !errors.Is(readErr, context.Canceled) || !errors.Is(writeErr, context.Canceled) {
		f.t.Errorf("Read gives %v, and Write gives %v", readErr, writeErr)
	}
}
