package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/remote"
)

const (
	anyName       = "*"
	sentinelGroup = "SENTINEL_GROUP"
	// A page of the v1 list has each config's content, and so must be shorter.
	pageV1, pageV3 = 200, 2000
	// maxListed bounds the configs that are listed in one namespace.
	maxListed = 20_000
	// maxFound bounds what Find returns, and maxKeptBytes the content that is kept from lists.
	maxFound     = 500
	maxKeptBytes = 32 << 20
	readers      = 4
)

type namespace struct {
	ID   string `json:"namespace"`
	Name string `json:"namespaceShowName"`
}

// listNamespaces returns none if the server does not list them, or not for us.
func (s *Source) listNamespaces(ctx context.Context) ([]namespace, error) {
	return s.namespaces.Get(ctx, func() (all []namespace, _ error) {
		err := s.namespaceRoutes.try(func(v3 bool) error {
			reply, err := s.call(ctx, request{method: http.MethodGet, path: pick(v3, "/v1/console/namespaces", "/v3/admin/core/namespace/list")})
			if err != nil {
				return err
			}
			return unwrap(reply, &all)
		})
		if errors.Is(err, errNoRoute) || remote.Status(err) != 0 {
			return nil, nil
		}
		return all, err
	})
}

// checkNamespace refuses a display name in place of an id. Nacos would store a config there, and no service would read it.
// It allows an id that is not listed, since services can use such a namespace too.
func (s *Source) checkNamespace(ctx context.Context, id string) error {
	if id == "" {
		return nil
	}
	all, err := s.listNamespaces(ctx)
	if err != nil || slices.ContainsFunc(all, func(n namespace) bool { return n.ID == id }) {
		return err
	}
	if i := slices.IndexFunc(all, func(n namespace) bool { return n.Name == id }); i >= 0 {
		return fmt.Errorf("%q is the display name of a Nacos namespace: give its id, %.100q", id, all[i].ID)
	}
	return nil
}

// list visits the configs of a group, and reports whether those were all. Only v1 gives content, and only later
// releases of Nacos 3 give MD5s.
func (s *Source) list(ctx context.Context, v3 bool, namespace, group string, visit func(key, stored)) (whole bool, _ error) {
	pattern, size := key{namespace, group, anyName}, pick(v3, pageV1, pageV3)
	for number, seen := 1, 0; number <= maxListed/size; number++ {
		r := request{method: http.MethodGet, path: pick(v3, configsV1, configsV3+"/list"), about: pattern, values: pattern.values(v3)}
		setGiven(r.values, map[string]string{"search": "blur", "pageNo": strconv.Itoa(number), "pageSize": strconv.Itoa(size)})
		reply, err := s.call(ctx, r)
		if err != nil {
			return false, err
		}
		var page struct {
			TotalCount int
			PageItems  []struct {
				stored
				DataID, Group, GroupName, Tenant, NamespaceID string
			}
		}
		if err := result(v3, reply, &page); err != nil {
			return false, err
		}
		for _, item := range page.PageItems {
			// Nacos matches the namespace by SQL's LIKE, where "_" stands for any character.
			if namespaceID(cmp.Or(item.Tenant, item.NamespaceID)) == namespace {
				visit(key{namespace, cmp.Or(item.Group, item.GroupName), item.DataID}, item.stored)
			}
		}
		if seen += len(page.PageItems); seen >= page.TotalCount || len(page.PageItems) == 0 {
			return seen >= page.TotalCount, nil
		}
	}
	return false, nil
}

// An entry is a config in the catalogue.
type entry struct {
	key
	lowerID string
	// document is nil until the content is known.
	document atomic.Pointer[datasource.Document]
}

func (e *entry) forSentinel() bool {
	return e.group == sentinelGroup || strings.Contains(e.lowerID, "sentinel")
}

// holdsSettings reports whether the config is an app's own settings, which may hold its passwords.
func (e *entry) holdsSettings() bool {
	return slices.Contains([]string{".yaml", ".yml", ".properties"}, path.Ext(e.lowerID)) && e.group != sentinelGroup && !strings.Contains(e.lowerID, "rule")
}

// Find implements datasource.Centre. It returns the configs with the app's name in their dataId, then those in
// SENTINEL_GROUP or with "sentinel" in their dataId, up to 500 in all. It leaves out files of settings, such as
// shop.yaml. Calls share one list of the server's configs, which may be remote.Freshness old.
func (s *Source) Find(ctx context.Context, app string) (map[string]datasource.Document, error) {
	if s.client == nil {
		return nil, nil
	}
	all, err := s.catalogue.Get(ctx, func() ([]*entry, error) { return s.listAll(ctx) })
	if err != nil {
		return nil, err
	}
	var named, shared []*entry
	app = strings.ToLower(app)
	for _, e := range all {
		if app != "" && strings.Contains(e.lowerID, app) {
			named = append(named, e)
		} else if e.forSentinel() {
			shared = append(shared, e)
		}
	}
	chosen := slices.Concat(named, shared)[:min(len(named)+len(shared), maxFound)]
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for _, e := range chosen {
		if e.document.Load() == nil {
			group.Go(func() error {
				config, err := s.read(ctx, e.key)
				if err == nil {
					e.document.Store(new(config.document()))
				}
				return err
			})
		}
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	found := make(map[string]datasource.Document, len(chosen))
	for _, e := range chosen {
		if document := *e.document.Load(); document.Revision != "" {
			found[e.String()] = document
		}
	}
	return found, nil
}

// listAll returns the configs that could be bound, with the shortest dataId first. That is the closest match for a name.
func (s *Source) listAll(ctx context.Context) (all []*entry, _ error) {
	listed, err := s.listNamespaces(ctx)
	if err != nil {
		return nil, err
	}
	// required has every namespace to look in, and whether the user named it.
	required := map[string]bool{"": false}
	for _, n := range listed {
		required[namespaceID(n.ID)] = false
	}
	for _, id := range s.config.Namespaces {
		if err := s.checkNamespace(ctx, namespaceID(id)); err != nil {
			return nil, fmt.Errorf("--nacos-namespace: %w", err)
		}
		required[namespaceID(id)] = true
	}
	kept, closed := 0, 0
	keep := func(k key, config stored) {
		e := &entry{key: k, lowerID: strings.ToLower(k.dataID)}
		if k.check() != nil || e.holdsSettings() {
			return
		}
		if config.Content != nil && strings.HasPrefix(*config.Content, "[") && kept < maxKeptBytes {
			kept += len(*config.Content)
			e.document.Store(new(config.document()))
		}
		all = append(all, e)
	}
	for id := range required {
		err := s.configRoutes.try(func(v3 bool) error {
			_, err := s.list(ctx, v3, id, anyName, keep)
			return err
		})
		// A user often has the permission for only some namespaces.
		if remote.Status(err) == http.StatusForbidden && !required[id] {
			if closed++; closed < len(required) {
				continue
			}
		}
		if err != nil {
			return nil, fmt.Errorf("list the namespace %.100q: %w", cmp.Or(id, "public"), err)
		}
	}
	slices.SortFunc(all, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(len(a.dataID), len(b.dataID)), cmp.Compare(a.dataID, b.dataID), cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.group, b.group))
	})
	return all, nil
}
