package store

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

const listeningCollection Collection = "listening"

// A Listening is a span of time in which every machine that announced itself got a Stay. Outside these spans,
// and within LeadIn of a break between them, a machine may have logged without Muster knowing.
type Listening struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
}

// SaveListening stores a span, in place of a shorter one with the same start.
func SaveListening(ctx context.Context, documents Documents, span Listening) error {
	batch, err := documents.Get(ctx, listeningCollection, []string{strconv.FormatInt(span.From.Unix(), 10)})
	if err == nil && batch[0].Number < span.To.Unix() {
		batch[0].Group, batch[0].Number = string(listeningCollection), span.To.Unix()
		if batch[0].Body, err = json.Marshal(span); err == nil {
			_, err = documents.Swap(ctx, listeningCollection, batch) // a conflict is another leader with the same span
		}
	}
	if err != nil {
		return fmt.Errorf("record that a node listens: %w", err)
	}
	return nil
}

// Listenings returns the spans that end at or after the time, latest first.
func Listenings(ctx context.Context, documents Documents, since time.Time) ([]Listening, error) {
	spans, err := listBodies[Listening](ctx, documents, listeningCollection, DocumentFilter{MinNumber: since.Unix()})
	if err != nil {
		return nil, fmt.Errorf("list when nodes listened: %w", err)
	}
	return spans, nil
}
