package datasource

import (
	"context"
	"errors"
	"maps"
	"net/netip"
	"slices"
)

// A Centre is a config centre, such as Nacos: a Source whose documents people edit too. Muster takes their edits
// as versions, and never undoes them. All methods of a Centre are safe for concurrent use. No error holds a secret.
//
// Read returns the main document, never a beta. It may lag behind a write for a moment. Its Revision is the same
// for the same content. Write fails with ErrStale if the document has another revision.
type Centre interface {
	Source
	// Known reports whether the node has been given a server.
	Known() bool
	// Changed returns the locations whose document may no longer have the given revision, which is empty for a
	// missing one. It does not wait for a change, and does not count as a listener. A call each second, for a
	// thousand locations, costs the server a few requests a second at most.
	Changed(ctx context.Context, revisions map[string]string) ([]string, error)
	// CheckWrite returns ErrDrafts if a write would be refused now, whatever its content.
	CheckWrite(ctx context.Context, location string) error
	// Listeners returns the addresses that follow a document, as the server sees them, each with the revision that it
	// has. It may miss some. A server that cannot tell gives errors.ErrUnsupported.
	Listeners(ctx context.Context, location string) (map[netip.Addr]string, error)
	// ReadBeta returns the zero Beta if the document has none.
	ReadBeta(ctx context.Context, location string) (Beta, error)
	// WriteBeta starts or replaces the beta. A Beta without IPs ends it, and leaves the main document as it is.
	WriteBeta(ctx context.Context, location string, beta Beta) error
	// Find returns, by location, a bounded number of documents that may hold an app's rules.
	Find(ctx context.Context, app string) (map[string]Document, error)
}

// Centres returns the config centres for which the node has a server.
func (s Sources) Centres() (centres []Centre) {
	for _, scheme := range slices.Sorted(maps.Keys(s)) {
		if centre, is := s[scheme].(Centre); is && centre.Known() {
			centres = append(centres, centre)
		}
	}
	return centres
}

// A Beta is content that only the listeners at some addresses get, in place of the main document.
type Beta struct {
	Content []byte
	// IPs are sorted.
	IPs []netip.Addr
}

var (
	// ErrStale reports a write over a revision that is no longer the latest.
	ErrStale = errors.New("someone else has just changed it")
	// ErrDrafts reports that a write would also publish other people's drafts. The error that wraps it names them.
	ErrDrafts = errors.New("a release would also publish other people's drafts")
)
