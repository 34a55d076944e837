package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/muster-metrics/muster/"

// packages returns each of the module's packages with a field of "go list", such as its imports.
func packages(t *testing.T, field string) map[string][]string {
	t.Helper()
	output, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .`+field+` " "}}`, "../../...").Output()
	if err != nil {
		t.Fatal(err)
	}
	lists := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(string(output), module, "./")) {
		fields := strings.Fields(line)
		lists[fields[0]] = fields[1:]
	}
	return lists
}

func matches(pattern, path string) bool {
	return regexp.MustCompile(`^\./(` + pattern + `)($|/)`).MatchString(path)
}

// layers ranks every folder, the highest first. A folder imports only its own packages, and those of lower layers.
var layers = [][]string{
	{"cmd", "examples", "internal/tools"},
	{"internal/test"},
	{"internal/node"},
	{"console", "internal/cli"},
	{"internal/stockapi", "internal/live", "internal/demo"},
	{"internal/api"},
	{"internal/safecopy"},
	{"internal/alerts"},
	{"fetcher", "internal/rules"},
	{"internal/machines", "internal/history"},
	{"transport/gosentinel"},
	{"internal/sentinel", "internal/access"},
	{"transport", "internal/peer", "scheduler", "registry"},
	{"shard"},
	{"cluster", "store"},
	{"internal/util", "internal/messages", "metric"},
}

// folderOf returns the longest folder in layers that holds the package, or "", and that folder's layer.
func folderOf(path string) (folder string, layer int) {
	for i, folders := range layers {
		for _, f := range folders {
			if strings.HasPrefix(path+"/", "./"+f+"/") && len(f) > len(folder) {
				folder, layer = f, i
			}
		}
	}
	return folder, layer
}

func TestImportsPointOneWay(t *testing.T) {
	for path, imports := range packages(t, "Imports") {
		folder, layer := folderOf(path)
		if folder == "" {
			t.Errorf("%s has no rank: put it into a folder that has, or add one to layers and to CONTRIBUTING.md", path)
		}
		for _, imported := range imports {
			if theirs, theirLayer := folderOf(imported); theirs != "" && theirs != folder && theirLayer <= layer {
				t.Errorf("%s imports %s, which is not in a lower layer", path, imported)
			}
		}
	}
}

func TestPackagesLinkOnlyWhatTheyShould(t *testing.T) {
	const backEnds = `cluster/(zookeeper|redis|standalone)|store/(elastic|embedded)`
	deps := packages(t, "Deps")
	for path, forbidden := range map[string]string{
		"./transport/gosentinel": `store|scheduler|shard|registry|fetcher|console|cluster/(redis|standalone)`,
		"./scheduler":            `metric|store|transport|internal/sentinel|` + backEnds,
		"./registry":             `internal/sentinel|` + backEnds,
		"./internal/node":        backEnds,
		"./cmd/muster":           `internal/test`,
	} {
		if len(deps[path]) == 0 {
			t.Errorf("there is no package %s", path)
		}
		for _, dep := range deps[path] {
			if matches(forbidden, dep) {
				t.Errorf("%s links %s", path, dep)
			}
		}
	}
}

func TestEveryPackageThatOutsidersCanImportIsPromised(t *testing.T) {
	manual := readManual(t, "stability.md")
	for path, files := range packages(t, "GoFiles") {
		if len(files) > 0 && !matches(`cmd|examples|(.*/)?internal`, path) && !strings.Contains(manual, "`"+path[2:]+"`") {
			t.Errorf("move %s into internal, or add it to docs/stability.md", path)
		}
	}
}
