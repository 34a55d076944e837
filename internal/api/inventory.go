package api

import "github.com/muster-metrics/muster/registry"

// A InventoryPage is part of a listing, newest first.
type InventoryPage struct {
	// Epoch changes if the inventory is deleted, and ids start over.
	Epoch   uint32            `json:"epoch"`
	Records []InventoryRecord `json:"records"`
	// Next is the "before" of the next page, and missing on the last.
	Next registry.ID `json:"next,omitempty"`
}

// A InventoryRecord is one of the registry's, with names for people.
type InventoryRecord struct {
	registry.Record
	ServiceName string `json:"serviceName,omitempty"`
	// DisplayName is that of an agent's instance, whose name is a UUID.
	DisplayName string `json:"displayName,omitempty"`
}
