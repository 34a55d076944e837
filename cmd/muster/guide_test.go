package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
)

const chineseGuide = "guide.zh-CN.md"

// allIn returns the first group of each match.
func allIn(text, pattern string) (found []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	return found
}

func visitFlags(parser *kong.Kong, visit func(*kong.Flag)) {
	_ = kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error { // the function returns no error
		if flag, is := node.(*kong.Flag); is {
			visit(flag)
		}
		return next(nil)
	})
}

func TestTheChineseGuidesCommandsParse(t *testing.T) {
	guide := strings.ReplaceAll(readManual(t, chineseGuide), "\\\n", "")
	t.Chdir(t.TempDir())
	for _, name := range allIn(guide, `(\w+\.(?:txt|yaml))`) {
		if err := os.WriteFile(name, []byte("long-enough"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	lines := allIn(guide, "(?m)(?:^|[` ])muster ((?:'[^']*'|[^#>`\n])+)")
	if len(lines) < 30 {
		t.Fatalf("found only %q", lines)
	}
	t.Setenv("MUSTER_PASSWORD", "long-enough") // or --user would ask for it
	parser := newParser(&commands{})
	for _, command := range lines {
		// A parser remembers which flags were ever given, and would take them for a conflict.
		visitFlags(parser, func(flag *kong.Flag) { flag.Set = false })
		if _, err := parser.Parse(allIn(command, `('[^']*'|\S+)`)); err != nil {
			t.Errorf("muster %s: %v", command, err)
		}
	}
}

func TestTheChineseGuidesFlagsCodesAndLinksExist(t *testing.T) {
	guide, known := readManual(t, chineseGuide), map[string]bool{}
	parser, _ := sharedParser()
	visitFlags(parser, func(flag *kong.Flag) {
		known["--"+flag.Name] = true
		for _, variable := range flag.Envs {
			known[variable] = true
		}
	})
	for _, name := range allIn(guide, `(--[a-z][a-z-]*|MUSTER_\w+)`) {
		if !known[name] {
			t.Errorf("there is no %s", name)
		}
	}
	for _, code := range allIn(guide, "(?m)^\\| (`[a-z_]+`) \\|") {
		if !strings.Contains(readManual(t, "diagnosis.md"), "| "+code+" |") {
			t.Errorf("there is no code %s", code)
		}
	}
	for _, page := range allIn(guide, `\]\(([^#)]+)`) {
		if _, err := os.Stat(filepath.Join("../../docs", page)); err != nil {
			t.Error(err)
		}
	}
}
