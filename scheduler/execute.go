package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
)

// maxErrorLength keeps a result small enough to store for every shard.
const maxErrorLength = 1000

// execute runs a task under the job's time-out, and completes its result.
func execute(ctx context.Context, job Job, task Task, result Result, log *zap.Logger) Result {
	if job.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, job.Timeout)
		defer cancel()
	}
	err := func() (err error) {
		defer func() {
			if value := recover(); value != nil {
				err = fmt.Errorf("panic: %v", value)
				log.Error("a run panicked", zap.String("shard", task.Shard.Name), zap.Error(err), zap.Stack("stack"))
			}
		}()
		return job.Run(ctx, task)
	}()
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		err = fmt.Errorf("timed out after %s: %w", job.Timeout, err)
	}
	result.Finished = time.Now()
	if err != nil {
		result.Error = fmt.Sprintf("%.*s", maxErrorLength, err)
	}
	return result
}
