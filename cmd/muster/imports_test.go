package main

import (
	"os/exec"
	"regexp"
	"slices"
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

func TestImportsPointOneWay(t *testing.T) {
	// A package depends on none in a later layer, not even through one that is in no layer.
	layers := []string{
		"metric|cluster", "store|shard|internal/sentinel|transport", "scheduler|registry",
		"internal/machines/discovery|internal/history/rollup", "fetcher|internal/history/query", "internal/stockapi", "console", "internal/node", "cmd",
	}
	known := map[string]int{}
	layerOf := func(path string) int {
		if _, found := known[path]; !found {
			known[path] = slices.IndexFunc(layers, func(layer string) bool { return matches(layer, path) })
		}
		return known[path]
	}
	for path, deps := range packages(t, "Deps") {
		for _, dep := range deps {
			if own := layerOf(path); own >= 0 && layerOf(dep) > own {
				t.Errorf("%s depends on %s", path, dep)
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
