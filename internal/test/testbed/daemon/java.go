package daemon

import (
	"os/exec"
	"slices"
)

// QuickJVM are the options with which a JVM takes the least CPU over a few minutes. Later options override them.
var QuickJVM = []string{
	"-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-XX:+UnlockDiagnosticVMOptions", "-XX:-BytecodeVerificationRemote",
}

// Java returns the command that runs java with QuickJVM and the arguments.
func Java(args ...string) *exec.Cmd { return exec.Command("java", slices.Concat(QuickJVM, args)...) }
