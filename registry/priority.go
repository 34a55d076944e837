package registry

import (
	"context"
	"time"
)

// A Priority lets an endpoint get an id in a service that has reached its cap. Each priority has room for
// Config.MaxEndpoints more names than the one before, so that a flood of names with a lower priority cannot use
// it all.
type Priority uint8

// The priorities.
const (
	FirstCome Priority = iota
	Recurring
	Busy
	Ruled
)

// RefusalLifetime is how long a node goes on answering OverCap for a name, which another may have registered since.
const RefusalLifetime = 20 * time.Second

// refusalBytes bounds the refusals that a node remembers.
const refusalBytes = 16 << 20

// A refusal says that there was no room for a name.
type refusal struct {
	priority Priority
	at       time.Time
}

// refused reports whether the key was lately refused at the priority or a higher one.
func (d *Dictionary) refused(key Key, priority Priority) bool {
	r, found := d.refusals.GetIfPresent(key)
	return found && r.priority >= priority && time.Since(r.at) < RefusalLifetime
}

// remember caches the answer to a registration.
func (d *Dictionary) remember(key Key, id ID, priority Priority) {
	if id == OverCap {
		d.refusals.Set(key, refusal{priority, time.Now()})
	} else {
		d.ids.Set(key, id)
	}
}

// Promote asks again, each with its priority, for endpoints that were OverCap. It
// returns the ids of those that have one now.
func (d *Dictionary) Promote(ctx context.Context, priorities map[Key]Priority) (map[Key]ID, error) {
	if d.mayPromote != nil && !d.mayPromote() {
		return nil, nil
	}
	tickets := map[Key]ticket{}
	for key, priority := range priorities {
		target := d.promotions[priority]
		if target == nil || key.Kind != Endpoint || d.refused(key, priority) {
			continue
		}
		var err error
		if tickets[key], err = d.enqueue(target, Record{Key: key}, time.Now()); err != nil {
			return nil, err
		}
	}
	ids := map[Key]ID{}
	for key, ticket := range tickets {
		id, err := ticket.wait(ctx)
		if err != nil {
			return nil, err
		}
		if id != OverCap {
			ids[key] = id
		}
	}
	return ids, nil
}
