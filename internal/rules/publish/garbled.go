package publish

import (
	"errors"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// garbledDigest stands for the digest of any list that arrives garbled.
const garbledDigest = "garbled"

// spareGarbled takes the result of a read, and reports whether the machine gets no push
// because it garbles names. Such a machine gets a version once, and again after a restart.
func (t *tender) spareGarbled(kind rule.Kind, r *record, held *verdict, wasDown bool, err error) (found finding, spared bool) {
	if !errors.Is(err, sentinel.ErrGarbled) {
		r.garbled = 0
		return found, false
	}
	held.digest, found = garbledDigest, failure(err)
	found.retryUpTo = 0 // reads go on at the usual pace, so that a restart is noticed
	switch {
	case r.garbled == r.Version && !wasDown:
		return found, true
	// A "?" in the wanted rules may have been adopted in place of the name that the machine holds.
	case strings.Contains(r.list.encoded, "?") && t.wanted.versions[kind].Action != rulebook.Republish:
		found.detail += `. They are left alone, since a "?" in the wanted rules may stand for such a name: republish to overwrite them`
		return found, true
	}
	return found, false
}

// noteReadBack takes the error of the read that follows a push.
func (r *record) noteReadBack(err error) {
	if errors.Is(err, sentinel.ErrGarbled) {
		r.garbled = r.Version
	}
}
