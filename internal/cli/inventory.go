package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"strconv"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/registry"
)

// Inventory is the command "muster inventory".
type Inventory struct {
	Node
	Kind    string `arg:"" default:"services" enum:"services,instances,endpoints,addresses" help:"What to list: services, instances, endpoints or addresses."`
	Text    string `arg:"" optional:"" help:"Part of the name, in any letter case."`
	Service string `help:"List only this service's instances or endpoints."`
	ID      int32  `help:"Show the record with this id."`
	Limit   int    `default:"100" help:"Most records to print, newest first; 0 for all."`
	JSON    bool   `name:"json" help:"Print the API's reply instead of a table."`
}

var kindsByWord = map[string]registry.Kind{
	"services": registry.Service, "instances": registry.Instance, "endpoints": registry.Endpoint, "addresses": registry.Address,
}

// Run prints the records.
func (c *Inventory) Run(ctx context.Context, command *kong.Context) error {
	all, err := c.read(ctx)
	if err != nil {
		return err
	}
	rows := table{{"ID", "SERVICE", "NAME", "NOTE", "REGISTERED", "HEARTBEAT"}}
	for _, r := range all.Records {
		note := cmp.Or(string(r.Variant), r.DisplayName, r.Hostname)
		if r.Mapping != registry.None {
			note += fmt.Sprintf(" for %s %d", r.Kind, r.Mapping)
		}
		rows.add(fmt.Sprint(r.ID), r.ServiceName, r.Name, note, timeCell(r.Registered), timeCell(r.Heartbeat))
	}
	if all.Next != registry.None && !c.JSON {
		defer fmt.Fprintln(command.Stderr, "There may be more: raise --limit.")
	}
	return show(command, c.JSON, all, rows)
}

// read joins pages until it has enough.
func (c *Inventory) read(ctx context.Context) (api.InventoryPage, error) {
	const pageSize = 1000
	query := url.Values{"kind": {string(kindsByWord[c.Kind])}, "q": {c.Text}, "service": {c.Service}}
	if c.ID != 0 {
		query.Set("id", fmt.Sprint(c.ID))
	}
	all := api.InventoryPage{Records: []api.InventoryRecord{}}
	for {
		query.Set("limit", strconv.Itoa(pageSize))
		if c.Limit != 0 {
			query.Set("limit", strconv.Itoa(min(pageSize, c.Limit-len(all.Records))))
		}
		page, err := get[api.InventoryPage](ctx, c.Node, "inventory", query)
		all.Epoch, all.Records, all.Next = page.Epoch, append(all.Records, page.Records...), page.Next
		if err != nil || page.Next == registry.None || c.Limit != 0 && len(all.Records) == c.Limit {
			return all, err
		}
		query.Set("before", fmt.Sprint(page.Next))
	}
}
