package textfile

import (
	"fmt"
	"strings"
)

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
