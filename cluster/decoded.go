package cluster

import "bytes"

// Decoded caches the decoded entries of a watched directory, so that only the entries that change are decoded again.
// The zero value is ready to use.
type Decoded[T any] struct {
	known map[string]*DecodedEntry[T]
}

// A DecodedEntry is an entry and the result of decoding it.
type DecodedEntry[T any] struct {
	Entry
	Value T
	Err   error
}

// Update returns the entries in their order, and decodes those that are new or
// changed. Callers must not modify the results.
func (d *Decoded[T]) Update(entries []Entry, decode func(Entry) (T, error)) []*DecodedEntry[T] {
	known := make(map[string]*DecodedEntry[T], len(entries))
	decoded := make([]*DecodedEntry[T], len(entries))
	for i, entry := range entries {
		current := d.known[entry.Name]
		if current == nil || !sameEntry(current.Entry, entry) {
			current = &DecodedEntry[T]{Entry: entry}
			current.Value, current.Err = decode(entry)
		}
		known[entry.Name], decoded[i] = current, current
	}
	d.known = known
	return decoded
}

func sameEntry(a, b Entry) bool {
	return a.Version == b.Version && a.Created.Equal(b.Created) &&
		a.Ephemeral == b.Ephemeral && a.Mine == b.Mine && bytes.Equal(a.Data, b.Data)
}
