package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/alecthomas/kong"

	"github.com/muster-metrics/muster/internal/api"
	"github.com/muster-metrics/muster/internal/rules/rule"
	"github.com/muster-metrics/muster/internal/rules/rulebook"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

// PreviewFlags holds the flags that show a change before it is made.
type PreviewFlags struct {
	DryRun bool `help:"Check and compare, and change nothing."`
	Ask    bool `help:"Show the change, and make it only if you answer yes and the rules are still as shown."`
}

// ChangeFlags holds the flags of every command that makes a version of one kind.
type ChangeFlags struct {
	ReasonFlag
	WaitFlag
	PreviewFlags
	IfVersion int64 `placeholder:"N" help:"Refuse the change unless this is the latest version, as --dry-run gives it."`
	Shared    bool  `help:"Make the change although other apps or kinds read the same config."`
}

// GuardFlags holds the flags that limit a change.
type GuardFlags struct {
	ChangeFlags
	ExpiresIn string `placeholder:"LENGTH" help:"Undo the change after this time, such as 30m."`
	Expiry    string `placeholder:"stays|ends" help:"What becomes of the expiry of a temporary rule that the change touches."`
	Canary    int    `placeholder:"PERCENT" help:"Give the change only to this share of the machines, until it is promoted. 100 promotes."`
	Judge     string `placeholder:"LENGTH" help:"Judge the canary for this long, such as 5m. It is then promoted, aborted, or left to you."`
}

func (g GuardFlags) guarded() api.RuleGuarded {
	return api.RuleGuarded{IfVersion: g.IfVersion, Reason: g.Reason, ExpiresIn: g.ExpiresIn, Expiry: rulebook.ExpiryChoice(g.Expiry), CanaryPercent: g.Canary, Judge: g.Judge}
}

// A ruleChange is one request about one list, and its latest outcome.
type ruleChange struct {
	app  string
	kind rule.Kind
	// guard is the part of the request that previews and confirmations set.
	guard   api.RuleGuarded
	submit  func(context.Context, api.RuleGuarded) (api.RuleOutcome, error)
	outcome api.RuleOutcome
}

func (c *ruleChange) preview(ctx context.Context) (err error) {
	guard := c.guard
	guard.DryRun = true
	c.outcome, err = c.submit(ctx, guard)
	return err
}

func (c *ruleChange) print(out io.Writer, dryRun bool) error {
	err := printOutcome(out, c.app, c.kind, c.outcome, dryRun)
	if err == nil && c.outcome.Latest != 0 {
		return Conflict.Errorf("the %s rules of %q have been changed since, and are at version %d", c.kind, c.app, c.outcome.Latest)
	}
	return err
}

func printPreviews(out io.Writer, changes []*ruleChange) (err error) {
	for _, c := range changes {
		err = cmp.Or(err, c.print(out, true))
	}
	return err
}

// carryOut saves the changes, and waits until they are verified. With --dry-run or --ask they must have been previewed.
func (r *Rules) carryOut(ctx context.Context, command *kong.Context, f ChangeFlags, changes ...*ruleChange) (err error) {
	if f.DryRun || f.Ask {
		if err := printPreviews(command.Stdout, changes); err != nil {
			return err
		}
	}
	if f.DryRun {
		if len(changes) == 1 && changes[0].outcome.Changed {
			fmt.Fprintf(command.Stderr, "To make just this change, give --if-version %d in place of --dry-run.\n", changes[0].guard.IfVersion)
		}
		return nil
	}
	if f.Ask && slices.ContainsFunc(changes, func(c *ruleChange) bool { return c.outcome.Changed }) {
		if err := r.confirm(ctx, command); err != nil {
			return err
		}
	}
	for _, c := range changes {
		c.guard.Shared = f.Shared || f.Ask && len(c.outcome.Reaches) > 0
		if f.Ask && c.outcome.Canary != nil {
			c.guard.CanaryMachines = c.outcome.Canary.Machines
		}
		c.outcome, err = c.submit(ctx, c.guard)
		switch {
		case StatusOf(err) == Unreachable && len(changes) > 1:
			return fmt.Errorf("%w. The change of the %s rules of %q may be saved: muster rules diff shows what is left to do", err, c.kind, c.app)
		case StatusOf(err) == Unreachable:
			return fmt.Errorf("%w. The change of the %s rules of %q may be saved: to repeat it safely, add --if-version %d", err, c.kind, c.app, c.guard.IfVersion)
		case err != nil:
			return err
		}
		if err := c.print(command.Stdout, false); err != nil {
			return err
		}
	}
	deadline := f.deadline()
	for _, c := range changes {
		if c.outcome.Waits != "" && !deadline.IsZero() {
			deadline = time.Now() // the status is shown at once, since the centre is known to be down
		}
		err = errors.Join(err, r.await(ctx, command.Stdout, listOf(c.app, c.kind), c.outcome.Number, deadline))
	}
	for _, c := range changes {
		if c.outcome.JudgeSeconds != 0 && (c.outcome.Changed || c.outcome.Repeated) {
			err = errors.Join(err, r.awaitVerdict(ctx, command.Stdout, c, deadline))
		}
	}
	return err
}

// confirm returns an error unless the user answers yes.
func (r *Rules) confirm(ctx context.Context, command *kong.Context) error {
	fmt.Fprint(command.Stderr, "Make this change? [y/N] ")
	answers := make(chan string, 1)
	go func() { // a read cannot be interrupted, so this may last until the process ends
		line, _ := bufio.NewReader(cmp.Or[io.Reader](r.answers, os.Stdin)).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case <-ctx.Done():
		return Interrupted.Errorf("interrupted; nothing is changed")
	case answer := <-answers:
		if answer != "y" && answer != "yes" {
			return Failed.Errorf("nothing is changed")
		}
		return nil
	}
}

// submitChange sends a change, and sends it again if the answer is lost. That is safe, since a change names
// the version that it follows.
func submitChange[Body any](ctx context.Context, node Node, method, path string, list url.Values, body Body) (api.RuleOutcome, error) {
	return retried[api.RuleOutcome](ctx, node, method, path, list, body)
}

// retried is submit for a request that is safe to repeat.
func retried[Reply, Body any](ctx context.Context, node Node, method, path string, list url.Values, body Body) (outcome Reply, err error) {
	const tries, pause = 3, 200 * time.Millisecond
	for try := 1; ; try++ {
		outcome, err = submit[Reply](ctx, node, method, path, list, body)
		if StatusOf(err) != Unreachable || try == tries || !sleep.For(ctx, pause) {
			return outcome, err
		}
	}
}
