package tlsfile

import (
	"crypto/x509"
	"encoding/pem"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func certificateAndKey(t *testing.T) (cert, key string) {
	t.Helper()
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	der, err := x509.MarshalPKCS8PrivateKey(server.TLS.Certificates[0].PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})),
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}))
}

func TestFilesReadAlikeHoweverTheyWereSaved(t *testing.T) {
	cert, key := certificateAndKey(t)
	want := x509.NewCertPool()
	want.AppendCertsFromPEM([]byte(cert))
	for name, resave := range map[string]func(string) string{
		"clean":    func(s string) string { return s },
		"BOM":      func(s string) string { return "\uFEFF" + s },
		"CRLF":     strings.NewReplacer("\n", "\r\n").Replace,
		"indented": func(s string) string { return "  " + strings.ReplaceAll(s, "\n", " \n  ") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		config, err := Files{CA: save(t, resave(cert)), Cert: save(t, resave(cert)), Key: save(t, resave(key))}.Config()
		if err != nil {
			t.Errorf("%s: %v", name, err)
		} else if !config.RootCAs.Equal(want) || len(config.Certificates) != 1 {
			t.Errorf("%s: the roots or the client certificate differ from a clean file's", name)
		}
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	cert, key := certificateAndKey(t)
	for want, files := range map[string]Files{
		"read the CA file":         {CA: filepath.Join(t.TempDir(), "missing")},
		"holds no PEM certificate": {CA: save(t, key)},
		"give both":                {Cert: save(t, cert)},
		"load the certificate":     {Cert: save(t, key), Key: save(t, cert)},
	} {
		if _, err := files.Config(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
