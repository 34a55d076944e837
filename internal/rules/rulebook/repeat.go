package rulebook

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"

	"github.com/muster-metrics/muster/internal/rules/rule"
)

// fingerprint returns a digest of values that can be written as JSON.
func fingerprint(values ...any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(values) // they are our own types, and JSON that was parsed before
	return hex.EncodeToString(hash.Sum(nil)[:12])
}

// digest is the same for a request and its repeats. It leaves out the reason, which the author may reword.
func (r Request) digest(action Action) string {
	if r.IfVersion == AnyVersion {
		return ""
	}
	return fingerprint(action, r.Author, r.Intent)
}

// repeated returns the outcome that a request had, if it was saved before. A request can only ever make the
// version after its IfVersion, so that is the one place to look, however many versions have followed.
func (b Book) repeated(ctx context.Context, r Request, action Action, latest int64) (_ Outcome, found bool) {
	if r.IfVersion == AnyVersion || r.IfVersion >= latest {
		return Outcome{}, false
	}
	made, err := b.Version(ctx, r.App, r.Kind, r.IfVersion+1)
	if err != nil || made.Request != r.digest(action) {
		return Outcome{}, false // the request is then refused as stale, which saves nothing either
	}
	outcome := Outcome{Version: made, Diff: []rule.Change{}, Groups: []Group{}}
	if before, err := b.Version(ctx, r.App, r.Kind, r.IfVersion); err == nil {
		outcome = outcomeOf(r.Kind, before, made)
	}
	outcome.Repeated, outcome.Uncopied = true, b.Uncopied(r.App)
	if latest > made.Number {
		outcome.Latest = latest
	}
	return outcome, true
}
