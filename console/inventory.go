package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/registry"
	"github.com/muster-metrics/muster/store"
)

// An inventoryQuery asks for one id, one name, or else a search.
type inventoryQuery struct {
	Kind    string      `query:"kind" default:"service" doc:"service, instance, endpoint or address"`
	Service string      `query:"service" doc:"The service whose instances or endpoints are wanted"`
	Name    string      `query:"name" doc:"Look up this name"`
	ID      registry.ID `query:"id" minimum:"1" doc:"Look up this id"`
	Text    string      `query:"q" doc:"Part of the name, in any letter case"`
	Before  registry.ID `query:"before" minimum:"1" doc:"The next of the page before"`
	Limit   int         `query:"limit" minimum:"1" maximum:"1000" default:"100"`
}

func (q inventoryQuery) kind() registry.Kind { return registry.Kind(strings.ToLower(q.Kind)) }

func (q inventoryQuery) check() error {
	switch owned := q.kind() == registry.Instance || q.kind() == registry.Endpoint; {
	case !owned && q.kind() != registry.Service && q.kind() != registry.Address:
		return badRequest("kind %.64q is not service, instance, endpoint or address", q.Kind)
	case !owned && q.Service != "":
		return badRequest("service goes only with the kinds instance and endpoint")
	case owned && q.Service == "" && q.Name != "":
		return badRequest("the name of an %s means something only with its service", q.kind())
	}
	return nil
}

func (c console) inventory(ctx context.Context, q *inventoryQuery) (api.InventoryPage, error) {
	if err := q.check(); err != nil {
		return api.InventoryPage{}, err
	}
	dictionary, err := c.Registry.Dictionary(ctx)
	if err != nil {
		return api.InventoryPage{}, err
	}
	found, err := q.run(ctx, dictionary)
	if err != nil {
		return api.InventoryPage{}, err
	}
	var owners []registry.ID
	for _, record := range found.Records {
		if record.Service != registry.None && !slices.Contains(owners, record.Service) {
			owners = append(owners, record.Service)
		}
	}
	services, err := dictionary.Keys(ctx, registry.Service, owners...)
	if err != nil {
		return api.InventoryPage{}, err
	}
	var hosts map[hostedMachine]store.Stay
	if q.kind() == registry.Instance {
		hosts, err = c.latestStays(ctx, q.Service)
	}
	page := api.InventoryPage{Epoch: dictionary.Epoch(), Records: make([]api.InventoryRecord, len(found.Records)), Next: found.Next}
	for i, record := range found.Records {
		service := services[record.Service].Name
		page.Records[i] = api.InventoryRecord{
			Record: record, ServiceName: service, DisplayName: displayName(record, service), Hostname: hosts[hostedMachine{service, record.Name}].Hostname,
		}
	}
	return page, err
}

// hostnameTime bounds the stays that are read for host names, since a fleet with many deploys has very many.
const hostnameTime = 7 * 24 * time.Hour

type hostedMachine struct{ app, address string }

// latestStays returns each recent machine's latest stay. An empty app means all.
func (c console) latestStays(ctx context.Context, app string) (map[hostedMachine]store.Stay, error) {
	stays, err := store.AppStays(ctx, c.Documents, app, time.Now().Add(-hostnameTime))
	latest := map[hostedMachine]store.Stay{}
	for _, stay := range stays {
		if machine := (hostedMachine{stay.App, stay.Address.String()}); stay.Arrived.After(latest[machine].Arrived) {
			latest[machine] = stay
		}
	}
	return latest, err
}

func (q inventoryQuery) run(ctx context.Context, dictionary *registry.Dictionary) (page registry.Page, err error) {
	filter := registry.Filter{Kind: q.kind(), Text: q.Text, Before: q.Before, Limit: q.Limit}
	if q.Service != "" {
		ids, err := dictionary.Find(ctx, registry.Key{Kind: registry.Service, Name: q.Service})
		if err != nil {
			return page, err
		}
		filter.Service = ids[0]
		if filter.Service <= registry.None {
			return page, problem{http.StatusNotFound, fmt.Errorf("there is no service %.64q", q.Service)}
		}
	}
	switch {
	case q.ID != registry.None:
		page.Records, err = dictionary.ReadIDs(ctx, filter.Kind, q.ID)
	case q.Name != "":
		page.Records, err = dictionary.Read(ctx, registry.Key{Kind: filter.Kind, Service: filter.Service, Name: q.Name})
	default:
		page, err = dictionary.Search(ctx, filter)
	}
	return page, err
}

// displayName names an instance as SkyWalking does: service-pid:process@host.
func displayName(record registry.Record, service string) string {
	if record.Kind != registry.Instance || len(record.Properties) == 0 {
		return ""
	}
	if process := record.Properties["process_no"]; process != "" {
		service += "-pid:" + process
	}
	if host := record.Properties["host_name"]; host != "" {
		service += "@" + host
	}
	return service
}
