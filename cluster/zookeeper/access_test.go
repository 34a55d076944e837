package zookeeper

import (
	"io/fs"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/test/clustertest"
)

const items = "/transport/instances"

func TestAccess(t *testing.T) {
	onOneServer(t, map[string]func(*testing.T, Config){
		"AnonymousServices":     func(t *testing.T, cfg Config) { testServices(t, cfg, "") },
		"ServicesWithADigest":   func(t *testing.T, cfg Config) { testServices(t, cfg, "service:secret") },
		"WrongPassword":         testWrongPassword,
		"ServiceComesFirst":     testServiceComesFirst,
		"IdentityOutlivesALoss": testIdentityOutlivesALoss,
		"ForeignChildren":       testForeignChildren,
	})
}

func asMuster(cfg Config, serviceDigest string) Config {
	cfg.Digest, cfg.OpenDirs, cfg.ServiceDigest = "muster:secret", []string{items}, serviceDigest
	return cfg
}

func as(cfg Config, digest string) Config {
	cfg.Digest = digest
	return cfg
}

func wantDenied(t *testing.T, s cluster.Session, ops ...cluster.Op) {
	t.Helper()
	for _, op := range ops {
		clustertest.WantError(t, s.Commit(t.Context(), op), fs.ErrPermission)
	}
}

func testServices(t *testing.T, cfg Config, digest string) {
	muster, service := connect(t, asMuster(cfg, digest)), connect(t, as(cfg, digest))
	clustertest.Commit(t, service, cluster.CreateEphemeral(items+"/own", []byte("data")))
	clustertest.Commit(t, muster, cluster.Create("/rules/shop/flow", nil), cluster.Create(items+"/beat", nil))
	clustertest.AwaitState(t, muster.Watch(t.Context(), items), "beat=", "own=data")
	wantMine(t, service, items+"/own")
	clustertest.Get(t, service, items+"/beat")
	clustertest.Commit(t, service, cluster.Delete(items+"/own", 0), cluster.Delete(items+"/beat", 0), cluster.CreateEphemeral(items+"/beat", nil))
	clustertest.Commit(t, muster, cluster.Delete(items+"/beat", 0))

	wantDenied(t, service,
		cluster.Create("/new", nil), cluster.Create("/transport/new", nil), cluster.Create("/rules/new/flow", nil),
		cluster.Update("/rules/shop/flow", nil, 0), cluster.Delete("/rules/shop/flow", 0),
		cluster.Update(items, nil, 0), cluster.Delete(items, 0))
	_, err := service.Get(t.Context(), "/rules/shop/flow")
	clustertest.WantError(t, err, fs.ErrPermission)
	if digest != "" {
		wantDenied(t, connect(t, cfg), cluster.CreateEphemeral(items+"/stranger", nil))
	}
}

func testWrongPassword(t *testing.T, cfg Config) {
	clustertest.Commit(t, connect(t, asMuster(cfg, "")), cluster.Create("/rules/shop", nil))
	s := connect(t, as(asMuster(cfg, ""), "muster:hunter2"))
	_, err := s.List(t.Context(), "/rules")
	wantText(t, err, "check the digest credentials")
	wantText(t, s.Commit(t.Context(), cluster.Create("/jobs/fetch", nil)), "check the digest credentials")
	clustertest.AwaitClosed(t, s.Watch(t.Context(), "/rules"))
}

func testServiceComesFirst(t *testing.T, cfg Config) {
	for _, digest := range []string{"", "service:secret"} {
		cfg.Root += "x"
		service := connect(t, as(cfg, digest))
		clustertest.Commit(t, service, cluster.CreateEphemeral(items+"/early", nil))
		muster := connect(t, asMuster(cfg, digest))
		clustertest.Commit(t, muster, cluster.Create("/rules", nil))
		clustertest.WantNames(t, muster, items, "early")
		wantDenied(t, service, cluster.Create("/new", nil), cluster.Create("/transport/new", nil))
		clustertest.Commit(t, service, cluster.CreateEphemeral(items+"/late", nil))
	}
}

func testIdentityOutlivesALoss(t *testing.T, cfg Config) {
	c, l := openLinked(t, asMuster(cfg, ""))
	old := clustertest.Session(t, c)
	l.Cut()
	clustertest.AwaitClosed(t, old.Lost())
	l.Heal()
	clustertest.Commit(t, clustertest.Session(t, c), cluster.Create("/rules", nil))
}

func testForeignChildren(t *testing.T, cfg Config) {
	muster, raw := connect(t, asMuster(cfg, "")), connectRaw(t, cfg.Servers)
	states := muster.Watch(t.Context(), items)
	dir, hidden := "/"+cfg.Root+items+"/", zk.DigestACL(zk.PermAll, "someone", "else")
	_, err := raw.Multi(
		&zk.CreateRequest{Path: dir + "hidden", Data: []byte("1"), Acl: hidden, Flags: zk.FlagEphemeral},
		&zk.CreateRequest{Path: dir + "订单", Data: []byte("2"), Acl: zk.WorldACL(zk.PermAll), Flags: zk.FlagEphemeral},
		&zk.CreateRequest{Path: dir + "plain", Data: []byte("3"), Acl: zk.WorldACL(zk.PermAll), Flags: zk.FlagEphemeral})
	must(t, err)
	state := clustertest.AwaitState(t, states, "hidden=", "plain=3", "订单=2")
	if state[0].Data != nil {
		t.Errorf("the hidden child has data %q", state[0].Data)
	}
	for _, entry := range []cluster.Entry{state[1], clustertest.Get(t, muster, items+"/plain")} {
		if !entry.Ephemeral || entry.Mine {
			t.Errorf("got %+v, want another session's ephemeral key", entry)
		}
	}
	clustertest.Commit(t, muster, cluster.Delete(items+"/hidden", 0), cluster.Create(items+"/hidden", []byte("shown")))
	clustertest.AwaitState(t, states, "hidden=shown", "plain=3", "订单=2")
	raw.Close()
	clustertest.AwaitState(t, states, "hidden=shown")
}
