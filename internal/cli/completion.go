package cli

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/alecthomas/kong"
	"github.com/posener/complete"
	"github.com/willabides/kongplete"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/util/textfile"
)

// Completion is the command "muster completion".
type Completion struct {
	Shell string `arg:"" enum:"bash,zsh,fish" help:"bash, zsh or fish."`
}

// Each script has the shell run muster with the line so far in COMP_LINE.
var completionScripts = map[string]string{
	"bash": "complete -o default -C muster muster",
	"zsh":  "(( $+functions[compdef] )) || { autoload -U compinit && compinit }\nautoload -U bashcompinit && bashcompinit\ncomplete -o default -C muster muster",
	"fish": "complete -c muster -f -a '(COMP_LINE=(commandline -cp) muster)'",
}

// Run prints what to load into the shell.
func (c *Completion) Run(command *kong.Context) error {
	_, err := fmt.Fprintln(command.Stdout, completionScripts[c.Shell])
	return err
}

// Complete answers a shell that asks for completions, and then exits. Otherwise it does nothing.
func Complete(parser *kong.Kong) {
	// Shells count the cursor's place in characters, and the library in bytes.
	if at, err := strconv.Atoi(os.Getenv("COMP_POINT")); err == nil && at >= 0 {
		line := []rune(os.Getenv("COMP_LINE"))
		_ = os.Setenv("COMP_POINT", strconv.Itoa(len(string(line[:min(at, len(line))])))) // the name is valid
	}
	kongplete.Complete(parser, kongplete.WithPredictors(map[string]complete.Predictor{
		"app":     complete.PredictFunc(predictApps),
		"measure": complete.PredictFunc(predictMeasures),
		"sort":    complete.PredictSet(append(api.MeasureNames(), "name")...),
		"kind":    complete.PredictSet("flow", "degrade", "system", "authority", "param-flow", "gateway-api", "gateway-flow"),
		"time":    complete.PredictSet("now", "15m", "1h", "1d", "7d", "today", "yesterday"),
		"day":     complete.PredictSet("today", "yesterday"),
		"step":    complete.PredictSet("1s", "10s", "1m", "5m", "1h", "1d"),
		"zone":    complete.PredictSet("UTC", "local"),
	}))
}

// predictMeasures completes the last of a list.
func predictMeasures(line complete.Args) []string {
	names := api.MeasureNames()
	for i, name := range names {
		names[i] = line.Last[:strings.LastIndex(line.Last, ",")+1] + name
	}
	return names
}

// plainWord matches the names that are safe on a shell's command line without quotes. App names are untrusted, since
// anyone can announce one.
var plainWord = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

func predictApps(line complete.Args) []string {
	address := cmp.Or(os.Getenv("MUSTER_URL"), defaultURL)
	for i, word := range line.Completed {
		if value, has := strings.CutPrefix(word, "--url="); has {
			address = value
		} else if i > 0 && line.Completed[i-1] == "--url" {
			address = word
		}
	}
	node, err := url.Parse(strings.Trim(address, `"'`))
	if err != nil || strings.HasPrefix(line.Last, "-") {
		return nil
	}
	inFile, _ := textfile.Secret(os.Getenv("MUSTER_TOKEN_FILE"))
	return plainApps(Node{URL: node, Token: cmp.Or(os.Getenv("MUSTER_TOKEN"), inFile)})
}

// plainApps returns the app names that match plainWord, or none if the node is slow or down.
func plainApps(node Node) (names []string) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	page, _ := appPages.read(ctx, node, parameters(), pageRows, newProgress(nil, true))
	for _, app := range page.Apps {
		if plainWord.MatchString(app.App) {
			names = append(names, app.App)
		}
	}
	return names
}
