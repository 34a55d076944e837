// Package buildinfo tells which build of Muster is running.
package buildinfo

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
)

// Version returns the module's version as the Go toolchain stamped it: the
// commit's tag, or else a pseudo-version with its time and hash.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return cmp.Or(info.Main.Version, "(devel)")
	}
	return "(devel)"
}

// Describe returns the version with the commit, if known, the toolchain and the platform.
func Describe() string {
	var facts []string
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" || setting.Key == "vcs.time" {
				facts = append(facts, setting.Value)
			}
		}
	}
	facts = append(facts, runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return fmt.Sprintf("%s (%s)", Version(), strings.Join(facts, ", "))
}
