package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/test/testbed/daemon"
)

const (
	chart         = "../../deploy/helm/muster"
	exampleValues = "--values=../../deploy/helm/example-values.yaml"
)

func helm(t *testing.T, args ...string) (string, error) {
	t.Helper()
	program := filepath.Join(daemon.ToolsDir(), "helm", "bin", "helm")
	if _, err := os.Stat(program); err != nil {
		daemon.Require(t, daemon.ErrNotInstalled)
	}
	output, err := exec.Command(program, args...).CombinedOutput()
	return string(output), err
}

// configure gives "muster serve" the variables that the pattern finds, with made-up secrets.
func configure(t *testing.T, text, pattern string) *serveCommand {
	t.Helper()
	secret := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secret, []byte("correct horse"), 0o600); err != nil {
		t.Fatal(err)
	}
	parsed := &commands{}
	parser := newParser(parsed)
	var known []string
	for _, flag := range parser.Model.Children[0].Flags {
		known = append(known, flag.Envs...)
	}
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		name, value := match[1], strings.ReplaceAll(match[2], "$(POD_IP)", "10.244.0.9")
		if strings.HasSuffix(name, "_FILE") {
			value = secret
		}
		t.Setenv(name, value)
		if !slices.Contains(known, name) {
			t.Errorf("%s is no flag of serve", name)
		}
	}
	_, err := parser.Parse([]string{"serve"})
	if err == nil {
		_, err = parsed.Serve.nodeConfig(false)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &parsed.Serve
}

func TestTheChartRendersSettingsThatANodeTakes(t *testing.T) {
	single := []string{"--set=image=muster,allowTargets={10.244.0.0/16},secrets.values.admin-password=12345678,flags.console-url=https://muster.example.com"}
	for kinds, values := range map[string][]string{
		"NetworkPolicy PodDisruptionBudget Service Service StatefulSet": {exampleValues},
		"PersistentVolumeClaim Secret Service Service StatefulSet":      single,
	} {
		t.Run(kinds, func(t *testing.T) {
			if output, err := helm(t, append([]string{"lint", "--strict", chart}, values...)...); err != nil {
				t.Fatal(output)
			}
			output, err := helm(t, append([]string{"template", "muster", chart}, values...)...)
			if err != nil {
				t.Fatal(output)
			}
			var got []string
			for _, match := range regexp.MustCompile(`(?m)^kind: (\w+)`).FindAllStringSubmatch(output, -1) {
				got = append(got, match[1])
			}
			slices.Sort(got)
			if strings.Join(got, " ") != kinds {
				t.Errorf("it renders %v", got)
			}
			serve := configure(t, output, `name: (MUSTER_\w+)\s+value: "(.*)"`)
			if clustered := values[0] == exampleValues; serve.AdminPassword != "correct horse" || serve.Advertise != "10.244.0.9:8080" ||
				serve.sharesStore() != clustered || !clustered && serve.ConsoleURL != "https://muster.example.com" || strings.Contains(output, "claimName") == clustered {
				t.Errorf("got %+v from\n%s", serve, output)
			}
		})
	}
}

func TestTheChartNamesWhatIsMissing(t *testing.T) {
	for setting, want := range map[string]string{
		"image=": "give image", "allowTargets=null": "give allowTargets", "secrets.existingKeys={redis}": "nobody could log in",
		"protectedPods[0].otherPorts=x": "open or closed", "protectedPods[0].otherPorts=open": "set portRanges",
		"protectedPods[0].otherPorts={8720}": "is a command port", "secrets.existingKeys={admin-password,tls.crt}": `"tls.crt" is no secret flag`,
		"secrets.existingName=": "needs secrets.existingName",
	} {
		if output, err := helm(t, "template", chart, exampleValues, "--set", setting); err == nil || !strings.Contains(output, want) {
			t.Errorf("with %s: got %.300s, want %q", setting, output, want)
		}
	}
}

func TestEverySecretOfTheChartReachesItsFlag(t *testing.T) {
	keys := []string{"tls-cert", "tls-key", "elasticsearch-ca", "zookeeper-ca", "zookeeper-cert", "zookeeper-key"}
	files := len(keys)
	for _, flag := range newParser(&commands{}).Model.Children[0].Flags {
		if key, twin := strings.CutSuffix(flag.Name, "-file"); twin {
			keys = append(keys, key)
		}
	}
	output, err := helm(t, "template", chart, exampleValues, "--set", "secrets.existingKeys={"+strings.Join(keys, ",")+"},flags.heartbeat-listen=:8081")
	if err != nil {
		t.Fatal(output)
	}
	for i, key := range keys {
		variable := "MUSTER_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
		if i >= files {
			variable += "_FILE"
		}
		if !regexp.MustCompile(variable + `\s+value: "/run/secrets/muster/` + key + `"`).MatchString(output) {
			t.Errorf("%s is not given as %s", key, variable)
		}
	}
	if strings.Count(output, "scheme: HTTPS") != 3 || !strings.Contains(output, "port: 8081, targetPort: heartbeats") {
		t.Errorf("with TLS it renders\n%s", output)
	}
}

func TestTheChartsAdvertisedAddressIsTakenInBothFamilies(t *testing.T) {
	for flag, want := range map[string]string{
		"10.244.0.9:8080": "10.244.0.9:8080", "fd00:10:244::9:8080": "[fd00:10:244::9]:8080", "[fd00::9]:80": "[fd00::9]:80", "fd00::9:80": "", ":::8080": "",
	} {
		if got, err := advertised(flag, binding{port: 8080}); (err != nil) != (want == "") || err == nil && got.String() != want {
			t.Errorf("%s: got %s, %v", flag, got, err)
		}
	}
}

func TestThePackagesExampleSettingsAreTaken(t *testing.T) {
	text, err := os.ReadFile("../../deploy/debian/default")
	if err != nil {
		t.Fatal(err)
	}
	if serve := configure(t, string(text), `#(MUSTER_\w+)=(.*)`); !serve.sharesStore() {
		t.Errorf("got %+v", serve)
	}
}
