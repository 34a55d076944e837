package notifier

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/muster-metrics/muster/cluster"
	"github.com/muster-metrics/muster/internal/alerts/evaluator"
	"github.com/muster-metrics/muster/internal/alerts/incident"
	"github.com/muster-metrics/muster/internal/alerts/receiver"
	"github.com/muster-metrics/muster/internal/machines/relay"
	"github.com/muster-metrics/muster/internal/util/sleep"
)

const (
	firstRetry, longestRetry = time.Second, 15 * time.Second
	// permanentRetry is for a failure that someone must mend. A change of the receiver ends that wait.
	permanentRetry = 2 * time.Minute
	// idleCheck is how often a courier looks for a silence that has ended.
	idleCheck = 5 * time.Second
	// finishTimeout is how long a node that stops, or is deposed, goes on with a message that is under way.
	finishTimeout = 5 * time.Second
)

// A courier serves one receiver for one term.
type courier struct {
	*Notifier
	session cluster.Session
	name    string

	receiver receiver.Receiver
	// retryAt and retryIn are the back-off after a failure.
	retryAt time.Time
	retryIn time.Duration
	// refused counts each app's failed messages, so that one which a service will not take goes last.
	refused      map[string]int
	withoutNames bool
	// repeatAt is when all that fires is next sent again, and repeated has the apps for which that has been done.
	repeatAt time.Time
	repeated map[string]bool
}

// run returns nil once the receiver is removed.
func (c *courier) run(ctx context.Context) error {
	c.refused, c.repeated = map[string]int{}, map[string]bool{}
	for {
		v := c.view()
		r, exists := v.state.Receiver(c.name)
		if !exists {
			return forgetStatus(ctx, c.session, c.name)
		}
		if !reflect.DeepEqual(r, c.receiver) {
			c.receiver, c.retryAt, c.retryIn, c.withoutNames = r, time.Time{}, 0, false
		}
		if err := c.noteTold(ctx, v); err != nil {
			return err
		}
		wait := time.Until(c.retryAt)
		if _, due := c.batch(v); wait <= 0 && due {
			if err := c.deliver(ctx); err != nil {
				return err
			}
			continue
		}
		if untilRepeat := time.Until(c.repeatAt); wait <= 0 && untilRepeat > 0 {
			wait = untilRepeat
		}
		if wait <= 0 || wait > idleCheck {
			wait = idleCheck
		}
		if !v.await(ctx, wait) {
			return ctx.Err()
		}
	}
}

// batch returns what to send next, and whether there is anything.
func (c *courier) batch(v view) (b receiver.Batch, due bool) {
	now, repeat := time.Now(), c.receiver.Pace().Repeat
	b = receiver.Batch{Console: c.config.Console(), WithoutNames: c.withoutNames}
	repeats := repeat > 0 && !now.Before(c.repeatAt)
	if !v.loaded || c.receiver.Heartbeat != nil {
		return b, v.loaded && repeats && now.Sub(v.evaluated) < evaluator.BlindAfter
	}
	b.Groups = slices.DeleteFunc(v.groups(c.name, now, repeats), func(g receiver.Group) bool { return len(g.News) == 0 && c.repeated[g.App] })
	if repeats && len(b.Groups) == 0 {
		c.repeatAt = now.Add(repeat)
		clear(c.repeated)
	}
	slices.SortStableFunc(b.Groups, func(x, y receiver.Group) int { return c.refused[x.App] - c.refused[y.App] })
	return b, len(b.Groups) > 0
}

// deliver waits for the receiver's turn, and sends what is due by then.
func (c *courier) deliver(ctx context.Context) error {
	pace := c.receiver.Pace()
	wait, err := takeTurn(ctx, c.session, pace)
	if err != nil || wait > 0 {
		c.retryAt = time.Now().Add(wait)
		return err
	}
	batch, due := c.batch(c.view())
	if !due {
		return nil
	}
	// A message that is cut off may have arrived, and would be sent again.
	sending, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { sleep.For(sending, finishTimeout); cancel() })()
	count, failure := c.config.Sender.Send(sending, c.receiver, batch)
	if failure != nil {
		c.backOff(batch, failure)
	} else {
		c.succeed(batch.Groups[:count], pace)
	}
	return errors.Join(c.noteTold(sending, c.view()), noteResult(sending, c.session, c.receiver, failure), ctx.Err())
}

func (c *courier) backOff(batch receiver.Batch, failure *receiver.Failure) {
	if c.retryIn == 0 {
		c.config.Log.Warn("cannot send to a receiver; trying on", zap.String("receiver", c.name), zap.Error(failure))
	}
	if len(batch.Groups) > 0 {
		c.refused[batch.Groups[0].App]++
	}
	c.retryIn = min(max(firstRetry, 2*c.retryIn), longestRetry)
	wait := c.retryIn
	// Another text, or another app's message, may be taken at once.
	untried := failure.Content && !c.withoutNames || len(batch.Groups) > 1 && c.refused[batch.Groups[1].App] == 0
	if failure.Permanent && !untried {
		wait = permanentRetry
	}
	c.retryAt, c.withoutNames = time.Now().Add(cmp.Or(failure.Wait, wait)), c.withoutNames || failure.Content
}

func (c *courier) succeed(sent []receiver.Group, pace receiver.Pace) {
	if c.retryIn > 0 {
		c.config.Log.Info("sending to a receiver again", zap.String("receiver", c.name))
	}
	c.retryIn, c.withoutNames = 0, false
	if c.receiver.Heartbeat != nil {
		c.repeatAt = time.Now().Add(pace.Repeat)
	}
	c.update(func() {
		for _, g := range sent {
			delete(c.refused, g.App)
			c.repeated[g.App] = pace.Repeat > 0 && !time.Now().Before(c.repeatAt)
			for _, i := range g.News {
				c.told[delivery{i.ID, c.name}] = toldState(i)
			}
		}
	})
}

// noteTold writes what this node has told the receiver into the incidents, where they do not have it yet.
func (c *courier) noteTold(ctx context.Context, v view) error {
	var apps []string
	for _, i := range v.incidents {
		if told := v.told[delivery{i.ID, c.name}]; told != "" && told != i.Told[c.name] && (len(apps) == 0 || apps[len(apps)-1] != i.App) {
			apps = append(apps, i.App)
		}
	}
	return cmp.Or(relay.Each(apps, func(at int) error {
		_, err := incident.Update(ctx, c.session, apps[at], func(stored []incident.Incident) []incident.Incident {
			for at := range stored {
				if i := &stored[at]; v.told[delivery{i.ID, c.name}] != "" {
					if i.Told == nil {
						i.Told = map[string]incident.State{}
					}
					i.Told[c.name] = v.told[delivery{i.ID, c.name}]
				}
			}
			return stored
		})
		return err
	})...)
}
