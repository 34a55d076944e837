// Package textfile reads files that people have saved in an editor.
package textfile

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file's text without a byte order mark. A file that has one is
// converted to UTF-8.
func Read(path string) ([]byte, error) {
	raw, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// NewReader is Read for a file that is too large to hold.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// Secret returns a file's one line, without the spaces round it. No error quotes the file.
func Secret(path string) (string, error) {
	text, err := Read(path)
	switch secret := strings.TrimSpace(string(text)); {
	case err != nil:
		return "", err
	case secret == "":
		return "", fmt.Errorf("%s is empty", path)
	case strings.ContainsAny(secret, "\r\n"):
		return "", fmt.Errorf("%s has several lines, and must hold only the secret", path)
	default:
		return secret, nil
	}
}
