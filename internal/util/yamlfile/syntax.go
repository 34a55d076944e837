package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
	"go.yaml.in/yaml/v4"
)

// maxBrackets bounds JSON with comments, since its parser has no limit on nesting.
const maxBrackets = 200_000

// Parse reads JSON, JSON with comments and trailing commas, or else YAML. YAML also covers the single quotes
// and bare names that fastjson takes.
func Parse(text []byte) ([]*yaml.Node, error) {
	// YAML's parser refuses some of JSON, such as an escaped emoji.
	if json.Valid(text) {
		return []*yaml.Node{FromJSON(text)}, nil
	}
	var asJSON error
	switch start := bytes.TrimSpace(text); {
	case bytes.HasPrefix(start, []byte("<")):
		return nil, errors.New("it is XML or HTML, and only JSON and YAML are read")
	case bytes.HasPrefix(start, []byte("```")):
		return nil, errors.New("it is in a Markdown code block: remove the lines with ```")
	case len(start) > 0 && bytes.IndexByte([]byte("[{/"), start[0]) >= 0:
		var root *yaml.Node
		if root, asJSON = parseCommented(text); asJSON == nil {
			return []*yaml.Node{root}, nil
		}
		if _, hasLine := errors.AsType[*Mistake](asJSON); !hasLine { // it is over a limit
			return nil, asJSON
		}
	}
	documents, err := parseYAML(text)
	if _, named := errors.AsType[misreadError](err); err == nil || named {
		return documents, err
	}
	return nil, BlameCharacter(text, cmp.Or(asJSON, err))
}

func parseCommented(text []byte) (*yaml.Node, error) {
	if bytes.Count(text, []byte("["))+bytes.Count(text, []byte("{")) > maxBrackets {
		return nil, fmt.Errorf("it is not plain JSON, and with comments or trailing commas it may have %d lists and objects", maxBrackets)
	}
	// Comments become spaces, so the lines stay. The last comment needs an end of line.
	plain, err := hujson.Standardize(append(slices.Clone(text), '\n'))
	if err != nil {
		var line, column int
		_, _ = fmt.Sscanf(err.Error(), "hujson: line %d, column %d", &line, &column) // only its text has the place
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return nil, &Mistake{bytes.Count(bytes.TrimRight(text, " \t\r\n"), []byte("\n")) + 1, "the JSON ends too early: a bracket, a quote or a comment is not closed"}
		}
		return nil, &Mistake{line, fmt.Sprintf("it is not JSON at column %d: %.100s", column, cmp.Or(errors.Unwrap(err), err))}
	}
	if !json.Valid(plain) {
		return nil, fmt.Errorf("a file may be nested %d deep", maxDepth)
	}
	return FromJSON(plain), nil
}

func parseYAML(text []byte) (documents []*yaml.Node, err error) {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := decoder.Decode(&document)
		if problem, is := errors.AsType[*yaml.LoadError](err); is && problem.Mark.Line > 0 {
			message := "it is not YAML: " + problem.Message
			if from := problem.ContextMark.Line; from > 0 && from != problem.Mark.Line {
				message += fmt.Sprintf(", %s from line %d", problem.ContextMsg, from)
			}
			return nil, &Mistake{problem.Mark.Line, message}
		}
		if errors.Is(err, io.EOF) {
			return documents, nil
		}
		if err == nil {
			err = checkBare(&document, false)
		}
		if err != nil {
			return nil, err
		}
		documents = append(documents, document.Content...)
	}
}

// Characters that look like syntax, and are not. They come from web pages, word processors and Chinese keyboards.
const (
	oddSpaces  = "\u00a0\u2002\u2003\u2009\u200b\u202f\u3000\ufeff"
	curlyMarks = "“”‘’＂"
	wideMarks  = "：，｛｝［］－"
)

var plainMarks = strings.NewReplacer("：", ": ", "，", ",", "｛", "{", "｝", "}", "［", "[", "］", "]", "－", "-")

func describe(c rune) string {
	switch {
	case c == '\t':
		return "YAML takes no tab here: indent with spaces"
	case c == '\u00a0':
		return "it has a no-break space (U+00A0), as text from a web page does: write plain spaces"
	case strings.ContainsRune(oddSpaces, c):
		return fmt.Sprintf("it has a wide or invisible space (%U): write a plain one, or none", c)
	case strings.ContainsRune(curlyMarks, c):
		return fmt.Sprintf(`it has the typographic quote %c: write "`, c)
	}
	return fmt.Sprintf("it has the full-width %c: write %q", c, plainMarks.Replace(string(c)))
}

var (
	// oddValue and oddName match what YAML takes for part of an unquoted text, though its author did not mean that.
	oddValue = regexp.MustCompile(`^[` + oddSpaces + curlyMarks + `]|[` + oddSpaces + `]$`)
	oddName  = regexp.MustCompile(`[` + oddSpaces + curlyMarks + wideMarks + `]`)
	comment  = regexp.MustCompile(`(^|\s)(//|/\*)\s|^/\*.*\*/`)
)

// A misreadError is a mistake in text that YAML's parser takes.
type misreadError struct{ *Mistake }

func (e misreadError) Unwrap() error { return e.Mistake }

// checkBare refuses unquoted text that has swallowed a comment or a mistyped mark.
func checkBare(node *yaml.Node, isName bool) error {
	for i, child := range node.Content {
		if err := checkBare(child, node.Kind == yaml.MappingNode && i%2 == 0); err != nil {
			return err
		}
	}
	if node.Kind != yaml.ScalarNode || node.Style != 0 {
		return nil
	}
	pattern := oddValue
	if isName {
		pattern = oddName
	}
	message := ""
	switch odd := pattern.FindString(node.Value); {
	case odd != "":
		message = describe([]rune(odd)[0])
	case isName && strings.Contains(node.Value, "://"):
		message = "a URL stands where a key must: write the key, a colon and a space before it"
	case comment.MatchString(node.Value) || isName && (strings.HasPrefix(node.Value, "/") || strings.Contains(node.Value, "//")):
		message = "a comment with // or /* goes only with JSON that has all its names and texts in double quotes; in YAML write #"
	default:
		return nil
	}
	if !isName {
		message += ". If it is part of the value, put that in quotes"
	}
	return misreadError{&Mistake{node.Line, message}}
}

var (
	quotedOrComment = regexp.MustCompile(`"(\\.|[^"\\])*"|'[^']*'|(^|\s)(#|//).*`)
	// misplaced matches an odd character where syntax must be: not inside a value that follows a plain "name: ".
	misplaced  = regexp.MustCompile(`^[ -]*(\t)|^[^:]*?([` + oddSpaces + curlyMarks + wideMarks + `])|^[^:]*:([` + oddSpaces + `])`)
	jsonSyntax = regexp.MustCompile(`["\[{]`)
)

// BlameCharacter returns err, unless a mistyped character explains it. A parser notices one up to two lines later.
func BlameCharacter(text []byte, err error) error {
	mistake, is := errors.AsType[*Mistake](err)
	if !is {
		return err
	}
	number := 0
	for line := range bytes.Lines(text) {
		if number++; number > mistake.Line+1 {
			break
		} else if number < mistake.Line-2 {
			continue
		}
		bare := quotedOrComment.ReplaceAll(line, nil)
		odd := oddName.Find(bare)
		if !jsonSyntax.Match(line) {
			odd = nil
			if found := misplaced.FindSubmatch(bare); found != nil {
				odd = bytes.Join(found[1:], nil)
			}
		}
		if tabInJSON := string(odd) == "\t" && strings.Contains(mistake.Message, "JSON"); odd != nil && !tabInJSON {
			return &Mistake{number, describe(bytes.Runes(odd)[0])}
		}
	}
	return err
}
