package searchserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

// A Flavour is a make of server.
type Flavour string

// Only SecuredElasticsearch asks for a login.
const (
	OpenSearch           Flavour = "opensearch"
	Elasticsearch        Flavour = "elasticsearch"
	SecuredElasticsearch Flavour = "secured-elasticsearch"
)

// Keep these in step with scripts/install-test-tools.
const openSearchVersion, elasticsearchVersion = "2.19.1", "8.19.7"

// Default is Elasticsearch, or OpenSearch where the installer found that Maven does not serve that.
func Default() Flavour {
	if _, err := os.Stat(filepath.Join(daemon.ToolsDir(), "elasticsearch-"+elasticsearchVersion+".not-served")); err == nil {
		return OpenSearch
	}
	return Elasticsearch
}

// SecuredElasticsearch has two users, with one password. The distribution lacks
// a module that more users and API keys would need.
const (
	Superuser = "admin"
	// LimitedUser has only the privileges that docs/elasticsearch.md asks for,
	// on the names that start with LimitedPrefix.
	LimitedUser   = "muster"
	LimitedPrefix = "test-"
	Password      = "correct-horse"
)

const (
	commonSettings = `
discovery.type: single-node
network.host: 127.0.0.1
http.port: 0
transport.port: 0
node.portsfile: true
cluster.routing.allocation.disk.threshold_enabled: false
cluster.info.update.interval: 10s
path.data: %q
path.logs: %q
`
	securitySettings = `
xpack.security.enabled: %t
xpack.security.autoconfiguration.enabled: false
`
	roles = `
muster:
  cluster: [manage_index_templates]
  indices:
    - names: ["` + LimitedPrefix + `*"]
      privileges: [manage, read, write]
`
	logSettings = `
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = %d %p %c{1} %m%n
rootLogger.level = info
rootLogger.appenderRef.console.ref = console
`
)

// command writes the server's configuration under dir, and returns what starts it.
func (f Flavour) command(dir string, jvmOptions []string) (*exec.Cmd, error) {
	product, version, variablePrefix := "opensearch", openSearchVersion, "OPENSEARCH_"
	settings := fmt.Sprintf(commonSettings, filepath.Join(dir, "data"), filepath.Join(dir, "logs"))
	if f != OpenSearch {
		product, version, variablePrefix = "elasticsearch", elasticsearchVersion, "ES_"
		settings += fmt.Sprintf(securitySettings, f == SecuredElasticsearch)
	}
	tools, err := filepath.Abs(daemon.ToolsDir())
	if err != nil {
		return nil, err
	}
	program := filepath.Join(tools, product+"-"+version, "bin", product)
	if _, err := os.Stat(program); err != nil {
		return nil, fmt.Errorf("%s is %w, or set %s", program, daemon.ErrNotInstalled, URLVariable)
	}

	for _, name := range []string{"config", "data", "logs", "tmp"} {
		if err := os.Mkdir(filepath.Join(dir, name), 0o700); err != nil {
			return nil, err
		}
	}
	for name, content := range map[string]string{
		product + ".yml":    settings,
		"log4j2.properties": logSettings,
		"roles.yml":         roles,
		"users":             Superuser + ":" + Password + "\n" + LimitedUser + ":" + Password,
		"users_roles":       "superuser:" + Superuser + "\nmuster:" + LimitedUser,
		"jvm.options":       "-Xms512m\n-Xmx512m\n-Djava.io.tmpdir=" + filepath.Join(dir, "tmp") + "\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, "config", name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	cmd := exec.Command(program)
	cmd.Dir = dir
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"),
		variablePrefix + "JAVA_HOME=" + filepath.Join(tools, "search-jdk"),
		variablePrefix + "PATH_CONF=" + filepath.Join(dir, "config"),
		variablePrefix + "TMPDIR=" + filepath.Join(dir, "tmp"),
		variablePrefix + "JAVA_OPTS=" + strings.Join(slices.Concat(daemon.QuickJVM, jvmOptions), " "),
		"CLI_JAVA_OPTS=" + strings.Join(daemon.QuickJVM, " "), // for Elasticsearch's launcher
	}
	return cmd, nil
}
