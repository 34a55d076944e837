// Package datasource defines a place from which services load their own rules, such as a
// ZooKeeper znode. Muster writes such rules there, and does not push them to the machines.
//
// To add a source, implement Source in a subpackage, run internal/test/sourcetest on it,
// and add it to the node's Sources.
package datasource

import (
	"context"
	"fmt"
	"strings"
)

// A Source stores one document at each location. A document holds one kind of one app's rules.
// Info and Check wait for no server, and are safe for concurrent use. The other methods are called one at a time.
type Source interface {
	Info() Info
	// Check returns an error, worded for the user, if rules may not be written to the location, or if the node
	// is not set up to reach it.
	Check(location string) error
	// Read returns the zero Document, and no error, if the location has none.
	Read(ctx context.Context, location string) (Document, error)
	// Write creates or replaces a document. It fails and changes nothing if the document
	// is no longer at the revision that Read returned.
	Write(ctx context.Context, location string, content []byte, revision string) error
	// Disconnect closes all connections. A later Read or Write connects again.
	Disconnect()
}

// Info describes a source.
type Info struct {
	// Noun is what messages call one document, such as "znode".
	Noun string
	// Server is what messages call the server, such as "Nacos".
	Server string
	// MaxBytes is the size of the largest document.
	MaxBytes int
}

// A Document is the content at one location.
type Document struct {
	Content []byte
	// Revision changes with each write. It is empty if the document does not exist.
	Revision string
}

// Sources has each source under the scheme that starts its locations, as in "scheme://name".
// The source under "" gets all other locations.
type Sources map[string]Source

// For returns the source of a location.
func (s Sources) For(location string) (Source, error) {
	if scheme, _, found := strings.Cut(location, "://"); found && s[scheme] != nil {
		return s[scheme], nil
	}
	if s[""] == nil {
		return nil, fmt.Errorf("no data source takes %.200q", location)
	}
	return s[""], nil
}
