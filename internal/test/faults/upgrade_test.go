package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
)

func TestAClusterOfTheLastReleaseIsUpgradedNodeByNode(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	released, err := muster.LastRelease(ctx)
	must(t, err)
	r := start(t, rig.Options{Binary: released})
	must(t, r.Populate(7))
	must(t, r.Exact(ctx, r.Nodes...))

	post := func(node *rig.Node, path, body string) []byte {
		reply, err := node.Do(ctx, http.MethodPost, "/api/v1/"+path, body)
		must(t, err)
		return reply
	}
	change(t, r, r.Nodes[0], http.MethodPost, "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)
	var token struct{ Secret string }
	must(t, json.Unmarshal(post(r.Nodes[0], "tokens", `{"name":"ci","roles":[{"role":"admin"}]}`), &token))
	post(r.Nodes[0], "users", fmt.Sprintf(`{"name":"ada","password":%q,"roles":[{"role":"admin"}]}`, pastPassword))
	for _, node := range r.Nodes {
		node.Token = token.Secret
	}

	// At each step, a change through any node reaches the machines of all workers.
	version, began := 1, time.Now()
	changeThroughEach := func() {
		for _, node := range r.Nodes {
			name := fmt.Sprint("rule-", version)
			change(t, r, node, http.MethodPut, "/api/v1/rules"+shopsFlow, fmt.Sprintf(`{"ifVersion":%d,"reason":%q,"rules":[{"resource":%q,"count":1}]}`, version, name, name))
			version++
			must(t, r.Await(ctx, func() error {
				for _, service := range r.Services {
					if service.App == "shop" && !strings.Contains(service.Rules.Get("flow"), name+`"`) {
						return errors.New("a machine lacks " + name)
					}
				}
				return shows(t, node.Client, "/api/v1/rules/status"+shopsFlow, "3 of 3 verified", 1)
			}))
		}
	}
	stopWatching := r.Watch(ctx)
	for _, node := range r.Nodes {
		if indices, err := r.Search().Get(ctx, "/"+r.Appname+".batches-*,"+r.Appname+".chunks-*"); string(indices) != "{}" {
			t.Errorf("while an older node runs, there are indices that it would not read: %.300s (%v)", indices, err)
		}
		must(t, node.Upgrade(ctx, binary))
		must(t, r.Await(ctx, func() error { return r.Balanced(ctx, r.Nodes...) }))
		changeThroughEach()
		must(t, r.Exact(ctx, r.Nodes...))
	}
	must(t, r.VerifyAll(ctx))
	must(t, stopWatching())

	for _, node := range r.Nodes {
		must(t, r.Await(ctx, func() error { return shows(t, node.Client, "/api/v1/audit?app=shop", `"reason":"rule-`, version-1) }))
		must(t, shows(t, node.Client, "/api/v1/rules/history"+shopsFlow, `"reason":"rule-`, version-1))
		command(t, "users", "list", "--url", "http://"+node.Addr, "--user", "ada", "--password", pastPassword)
	}
	awaitState(t, r, "shop", since(began.Add(30*time.Second)), "complete")
}
