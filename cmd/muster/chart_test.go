package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/kubeserver"
)

const (
	singleNode   = "--set=image=muster,allowTargets={127.0.0.0/8},secrets.values.admin-password=12345678,storage.className=growing"
	sharedStores = "--set=zookeeper={127.0.0.1:2181},elasticsearch={http://127.0.0.1:9200}"

	claims       = "/api/v1/namespaces/default/persistentvolumeclaims"
	statefulSets = "/apis/apps/v1/namespaces/default/statefulsets"
	policies     = "/apis/networking.k8s.io/v1/namespaces/shop/networkpolicies"
)

// A release is one installation of a chart on an API server.
type release struct {
	*testing.T
	server *kubeserver.Server
	name   string
}

func (r release) try(chart string, values ...string) (string, error) {
	return helm(r.T, append([]string{"upgrade", "--install", r.name, chart, "--kubeconfig", r.server.Kubeconfig}, values...)...)
}

func (r release) upgrade(chart string, values ...string) string {
	r.Helper()
	output, err := r.try(chart, values...)
	if err != nil {
		r.Fatalf("with %q: %s", values, output)
	}
	return output
}

func (r release) do(method, path, body string) string {
	r.Helper()
	reply, err := r.server.Do(r.Context(), method, path, body)
	if err != nil {
		r.Fatal(err)
	}
	return reply
}

func (r release) contains(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("%s\nlacks %s", text, part)
		}
	}
}

func (r release) claim() string { return r.do("GET", claims+"/data-"+r.name+"-0", "") }

// bind does to the claim what a provisioner would, and returns its uid as JSON.
func (r release) bind() string {
	r.do("PATCH", claims+"/data-"+r.name+"-0/status", `{"status":{"phase":"Bound","capacity":{"storage":"20Gi"}}}`)
	return regexp.MustCompile(`"uid":"[^"]+"`).FindString(r.claim())
}

// keeps checks that the claim with the uid still exists, and that the node mounts it.
func (r release) keeps(uid, mountedBy string) {
	r.Helper()
	r.contains(r.claim(), uid)
	if strings.Contains(r.claim(), "deletionTimestamp") {
		r.Error("the claim is being deleted")
	}
	r.contains(r.do("GET", statefulSets+"/"+r.name, ""), `"mountPath":"/data"`, mountedBy)
}

func TestTheChartOnARealAPIServer(t *testing.T) {
	server, err := kubeserver.Start(t.Context(), t.TempDir())
	daemon.Require(t, err)
	defer server.Close()
	dir := t.TempDir()
	if output, err := exec.Command("bash", "-ec", `set -o pipefail; git -C ../.. archive "$0" deploy/helm | tar -x -C "$1"`, daemon.LastRelease, dir).CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	lastChart, lastExample := filepath.Join(dir, "deploy/helm/muster"), "--values="+filepath.Join(dir, "deploy/helm/example-values.yaml")
	admin := release{T: t, server: server}
	admin.do("POST", "/api/v1/namespaces", `{"metadata":{"name":"shop"}}`)
	admin.do("POST", "/apis/storage.k8s.io/v1/storageclasses", `{"metadata":{"name":"growing"},"provisioner":"test","allowVolumeExpansion":true}`)

	t.Run("a node's volume grows, and outlasts a spell as a cluster", func(t *testing.T) {
		r := release{t, server, "muster-new"}
		r.upgrade(chart, singleNode)
		uid := r.bind()
		r.upgrade(chart, singleNode, "--set=storage.size=40Gi")
		r.contains(r.claim(), `"storage":"40Gi"`)
		r.upgrade(chart, singleNode, sharedStores)
		r.upgrade(chart, singleNode, "--set=storage.size=40Gi,secrets.values.tls-cert=a,secrets.values.tls-key=b,flags.heartbeat-listen=:8081")
		r.keeps(uid, `"claimName":"data-muster-new-0"`)
		output, _ := r.try(chart, singleNode, "--set=storage.className=other")
		r.contains(output, "cannot change")
	})

	t.Run("the last release's node keeps its volume", func(t *testing.T) {
		r := release{t, server, "muster-old"}
		r.upgrade(lastChart, singleNode)
		r.do("POST", claims, `{"metadata":{"name":"data-muster-old-0"},
			"spec":{"accessModes":["ReadWriteOnce"],"storageClassName":"growing","resources":{"requests":{"storage":"20Gi"}}}}`)
		uid := r.bind()
		r.upgrade(chart, singleNode)
		r.upgrade(chart, singleNode, sharedStores)
		r.contains(r.upgrade(chart, singleNode, "--set=storage.size=40Gi"), "still has 20Gi", "kubectl patch")
		r.keeps(uid, `"volumeClaimTemplates":[{`)
		r.do("DELETE", statefulSets+"/"+r.name, "")
		r.upgrade(chart, singleNode)
		r.keeps(uid, `"claimName":"data-muster-old-0"`)
	})

	t.Run("the last release's cluster upgrades with its values, and then needs no port ranges", func(t *testing.T) {
		r := release{t, server, "muster-cluster"}
		r.upgrade(lastChart, lastExample)
		r.upgrade(chart, lastExample)
		r.upgrade(chart, exampleValues)
		policy := r.do("GET", policies+"/muster-cluster-command-port-0", "")
		r.contains(policy, `"port":8080`, `"port":"metrics"`)
		if strings.Contains(policy, "endPort") {
			t.Errorf("got %s", policy)
		}
		for port := 8719; port <= 8729; port++ {
			r.contains(policy, fmt.Sprint(`"port":`, port))
		}
		r.upgrade(chart, lastExample, "--set=portRanges=true")
		r.upgrade(chart, singleNode)
		r.contains(r.claim(), `"storage":"20Gi"`)
	})
}
