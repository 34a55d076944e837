package apollo

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/datasource"
	"github.com/muster-metrics/muster/internal/rules/datasource/remote"
)

const (
	// maxNamespaces bounds the namespaces that are read in one appId, and maxFound what Find returns.
	maxNamespaces = 100
	maxFound      = 500
)

// listOfObjects matches the start of a list of rules, and an empty list.
var listOfObjects = regexp.MustCompile(`^\s*\[\s*[{\]]`)

type documents = map[string]datasource.Document

// Find implements datasource.Centre. It looks in the appId of the app's name, and in those with "sentinel" in their
// name, if the token is granted them. It returns up to 500 keys that end in "rules" or hold a list of objects, first
// those with the app's name in their location. What it has read in an appId may be remote.Freshness old.
func (s *Source) Find(ctx context.Context, app string) (map[string]datasource.Document, error) {
	if s.client == nil {
		return nil, nil
	}
	ids, err := s.apps.Get(ctx, func() (ids []string, _ error) {
		var apps []struct{ AppID string }
		err := s.get(ctx, "/apps/authorized", &apps)
		for _, a := range apps {
			ids = append(ids, a.AppID)
		}
		return ids, err
	})
	if err != nil {
		return nil, err
	}
	all := documents{}
	for _, id := range ids {
		if !validName.MatchString(id) || !strings.EqualFold(id, app) && !strings.Contains(strings.ToLower(id), "sentinel") {
			continue
		}
		recent, _ := s.found.LoadOrStore(id, &remote.Recent[documents]{})
		found, err := recent.(*remote.Recent[documents]).Get(ctx, func() (documents, error) { return s.findIn(ctx, id) })
		if err != nil {
			return nil, err
		}
		maps.Copy(all, found)
	}
	var named, shared []string
	for _, location := range slices.Sorted(maps.Keys(all)) {
		if strings.Contains(strings.ToLower(location), strings.ToLower(app)) {
			named = append(named, location)
		} else {
			shared = append(shared, location)
		}
	}
	for _, location := range slices.Concat(named, shared)[min(len(all), maxFound):] {
		delete(all, location)
	}
	return all, nil
}

func (s *Source) findIn(ctx context.Context, appID string) (documents, error) {
	namespaces, err := s.namespacesOf(ctx, appID)
	if err != nil {
		return nil, err
	}
	found := documents{}
	for _, n := range namespaces {
		released, err := s.latest(ctx, n)
		if err != nil && !closed(err) {
			return nil, err
		}
		for name, value := range released {
			location := Location(n.env, n.app, n.cluster, n.name, name)
			if (listOfObjects.MatchString(value) || strings.HasSuffix(strings.ToLower(name), "rules")) && s.Check(location) == nil {
				found[location] = released.document(name)
			}
		}
	}
	return found, nil
}

func (s *Source) namespacesOf(ctx context.Context, appID string) (all []namespace, _ error) {
	var envs []struct {
		Env      string
		Clusters []string
	}
	if err := s.get(ctx, "/apps/"+appID+"/envclusters", &envs); err != nil {
		return nil, err
	}
	for _, env := range envs {
		for _, cluster := range env.Clusters {
			if !validName.MatchString(env.Env) || !validName.MatchString(cluster) || len(all) >= maxNamespaces {
				continue
			}
			var listed []struct{ NamespaceName string }
			path := strings.TrimSuffix(namespace{env.Env, appID, cluster, ""}.path(), "/")
			if err := s.call(ctx, http.MethodGet, path, url.Values{"fillItemDetail": {"false"}}, nil, &listed); err != nil && !closed(err) {
				return nil, err
			}
			for _, n := range listed {
				if validName.MatchString(n.NamespaceName) {
					all = append(all, namespace{env.Env, appID, cluster, n.NamespaceName})
				}
			}
		}
	}
	return all[:min(len(all), maxNamespaces)], nil
}
