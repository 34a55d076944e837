//go:build extra

package e2e

import "testing"

func TestEveryPageSaysWhenARequestIsSlowOrFails(t *testing.T) {
	s, _ := startDemo(t, t.TempDir())
	s.browse("/", "demo/requests", "MUSTER_EVERY_PAGE=1")
}
