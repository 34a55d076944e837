package main

import (
	"fmt"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/util/textfile"
)

// AfterApply reads the file of each flag --X-file that has the tag "secret", and sets the flag --X to its content.
func (*commands) AfterApply(command *kong.Context) error {
	flags := command.Flags()
	for _, file := range flags {
		if !file.Tag.Has("secret") || file.Target.String() == "" {
			continue
		}
		flag := flags[slices.IndexFunc(flags, func(f *kong.Flag) bool { return f.Name+"-file" == file.Name })]
		secret, err := textfile.Secret(file.Target.String())
		if err != nil {
			return fmt.Errorf("--%s: %w", file.Name, err)
		}
		if flag.Target.String() != "" {
			return fmt.Errorf("give --%s or --%s, not both", flag.Name, file.Name)
		}
		flag.Target.SetString(secret)
	}
	return nil
}
