package registry

import (
	"context"
	"time"
)

// recountAfter is how long a count is trusted. Another node may have been in
// charge meanwhile.
const recountAfter = time.Minute

// A quota caps the names in each group: those of one kind, service and variant.
type quota struct {
	limit   int
	counts  map[Key]int // by a key without its name
	counted time.Time
}

func (q *quota) forget() { q.counted = time.Time{} }

// admit splits new names into those that fit under the cap and those that do not. It counts nothing while all
// ids issued so far would fit in a single group.
func (q *quota) admit(ctx context.Context, t table, wanted []storedRecord, priority Priority, issued int) (admitted, refused []storedRecord, err error) {
	if issued+len(wanted) <= q.limit {
		q.forget()
		return wanted, nil, nil
	}
	if time.Since(q.counted) > recountAfter {
		q.counts, q.counted = map[Key]int{}, time.Now()
	}
	for _, entry := range wanted {
		group := entry.Key
		group.Name = ""
		count, known := q.counts[group]
		if !known {
			records, err := t.list(ctx, group)
			if err != nil {
				return nil, nil, err
			}
			count = len(records)
		}
		if count/(1+int(min(priority, Ruled))) < q.limit {
			admitted, count = append(admitted, entry), count+1
		} else {
			refused = append(refused, entry)
		}
		q.counts[group] = count
	}
	return admitted, refused, nil
}
