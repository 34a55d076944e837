package sentinel

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

func TestAdviceGetsTheSpringPropertyWhereThereIsOne(t *testing.T) {
	for advice, want := range map[string]string{
		"Set -Dcsp.sentinel.log.use.pid=true, or -Dcsp.sentinel.log.dir.": "Set -Dcsp.sentinel.log.use.pid=true (Spring: spring.cloud.sentinel.log.switch-pid=true), " +
			"or -Dcsp.sentinel.log.dir (Spring: spring.cloud.sentinel.log.dir).",
		"Leave -Dcsp.sentinel.metric.flush.interval at 1": "Leave -Dcsp.sentinel.metric.flush.interval at 1",
	} {
		if got := WithSpring(advice); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestEveryTextThatNamesASettingGoesThroughWithSpring(t *testing.T) {
	checkout, wrapped := os.DirFS("../.."), 0
	check := func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case slices.Contains([]string{"internal/test", "internal/tools", "console/ui"}, name):
			return fs.SkipDir
		case entry.IsDir() || path.Ext(name) != ".go" || strings.HasSuffix(name, "_test.go") || name == "internal/sentinel/spring.go":
			return nil
		}
		source, err := fs.ReadFile(checkout, name)
		if err != nil || !strings.Contains(string(source), "csp.sentinel.") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.CallExpr:
				if function, ok := node.Fun.(*ast.SelectorExpr); ok && function.Sel.Name == "WithSpring" {
					wrapped++
					return false
				}
			case *ast.BasicLit:
				if WithSpring(node.Value) != node.Value && !strings.Contains(node.Value, "(Spring: spring.cloud.sentinel.") {
					t.Errorf("%s: pass %s through sentinel.WithSpring", name, node.Value)
				}
			}
			return true
		})
		return nil
	}
	for _, folder := range []string{"cmd", "console", "fetcher", "internal"} {
		if err := fs.WalkDir(checkout, folder, check); err != nil {
			t.Fatal(err)
		}
	}
	if wrapped == 0 {
		t.Error("no advice was found")
	}
}
