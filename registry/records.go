package registry

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Read returns the stored record of each key that has one. It reads the store.
func (d *Dictionary) Read(ctx context.Context, keys ...Key) ([]Record, error) {
	entries, err := d.entries(ctx, keys)
	var records []Record
	for _, entry := range entries {
		if entry.ID != None {
			records = append(records, entry.Record)
		}
	}
	return records, err
}

// ReadIDs is Read by id.
func (d *Dictionary) ReadIDs(ctx context.Context, kind Kind, ids ...ID) ([]Record, error) {
	claims, err := d.claims(ctx, kind, ids)
	if err != nil {
		return nil, err
	}
	return d.confirm(ctx, claims)
}

// List reads the plain records of a kind in a service, newest first. Services
// and addresses are in service None.
func (d *Dictionary) List(ctx context.Context, kind Kind, service ID) ([]Record, error) {
	return d.list(ctx, Key{Kind: kind, Service: service})
}

// Update combines each record's details with the stored ones, and creates a
// record that is missing. It returns once that is stored.
func (d *Dictionary) Update(ctx context.Context, records ...Record) error {
	tickets, now := make([]ticket, len(records)), time.Now()
	for i, record := range records {
		var err error
		if tickets[i], err = d.enqueue(d.queues[record.Kind], record, now); err != nil {
			return err
		}
	}
	for i, ticket := range tickets {
		id, err := ticket.wait(ctx)
		if id == OverCap {
			err = errors.New("there are too many names of its kind")
		}
		if err != nil {
			return fmt.Errorf("update %s %.64q: %w", records[i].Kind, records[i].Name, err)
		}
	}
	return nil
}

// Beat notes a heartbeat, and never waits. A name's heartbeats of ten seconds
// become one write, in a queue apart from new names. One that fails is dropped.
func (d *Dictionary) Beat(key Key, at time.Time) error {
	_, err := d.enqueue(d.heartbeats[key.Kind], Record{Key: key, Details: Details{Heartbeat: at}}, time.Now())
	return err
}

func (d *Dictionary) enqueue(to *queue, record Record, now time.Time) (ticket, error) {
	if err := record.Validate(); err != nil {
		return ticket{}, err
	}
	return to.add(d, record.Key, record.clamped(now))
}
