package faults

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
	"github.com/muster-metrics/muster/internal/test/testbed/muster"
	"github.com/muster-metrics/muster/internal/test/testbed/redisserver"
	"github.com/muster-metrics/muster/internal/test/testbed/rig"
	"github.com/muster-metrics/muster/internal/test/testbed/zkserver"
)

const adasLogin = `{"name":"ada","password":"pa55word"}`

// A populatedCluster is a cluster with something of everything that users store in the coordinator.
type populatedCluster struct {
	*rig.Rig
	t *testing.T
	// token and cookie are ended by changeAndRevoke.
	token, cookie string
	version       int
}

// ask sends one request with a header, such as "Cookie: a=b", and returns the reply with its status in front.
func ask(t *testing.T, node *rig.Node, method, path, header, body string) (string, http.Header) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, "http://"+node.Addr+"/api/v1/"+path, strings.NewReader(body))
	must(t, err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	if name, value, given := strings.Cut(header, ": "); given {
		request.Header.Set(name, value)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error(), nil
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text)), response.Header
}

func (h *populatedCluster) await(node *rig.Node, path, header, want string) {
	h.t.Helper()
	must(h.t, daemon.Poll(h.t.Context(), time.Minute, func() error {
		if got, _ := ask(h.t, node, "GET", path, header, ""); !strings.Contains(got, want) {
			return fmt.Errorf("%s on %s: got %s, want %s", path, node.Addr, got, want)
		}
		return nil
	}))
}

// storeUserData stores rules, users, tokens, a login and a job's settings.
func storeUserData(t *testing.T, r *rig.Rig) *populatedCluster {
	t.Helper()
	h, node := &populatedCluster{Rig: r, t: t, version: 1}, r.Nodes[0]
	add(t, r, "shop", "")
	r.Beat(r.Services, r.Nodes...)
	change(t, r, node, "POST", "/api/v1/rules/adopt?app=shop", `{"kinds":["flow"]}`)
	change(t, r, node, "POST", "/api/v1/users", `{"name":"ada","password":"pa55word","roles":[{"role":"admin"}]}`)
	_, header := ask(t, node, "POST", "session", "", adasLogin)
	h.cookie, _, _ = strings.Cut("Cookie: "+header.Get("Set-Cookie"), ";")
	mint := func(name string) string {
		var made struct{ Secret string }
		reply, _ := ask(t, node, "POST", "tokens", h.cookie, `{"name":"`+name+`","roles":[{"role":"admin"}]}`)
		must(t, json.Unmarshal([]byte(strings.TrimPrefix(reply, "200 ")), &made))
		return made.Secret
	}
	h.token = "Authorization: Bearer " + mint("leaked")
	secret := mint("kept")
	for _, node := range r.Nodes {
		node.Token = secret
	}
	change(t, r, node, "POST", "/api/v1/users", `{"name":"bob","password":"pa55word","roles":[{"role":"viewer"}]}`)
	change(t, r, node, "POST", "/api/v1/jobs/retention/pause", "")
	h.edit(node)
	return h
}

// edit makes the next version, whose rule is named after it, and waits until it is in force.
func (h *populatedCluster) edit(node *rig.Node) {
	h.t.Helper()
	name := fmt.Sprint("v", h.version+1)
	change(h.t, h.Rig, node, "PUT", "/api/v1/rules"+shopsFlow, fmt.Sprintf(`{"ifVersion":%d,"rules":[{"resource":%q,"count":1}]}`, h.version, name))
	h.version++
	awaitHolders(h.t, h.Rig, node, name, 1)
}

// changeAndRevoke makes the changes that must not be undone.
func (h *populatedCluster) changeAndRevoke(node *rig.Node) {
	h.t.Helper()
	h.edit(node)
	change(h.t, h.Rig, node, "DELETE", "/api/v1/users/bob", "")
	change(h.t, h.Rig, node, "DELETE", "/api/v1/tokens/leaked", "")
	ask(h.t, node, "DELETE", "session", h.cookie, "")
}

// wantWhole checks that each node has all that storeUserData and changeAndRevoke did, and lets in nobody whom it should not on the way.
func (h *populatedCluster) wantWhole() {
	h.t.Helper()
	writes := h.Services[0].Rules.Writes()
	for _, node := range h.Nodes {
		for _, header := range []string{h.token, h.cookie, ""} {
			must(h.t, h.Await(h.t.Context(), func() error {
				got, _ := ask(h.t, node, "GET", "users", header, "")
				if strings.HasPrefix(got, "200") {
					h.t.Fatalf("%q was let in on %s: %s", header, node.Addr, got)
				} else if !strings.HasPrefix(got, "401") {
					return errors.New(got)
				}
				return nil
			}))
		}
		bearer := "Authorization: Bearer " + node.Token
		h.await(node, "rules"+shopsFlow, bearer, fmt.Sprintf(`"version":%d,`, h.version))
		h.await(node, "rules/history"+shopsFlow, bearer, `"action":"adopt"`)
		h.await(node, "jobs/retention", bearer, `"paused":true`)
		if got, _ := ask(h.t, node, "GET", "users", bearer, ""); strings.Count(got, `"name"`) != 1 || !strings.Contains(got, `"ada"`) {
			h.t.Errorf("the users are %s, want only ada", got)
		}
	}
	awaitHolders(h.t, h.Rig, h.Nodes[0], fmt.Sprint("v", h.version), 1)
	if h.Services[0].Rules.Writes() != writes {
		h.t.Error("a machine that held the wanted rules was given others")
	}
}

func TestWhatUsersStoredOutlastsZooKeepersData(t *testing.T) {
	turns.Take(t)
	ensemble := zkserver.New(t, zkserver.Options{})
	h := storeUserData(t, start(t, rig.Options{ZooKeeper: ensemble, Nodes: make([][]string, 2)}))
	putBack, err := ensemble.Snapshot()
	must(t, err)
	h.changeAndRevoke(h.Nodes[0])

	t.Log("an old snapshot is put back")
	must(t, errors.Join(putBack(), ensemble.Restart(t.Context())))
	h.wantWhole()

	t.Log("the installation's znode is deleted under running nodes")
	conn, _, err := zk.Connect(ensemble.Addrs(), 10*time.Second, zk.WithLogInfo(false))
	must(t, err)
	must(t, h.Await(t.Context(), func() error {
		session, err := h.Session(t.Context())
		if err != nil {
			return err
		}
		keys, err := rig.Walk(t.Context(), session, "/")
		var deletions []any
		for _, key := range slices.Backward(append([]string{""}, keys...)) {
			deletions = append(deletions, &zk.DeleteRequest{Path: "/" + h.Appname + key, Version: -1})
		}
		if err == nil {
			_, err = conn.Multi(deletions...)
		}
		return err
	}))
	conn.Close()
	h.Nodes[1].Kill()
	must(t, h.Nodes[1].Start(t.Context()))
	h.wantWhole()

	t.Log("the data is wiped while the store is down, and every node starts anew")
	h.Store.Cut()
	h.Nodes[0].Flags = append(h.Nodes[0].Flags, "--admin-password", "pa55word")
	for _, node := range h.Nodes {
		node.Kill()
	}
	must(t, errors.Join(ensemble.Wipe(), ensemble.Restart(t.Context()), h.Nodes[0].Launch(), h.Nodes[1].Launch()))
	h.await(h.Nodes[1], "users", "", "copy in the store")
	if got, _ := ask(t, h.Nodes[0], "POST", "session", "", `{"name":"admin","password":"pa55word"}`); !strings.HasPrefix(got, "503") {
		t.Errorf("a first admin's login got %s", got)
	}
	h.Store.Heal()
	h.wantWhole()
	h.edit(h.Nodes[1])
}

func TestARedisThatForgetsIsHealedForward(t *testing.T) {
	turns.Take(t)
	server := redisserver.NewStock(t)
	h := storeUserData(t, start(t, rig.Options{Redis: server, Nodes: make([][]string, 2)}))
	h.await(h.Nodes[1], "users", h.token, "200") // so that this node remembers both callers
	h.await(h.Nodes[1], "users", h.cookie, "200")
	must(t, server.Snapshot())
	h.changeAndRevoke(h.Nodes[0])
	server.Kill()
	must(t, server.Restart(t.Context()))
	h.wantWhole()

	t.Log("a change that only the nodes have seen")
	h.Store.Cut()
	h.edit(h.Nodes[0])
	h.await(h.Nodes[1], "rules/status"+shopsFlow, "Authorization: Bearer "+h.Nodes[1].Token, `"uncopied":true`)
	change(t, h.Rig, h.Nodes[0], "POST", "/api/v1/tokens", `{"name":"late","roles":[{"role":"viewer"}]}`)
	for _, command := range []string{"rules status shop", "tokens revoke late"} {
		wantOutput(t, "Not yet copied", append(strings.Fields(command), "--url", "http://"+h.Nodes[0].Addr, "--token", h.Nodes[0].Token)...)
	}
	server.Kill()
	must(t, server.Restart(t.Context()))
	h.Store.Heal()
	h.wantWhole()
	h.await(h.Nodes[1], "audit?app=shop", "Authorization: Bearer "+h.Nodes[1].Token, fmt.Sprintf(`"version":%d`, h.version))

	t.Log("a power cut, after which the store is the last to return")
	h.edit(h.Nodes[1])
	h.Store.Cut()
	for _, node := range h.Nodes {
		node.Kill()
	}
	server.Kill()
	must(t, errors.Join(server.Restart(t.Context()), h.Nodes[0].Launch(), h.Nodes[1].Launch()))
	h.await(h.Nodes[0], "users", h.token, "copy in the store")
	h.Store.Heal()
	h.wantWhole()
}

func wantOutput(t *testing.T, want string, args ...string) {
	t.Helper()
	if output, err := binary.Command(args...).CombinedOutput(); !strings.Contains(string(output), want) {
		t.Errorf("muster %s printed %s (%v), want %q", args[:2], output, err, want)
	}
}

func TestASingleNodeGetsItsUsersBackUnlessToldToTrustItsCoordinator(t *testing.T) {
	turns.Take(t)
	node, err := binary.Node(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, node.Close()) })
	users := []string{"users", "list", "--url", "http://" + node.Addr}
	wipe := func() {
		must(t, errors.Join(node.Stop(t.Context()), os.RemoveAll(filepath.Join(node.DataDir(), "muster", "coordinator"))))
	}
	must(t, node.Start(t.Context()))
	_, err = node.Do(t.Context(), "POST", "/api/v1/users", `{"name":"ada","password":"pa55word","roles":[{"role":"admin"}]}`)
	must(t, err)
	wipe()
	must(t, node.Start(t.Context()))
	wantOutput(t, "not logged in", users...)
	wantOutput(t, "ada", append(users, "--user", "ada", "--password", "pa55word")...)

	wipe()
	wantOutput(t, "there is no embedded coordinator", "restore", "--trust-coordinator", "--data-dir", node.DataDir())
	must(t, os.Mkdir(filepath.Join(node.DataDir(), "muster", "coordinator"), 0o700))
	wantOutput(t, "give a file or --trust-coordinator", "restore", "--data-dir", node.DataDir())
	wantOutput(t, "Start the nodes", "restore", "--trust-coordinator", "--data-dir", node.DataDir())
	must(t, node.Start(t.Context()))
	wantOutput(t, `"users": []`, append(users, "--json")...)
}

func TestChangesThroughTheLastReleaseAreCopiedToo(t *testing.T) {
	turns.Take(t)
	last, err := muster.LastRelease(t.Context())
	daemon.Require(t, err)
	server := redisserver.NewStock(t)
	r, err := rig.Start(t.Context(), rig.Options{Binary: last, Dir: t.TempDir(), SearchURL: sharedSearch(t).URL, Redis: server, Nodes: make([][]string, 2)})
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })
	h, old, upgraded := storeUserData(t, r), r.Nodes[0], r.Nodes[1]
	must(t, server.Snapshot())
	upgraded.Binary = binary
	must(t, errors.Join(upgraded.Stop(t.Context()), upgraded.Start(t.Context())))
	h.await(upgraded, "users", h.cookie, "bob")
	// A node learns of another's machines only by calling it.
	must(t, r.Await(t.Context(), func() error { return r.Balanced(t.Context(), r.Nodes...) }))
	h.changeAndRevoke(old)
	h.edit(upgraded)
	server.Kill()
	must(t, server.Restart(t.Context()))
	h.await(upgraded, "users", h.token, "401") // until then the old node believes what it reads
	old.Binary = binary
	must(t, errors.Join(old.Stop(t.Context()), old.Start(t.Context())))
	awaitHolders(t, r, old, fmt.Sprint("v", h.version), 1)
	h.wantWhole()
}

func TestWrongPasswordsAreCountedAcrossNodes(t *testing.T) {
	turns.Take(t)
	r := start(t, rig.Options{Nodes: make([][]string, 2)})
	must(t, r.Await(t.Context(), func() error { return r.Balanced(t.Context(), r.Nodes...) }))
	change(t, r, r.Nodes[0], "POST", "/api/v1/users", `{"name":"ada","password":"pa55word","roles":[{"role":"admin"}]}`)
	time.Sleep(time.Second) // for which the other node may still believe that there is no user
	for i, want := range []string{"401", "401", "401", "401", "401", "429", "429"} {
		if got, _ := ask(t, r.Nodes[i%2], "POST", "session", "", `{"name":"ada","password":"guess"}`); !strings.HasPrefix(got, want) {
			t.Fatalf("guess %d got %s, want %s", i+1, got, want)
		}
	}
}
