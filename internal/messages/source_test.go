package messages

import (
	"go/ast"
	goparser "go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/muster-metrics/muster/internal/sentinel"
)

var (
	// unread matches the files whose texts reach neither a page nor the command line's user as a message.
	unread = regexp.MustCompile(`_test\.go$|^\.|^(console/ui|examples|transport/|registry/skywalking|internal/(test|tools|demo|stockapi|messages|alerts/notice))`)
	// errorsOnly matches the files of which only the errors are messages. The rest is tables, help and metrics.
	errorsOnly = regexp.MustCompile(`^(cmd/|metric/|internal/history/exporter/|internal/cli/[^/]*$)`)
	// silent matches the functions whose arguments are no messages.
	silent = regexp.MustCompile(`^(panic|zap\.\w+|get|getTable|operation)$|\.(MustCompile|NewDesc|Warn|Info|Debug|Error|Set|HasPrefix|TrimPrefix|Contains)$`)
	// prose matches a text with a word beside a space, and labelled one that only names its cause, as in "--ca: %w".
	prose    = regexp.MustCompile(`(^|[^%\w])[A-Za-z]*[a-z]{2}[,:;.]? | [a-z]{2}`)
	labelled = regexp.MustCompile(`^[\w-]+: %[sw]$`)
	anyVerb  = regexp.MustCompile(`%[-+#0]*[\d*]*(\.[\d*]*)?[a-zA-Z%]`)
)

// A sourceText is a string of the source, as a format.
type sourceText struct {
	file, format string
	isMessage    bool
}

// sourceTexts returns the strings of all Go files, in their order.
func sourceTexts(t *testing.T) (texts []sourceText) {
	t.Helper()
	const root = "../.."
	err := fs.WalkDir(os.DirFS(root), ".", func(path string, file fs.DirEntry, err error) error {
		switch {
		case err != nil || path == ".":
			return err
		case unread.MatchString(path) && file.IsDir():
			return fs.SkipDir
		case unread.MatchString(path) || filepath.Ext(path) != ".go":
			return nil
		}
		tree, err := goparser.ParseFile(token.NewFileSet(), filepath.Join(root, path), nil, goparser.SkipObjectResolution)
		if err == nil {
			texts = append(texts, textsOf(path, tree)...)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return texts
}

func textsOf(path string, tree *ast.File) (texts []sourceText) {
	joined := map[ast.Node]bool{}
	ast.PreorderStack(tree, nil, func(node ast.Node, parents []ast.Node) bool {
		switch node := node.(type) {
		case *ast.ImportSpec, *ast.StructType:
			return false
		case *ast.KeyValueExpr:
			return !slices.Contains([]string{"Help", "Description"}, types.ExprString(node.Key))
		case *ast.BasicLit, *ast.BinaryExpr:
			if joined[node] {
				return true
			}
			format := formatOf(node.(ast.Expr), joined)
			isError, isSilent := false, false
			for i, parent := range parents {
				if call, is := parent.(*ast.CallExpr); is {
					name, isOwn := types.ExprString(call.Fun), i == len(parents)-1
					isError = isError || strings.HasSuffix(name, "Errorf") || name == "errors.New"
					isSilent = isSilent || silent.MatchString(name) && (isOwn || name == "panic")
					if isOwn && name == "fmt.Sprint" && node != call.Args[len(call.Args)-1] {
						format += "%s"
					} else if isOwn && name == "sentinel.WithSpring" {
						format = sentinel.WithSpring(format)
					}
				}
			}
			format = strings.ReplaceAll(strings.TrimSpace(format), `"%s"`, "%q")
			isProse := prose.MatchString(format) && !labelled.MatchString(format) && !strings.Contains(format, "\r\n") // that is a protocol
			texts = append(texts, sourceText{path, format, isProse && !isSilent && (isError || !errorsOnly.MatchString(path))})
		}
		return true
	})
	return texts
}

// formatOf returns a string, or a sum of strings, as one format with plain verbs. It notes the nodes that it has used.
func formatOf(node ast.Expr, joined map[ast.Node]bool) string {
	if sum, is := node.(*ast.BinaryExpr); is && sum.Op == token.ADD {
		joined[sum] = true
		return formatOf(sum.X, joined) + formatOf(sum.Y, joined)
	}
	literal, is := node.(*ast.BasicLit)
	if !is || literal.Kind != token.STRING {
		return "%s"
	}
	joined[literal] = true
	text, _ := strconv.Unquote(literal.Value) // it has compiled
	return anyVerb.ReplaceAllStringFunc(text, func(found string) string {
		if last := found[len(found)-1:]; strings.ContainsAny(last, "qdw%") {
			return "%" + last
		}
		return "%s"
	})
}
