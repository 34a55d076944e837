package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/access"
	"github.com/muster-metrics/muster/internal/sentinel"
)

// sharedParser is built once, since that takes far longer than parsing. Each Parse resets every flag.
var sharedParser = sync.OnceValues(func() (*kong.Kong, *commands) {
	parsed := &commands{}
	return newParser(parsed), parsed
})

// parseArgs must not be called from parallel tests.
func parseArgs(args ...string) (commands, error) {
	parser, parsed := sharedParser()
	_, err := parser.Parse(args)
	return *parsed, err
}

func parse(t *testing.T, args string) *serveCommand {
	t.Helper()
	parsed, err := parseArgs(strings.Fields("serve " + args)...)
	if err != nil {
		t.Fatal(err)
	}
	return &parsed.Serve
}

func TestBadFlagsNameTheirCause(t *testing.T) {
	refused := func(args, cause string) {
		t.Helper()
		// Flags that pass would start a node, which the ended context stops.
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		serve := parse(t, "--listen 127.0.0.1:0 --allow-targets 127.0.0.0/8 --data-dir "+t.TempDir()+" "+args)
		if err := serve.Run(ctx); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", args, err, cause)
		}
	}
	refused("--admin-password short", "from 8 characters")
	refused("--admin-password long-enough --no-login", "--no-login goes with neither")
	refused("--reset-admin", "needs --admin-password-file")
	refused("--heartbeat-token a/b", "letters and digits")
	refused("--trusted-proxies proxy", `--trusted-proxies: "proxy" is not a network`)
	refused("--tls-cert cert.pem", "both --tls-cert and --tls-key")
	refused("--tls-cert cert.pem --tls-key key.pem", "cert.pem")
	refused("--heartbeat-listen 127.0.0.1:0", "only with --tls-cert")
	refused("--oidc-issuer http://127.0.0.1:1 --oidc-client-id a", "at least one --oidc-role")
	refused("--oidc-role sre=boss", "GROUP=ROLE")
	refused("--grpc-listen :0", "--agent-token")
	refused("--listen 8080", "--listen")
	refused("--advertise host:80", "--advertise")
	refused("--allow-targets 10.0.0.0/33", `"10.0.0.0/33" is not a network`)
	refused("--allow-targets ::ffff:127.0.0.0/104", "as an IPv4 network")
	refused("--rewrite-address 127.0.0.2=host", `--rewrite-address "127.0.0.2=host"`)
	refused("--import-dashboard 127.0.0.1:1", "--import-dashboard: the dashboard's URL")
	refused("--import-dashboard http://127.0.0.1:1 --dashboard-password-file missing.txt", "missing.txt")
	refused("--nacos 127.0.0.1:1", "--nacos: a URL must start with http://")
	refused("--nacos http://u:p@127.0.0.1:1/nacos", "--nacos: a URL may not hold a user or a password")
	refused("--nacos-username u", "need --nacos")
	refused("--nacos http://127.0.0.1:1 --nacos-username u", "both --nacos-username and --nacos-password")
	refused("--nacos http://127.0.0.1:1 --nacos-secret-key k", "both --nacos-access-key and --nacos-secret-key")
	refused("--nacos http://127.0.0.1:1 --nacos-namespace 生产", "not the display name")
	refused("--apollo http://127.0.0.1:1 --apollo-token t", "all of --apollo, --apollo-token and --apollo-operator")
	refused("--apollo http://u:p@127.0.0.1:1 --apollo-token t --apollo-operator o", "--apollo: a URL may not hold")
	refused("--path-prefix /shop", "like shop=/sentinel")
	refused("--backfill=-1s", "--backfill")
	refused("--keep-blocks 10m", "--keep-blocks 10m is under 1h")
	refused("--keep-minutes 2D", "--keep-minutes 2D is shorter than --keep-blocks")
	refused("--keep-hours long", "--keep-hours: \"long\" is not a length")
	refused("--keep-blocks 1h --backfill 2h", "--backfill")
	refused("--base-path /a/../b", "--base-path")
	refused("--prometheus-resources 501", "between 0 and 500")
	refused("--appname Muster", "lower-case")
	refused("--roles console", "needs every role")
	refused("--roles cook", `"cook" is not one of`)
	refused("--zookeeper 127.0.0.1:1 --redis redis://127.0.0.1:1", "not both")
	refused("--zookeeper 127.0.0.1:1 --zookeeper-ca missing.pem", "missing.pem")
	refused("--elasticsearch 127.0.0.1:1", "http[s]://host")
	refused("--session-timeout 10ms", "--session-timeout")
}

func TestTheEnvironmentSetsFlagsAsPeopleTypeThem(t *testing.T) {
	t.Setenv("MUSTER_ALLOW_TARGETS", " 127.0.0.1 , 127.1.2.3/16,")
	t.Setenv("MUSTER_ROLES", "Console, FETCHER,registry")
	t.Setenv("MUSTER_BASE_PATH", "sentinel/")
	t.Setenv("MUSTER_BACKFILL", "1h")
	config, err := parse(t, "--backfill 2m").nodeConfig(true)
	got := fmt.Sprint(config.AllowTargets, config.Roles, " ", config.BasePath, " ", config.Backfill)
	if want := "[127.0.0.1/32 127.1.0.0/16] [console fetcher registry] /sentinel 2m0s"; err != nil || got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestLoopbackTargetsAreAllowedOnlyOnLoopback(t *testing.T) {
	for _, loopback := range []bool{true, false} {
		config, err := parse(t, "--no-login").nodeConfig(loopback)
		refusal := sentinel.Guard{Allowed: config.AllowTargets}.Check(netip.MustParseAddrPort("127.0.0.1:8719"))
		if err != nil || (refusal == nil) != loopback {
			t.Errorf("listening on loopback is %t, and dialling it gives %v (%v)", loopback, refusal, err)
		}
	}
}

func TestALoginIsNeededUnlessOnlyThisMachineCanCall(t *testing.T) {
	mode := func(loopback bool, args string, want access.Mode) {
		t.Helper()
		if config, err := parse(t, args).nodeConfig(loopback); err != nil || config.Access.Mode != want {
			t.Errorf("loopback=%t %s: got %q (%v), want %q", loopback, args, config.Access.Mode, err, want)
		}
	}
	mode(true, "", access.OnceUsersExist)
	mode(false, "", access.Always)
	mode(false, "--no-login", access.Never)
	mode(true, "--trusted-proxies 127.0.0.1", access.Always)
	mode(true, "--admin-password long-enough", access.Always)
	mode(true, `--oidc-issuer http://127.0.0.1:1 --oidc-client-id a --oidc-role cn=sre\,ou=x=Editor:shop`, access.Always)
}

func TestSecretsComeFromFilesHoweverTheyWereSaved(t *testing.T) {
	file := filepath.Join(t.TempDir(), "secret")
	save := func(text string) {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, text := range []string{"s3cret", "\ufeff s3cret \r\n\r\n", "\xff\xfes\x003\x00c\x00r\x00e\x00t\x00\n\x00"} {
		save(text)
		t.Setenv("MUSTER_REDIS_FILE", file)
		if serve := parse(t, "--admin-password-file "+file); serve.AdminPassword != "s3cret" || serve.Redis != "s3cret" {
			t.Errorf("%q gives %q and %q", text, serve.AdminPassword, serve.Redis)
		}
	}
	for text, cause := range map[string]string{"\n": "is empty", "s3cret\nmore": "several lines", "s3cret": "not both"} {
		save(text)
		_, err := parseArgs("serve", "--agent-token", "t", "--agent-token-file", file)
		if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v, want %q", text, err, cause)
		}
	}
}

func TestTheBackEndsAddressesAreReserved(t *testing.T) {
	s := parse(t, "--zookeeper zk,127.0.0.2:2182 --elasticsearch http://search:9200,https://unknown").servers(nil)
	s.lookUp = func(_ context.Context, _, host string) ([]netip.Addr, error) {
		ip, known := map[string]string{"zk": "127.0.0.3", "search": "::ffff:127.0.0.4", "127.0.0.2": "127.0.0.2"}[host]
		if !known {
			return nil, errors.New("no such host")
		}
		return []netip.Addr{netip.MustParseAddr(ip)}, nil
	}
	for address, want := range map[string]bool{
		"127.0.0.3:2181": true, "127.0.0.2:2182": true, "127.0.0.4:9200": true, "127.0.0.9:443": true,
		"127.0.0.2:2181": false, "127.0.0.4:8719": false,
	} {
		if got := s.contains(netip.MustParseAddrPort(address)); got != want {
			t.Errorf("%s is reserved: got %t", address, got)
		}
	}
}

func TestTheDoctorDialsWhatANodeWould(t *testing.T) {
	check := func(source, address string, allowed bool) {
		t.Helper()
		guard, err := (&doctorCommand{}).guard(source)
		if refusal := guard.Check(netip.MustParseAddrPort(address)); err != nil || (refusal == nil) != allowed {
			t.Errorf("with the fleet from %s, dialling %s gives %v (%v)", source, address, refusal, err)
		}
	}
	check("http://10.0.0.9:8080", "10.0.0.5:8719", true)
	check("http://10.0.0.9:8080", "10.0.0.9:8080", false)
	check("http://10.0.0.9:8080", "127.0.0.1:8719", false)
	check("http://10.0.0.9:8080", "192.0.2.1:8719", false)
	check("http://127.0.0.1:8080", "127.0.0.1:8719", true)
}

func TestTheDemoIgnoresTheEnvironment(t *testing.T) {
	t.Setenv("MUSTER_ZOOKEEPER", "127.0.0.1:1")
	serve, err := defaultServe()
	if err != nil || serve.sharesCoordinator() || serve.Backfill != 10*time.Minute {
		t.Errorf("got %+v (%v)", serve, err)
	}
}

func readManual(t *testing.T, page string) string {
	t.Helper()
	manual, err := os.ReadFile("../../docs/" + page)
	if err != nil {
		t.Fatal(err)
	}
	return string(manual)
}

func TestTheManualHasEveryFlag(t *testing.T) {
	manual := readManual(t, "configuration.md")
	for _, command := range newParser(&commands{}).Model.Children {
		for _, flag := range command.Flags {
			if (command.Name == "serve" || command.Name == "announce") && !regexp.MustCompile("`--"+flag.Name+"[ `]").MatchString(manual) {
				t.Errorf("--%s is missing", flag.Name)
			}
		}
	}
}
