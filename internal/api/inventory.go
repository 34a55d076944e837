package api

import "github.com/muster-metrics/muster/registry"

// An InventoryPage is one page of the registry's records, newest first.
type InventoryPage struct {
	// Epoch changes if the inventory is deleted, and ids start over.
	Epoch   uint32            `json:"epoch"`
	Records []InventoryRecord `json:"records"`
	// Next is the "before" of the next page, and missing on the last.
	Next registry.ID `json:"next,omitempty"`
}

// An InventoryRecord is a record of the registry, with names to display.
type InventoryRecord struct {
	registry.Record
	ServiceName string `json:"serviceName,omitempty"`
	// DisplayName is set for an agent's instance, whose own name is a UUID.
	DisplayName string `json:"displayName,omitempty"`
	// Hostname is set for a Sentinel machine that was announced in the last 7 days.
	Hostname string `json:"hostname,omitempty"`
}
