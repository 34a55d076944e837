package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	goredis "github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/cluster/redis"
	"github.com/muster-metrics/muster/cluster/standalone"
	"github.com/muster-metrics/muster/cluster/zookeeper"
	"github.com/muster-metrics/muster/internal/util/tlsfile"
	"github.com/muster-metrics/muster/store"
	"github.com/muster-metrics/muster/store/elastic"
	"github.com/muster-metrics/muster/store/embedded"
	"github.com/muster-metrics/muster/transport"
)

type backendFlags struct {
	DataDir string `default:"muster-data" type:"path" help:"Where the embedded store and coordinator keep their data."`

	zookeeperFlags
	ZookeeperServiceDigest     string `group:"Coordinator" placeholder:"USER:PASSWORD" help:"Identity with which services write their own items. Without it anyone may."`
	ZookeeperServiceDigestFile string `group:"Coordinator" secret:"" placeholder:"FILE" help:"File that holds it."`
	Redis                      string `group:"Coordinator" placeholder:"URL" help:"Redis server to use in place of ZooKeeper: redis://[user:password@]host[:port][/database]."`
	RedisFile                  string `group:"Coordinator" secret:"" placeholder:"FILE" help:"File that holds it."`

	Elasticsearch             []string `group:"Store" placeholder:"URL" help:"Nodes of an Elasticsearch 8 or OpenSearch 2 cluster (default: the embedded store)."`
	ElasticsearchUser         string   `group:"Store" placeholder:"NAME" help:"User name for basic authentication."`
	ElasticsearchPassword     string   `group:"Store" placeholder:"TEXT" help:"That user's password."`
	ElasticsearchPasswordFile string   `group:"Store" secret:"" placeholder:"FILE" help:"File that holds it."`
	ElasticsearchAPIKey       string   `group:"Store" placeholder:"KEY" help:"Encoded API key, in place of a user."`
	ElasticsearchAPIKeyFile   string   `group:"Store" secret:"" placeholder:"FILE" help:"File that holds it."`
	ElasticsearchCA           string   `group:"Store" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
	ElasticsearchShards       int      `group:"Store" default:"1" help:"Shards in each new day's index of blocks."`
}

type zookeeperFlags struct {
	Appname             string        `default:"muster" help:"Name of the installation: its root znode, and the prefix of its indices."`
	Zookeeper           []string      `group:"Coordinator" placeholder:"HOST:PORT" help:"Servers of a ZooKeeper ensemble."`
	SessionTimeout      time.Duration `group:"Coordinator" default:"10s" help:"How long the coordinator waits before it takes a silent process for dead."`
	ZookeeperDigest     string        `group:"Coordinator" placeholder:"USER:PASSWORD" help:"Identity in ZooKeeper. New znodes are closed to all others."`
	ZookeeperDigestFile string        `group:"Coordinator" secret:"" placeholder:"FILE" help:"File that holds it."`
	ZookeeperTLS        bool          `group:"Coordinator" help:"Use TLS, with the system's certificates unless --zookeeper-ca is given."`
	ZookeeperCA         string        `group:"Coordinator" placeholder:"FILE" help:"PEM certificates to trust. Implies TLS."`
	ZookeeperCert       string        `group:"Coordinator" placeholder:"FILE" help:"PEM client certificate. Implies TLS."`
	ZookeeperKey        string        `group:"Coordinator" placeholder:"FILE" help:"That certificate's key."`
}

func (f zookeeperFlags) zookeeperConfig() (config zookeeper.Config, err error) {
	config = zookeeper.Config{Servers: trimList(f.Zookeeper), Root: f.Appname, SessionTimeout: f.SessionTimeout, Digest: f.ZookeeperDigest}
	if files := (tlsfile.Files{CA: f.ZookeeperCA, Cert: f.ZookeeperCert, Key: f.ZookeeperKey}); f.ZookeeperTLS || files != (tlsfile.Files{}) {
		if config.TLS, err = files.Config(); err != nil {
			return config, fmt.Errorf("TLS for ZooKeeper: %w", err)
		}
	}
	return config, nil
}

// appnamePattern matches the names that are valid for a znode, an index and a directory.
var appnamePattern = regexp.MustCompile(`^[a-z0-9][a-z0-9_-]{0,63}$`)

type backends struct {
	coordinator cluster.Coordinator
	store       store.Store
}

func (f backendFlags) sharesCoordinator() bool {
	return len(trimList(f.Zookeeper)) > 0 || f.Redis != ""
}
func (f backendFlags) sharesStore() bool { return len(trimList(f.Elasticsearch)) > 0 }

func (f backendFlags) check() error {
	if len(trimList(f.Zookeeper)) > 0 && f.Redis != "" {
		return errors.New("give --zookeeper or --redis, not both")
	}
	return f.zookeeperFlags.check()
}

func (f zookeeperFlags) check() error {
	switch {
	case !appnamePattern.MatchString(f.Appname):
		return fmt.Errorf(`--appname %q must be up to 64 lower-case letters, digits, "-" and "_"`, f.Appname)
	case f.SessionTimeout < time.Second:
		return fmt.Errorf("--session-timeout %s is under 1s", f.SessionTimeout)
	}
	return nil
}

func (f backendFlags) open(log *zap.Logger) (backends, error) {
	data, err := f.openStore(log.Named("store"))
	if err != nil {
		return backends{}, err
	}
	coordinator, err := f.openCoordinator(log.Named("coordinator"))
	if err != nil {
		return backends{}, errors.Join(err, data.Close())
	}
	return backends{coordinator, data}, nil
}

func (f backendFlags) openStore(log *zap.Logger) (store.Store, error) {
	if !f.sharesStore() {
		return embedded.Open(filepath.Join(f.DataDir, f.Appname, "store"), log)
	}
	return elastic.Open(f.elasticConfig(), log)
}

func (f backendFlags) elasticConfig() elastic.Config {
	return elastic.Config{
		URLs: trimList(f.Elasticsearch), Prefix: f.Appname, BlockShards: f.ElasticsearchShards, CAFile: f.ElasticsearchCA,
		Username: f.ElasticsearchUser, Password: f.ElasticsearchPassword, APIKey: f.ElasticsearchAPIKey,
	}
}

func (f backendFlags) redisConfig() redis.Config {
	return redis.Config{URL: f.Redis, Root: f.Appname, SessionTimeout: f.SessionTimeout}
}

func (f backendFlags) openCoordinator(log *zap.Logger) (cluster.Coordinator, error) {
	switch {
	case !f.sharesCoordinator():
		return standalone.Open(filepath.Join(f.DataDir, f.Appname, "coordinator"))
	case f.Redis != "":
		goredis.SetLogger(redisLogger{log.Sugar()})
		return redis.Open(f.redisConfig(), log)
	}
	config, err := f.zookeeperConfig()
	if err != nil {
		return nil, err
	}
	config.OpenDirs, config.ServiceDigest = []string{transport.ItemsDir}, f.ZookeeperServiceDigest
	return zookeeper.Open(config, log)
}

// redisLogger logs the client library's messages at debug level, since they repeat our own errors.
type redisLogger struct{ *zap.SugaredLogger }

func (l redisLogger) Printf(_ context.Context, format string, args ...any) { l.Debugf(format, args...) }

func (b backends) close() error { return errors.Join(b.coordinator.Close(), b.store.Close()) }
