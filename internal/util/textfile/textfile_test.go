package textfile

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func save(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestOnlyAByteOrderMarkChangesTheText(t *testing.T) {
	for content, want := range map[string]string{
		"a下":                    "a下",
		"\xef\xbb\xbfa下":        "a下",
		"\xff\xfea\x00\x0b\x4e": "a下",
		"\xfe\xff\x00a\x4e\x0b": "a下",
		"\xb6\xa9\r\n":          "\xb6\xa9\r\n", // GBK
		"":                      "",
	} {
		whole, readErr := Read(save(t, content))
		streamed, err := io.ReadAll(NewReader(strings.NewReader(content)))
		if err := errors.Join(readErr, err); err != nil || string(whole) != want || string(streamed) != want {
			t.Errorf("%q: got %q and %q (%v), want %q", content, whole, streamed, err, want)
		}
	}
}

func TestASecretIsOneLineThatNoErrorQuotes(t *testing.T) {
	if got, err := Secret(save(t, "\ufeff open sesame \r\n\r\n")); got != "open sesame" {
		t.Errorf("got %q, %v", got, err)
	}
	for content, want := range map[string]string{"\r\n": "is empty", "user\nsesame": "several lines", "user\rsesame": "several lines"} {
		if _, err := Secret(save(t, content)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") {
			t.Errorf("%q: got %v, want %q", content, err, want)
		}
	}
	if _, err := Secret(filepath.Join(t.TempDir(), "missing")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file gives %v", err)
	}
}
