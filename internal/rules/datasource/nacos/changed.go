package nacos

import (
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/rules/datasource/remote"
)

const (
	// configsPerPoll keeps a poll with the longest names under Tomcat's limit for a form.
	configsPerPoll = 1000
	// namespacesPerCall is how many namespaces one call of Changed lists, where the server cannot be polled.
	namespacesPerCall = 3
	// guessesPerCall is how many configs one call of Changed names without knowing their MD5.
	guessesPerCall = 2

	fieldEnd, lineEnd = "\x02", "\x01"
)

// Changed implements datasource.Centre. Up to Nacos 3.1 it sends one request for each thousand locations. A later
// Nacos has no such route. There it lists up to three namespaces, and the others get their turn in later calls.
func (s *Source) Changed(ctx context.Context, revisions map[string]string) (changed []string, err error) {
	var keys []key
	for _, location := range slices.Sorted(maps.Keys(revisions)) {
		k, err := s.locate(location)
		if err != nil {
			return nil, err
		}
		keys = append(keys, k)
	}
	err = s.changeRoutes.try(func(v3 bool) (err error) {
		changed, err = pick(v3, s.poll, s.compareWithLists)(ctx, keys, revisions)
		return err
	})
	slices.Sort(changed)
	return changed, err
}

// poll asks as a client does, but for an answer at once. Only a poll that waits is counted as a listener.
func (s *Source) poll(ctx context.Context, keys []key, revisions map[string]string) (changed []string, _ error) {
	for chunk := range slices.Chunk(keys, configsPerPoll) {
		var lines strings.Builder
		for _, k := range chunk {
			fields := []string{k.dataID, k.group, revisions[k.String()]}
			if k.namespace != "" {
				fields = append(fields, k.namespace)
			}
			lines.WriteString(strings.Join(fields, fieldEnd) + lineEnd)
		}
		// Nacos checks the permission for the config in the parameters. Without one, it would ask for all configs.
		r := request{
			method: http.MethodPost, path: configsV1 + "/listener", about: chunk[0], values: chunk[0].values(false),
			header: http.Header{"Long-Pulling-Timeout": {"30000"}, "Long-Pulling-Timeout-No-Hangup": {"true"}},
		}
		r.values.Set("Listening-Configs", lines.String())
		reply, err := s.call(ctx, r)
		if err != nil {
			return nil, err
		}
		if reply.Status != http.StatusOK {
			return nil, reply.Refusal("")
		}
		answer, err := url.QueryUnescape(strings.TrimSpace(string(reply.Body)))
		if err != nil || answer != "" && !strings.HasSuffix(answer, lineEnd) {
			return nil, noRoute(reply)
		}
		for line := range strings.SplitSeq(answer, lineEnd) {
			fields := append(strings.Split(line, fieldEnd), "", "")
			location := Location(fields[2], fields[1], fields[0])
			if _, asked := revisions[location]; asked {
				changed = append(changed, location)
			}
		}
	}
	return changed, nil
}

// compareWithLists compares the revisions with the MD5s in the lists of configs.
func (s *Source) compareWithLists(ctx context.Context, keys []key, revisions map[string]string) (changed []string, _ error) {
	byNamespace := map[string][]key{}
	for _, k := range keys {
		byNamespace[k.namespace] = append(byNamespace[k.namespace], k)
	}
	var unknown []string
	for _, id := range s.namespaceTurns.Next(slices.Collect(maps.Keys(byNamespace)), namespacesPerCall) {
		keys := byNamespace[id]
		group := keys[0].group
		if slices.ContainsFunc(keys, func(k key) bool { return k.group != group }) {
			group = anyName
		}
		md5s := map[key]string{}
		whole, err := s.list(ctx, true, id, group, func(k key, config stored) { md5s[k] = config.MD5 })
		// One closed namespace must not hide the changes in the others. A read of its configs will name the cause.
		if err != nil && remote.Status(err) != http.StatusForbidden {
			return nil, err
		}
		for _, k := range keys {
			switch md5, listed := md5s[k]; {
			case listed && md5 == "", !listed && !whole:
				unknown = append(unknown, k.String())
			case md5 != revisions[k.String()]:
				changed = append(changed, k.String())
			}
		}
	}
	return append(changed, s.configTurns.Next(unknown, guessesPerCall)...), nil
}
