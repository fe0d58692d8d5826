package report

import (
	"context"
	"slices"

	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// failureSample is how many retrying tasks, and how many dead ones, Activity looks at.
const failureSample = 10

// Activity is what last happened in a queue. A time is 0 if there is no such thing on record.
type Activity struct {
	SucceededAt, FailedAt, WorkerAskedAt task.Millis
	Error                                string // of the failure
	Streak                               catalog.Streak
}

// Activity finds the latest failure among the tasks that died last, and those whose retries are furthest off.
func (s Reader) Activity(ctx context.Context, queue task.QueueNum) (a Activity, err error) {
	inState := " FROM " + s.ByWake + " WHERE queue_num = ? AND state = ? ORDER BY wake_at DESC LIMIT ?"
	var ids []string
	for _, state := range []task.State{task.Retrying, task.Parked, task.Dead} {
		latest, err := sqldb.Column[string](ctx, s.Reports, "SELECT id"+inState, queue, state, failureSample)
		if err != nil {
			return a, err
		}
		ids = append(ids, latest...)
	}
	sample, err := s.Read(ctx, queue, ids, store.WithoutPayload)
	if err != nil {
		return a, err
	}
	for _, t := range sample {
		if e := lastAttempt(t); e.Error != "" && e.At+task.Millis(e.TookMS) > a.FailedAt {
			a.FailedAt, a.Error = e.At+task.Millis(e.TookMS), e.Error
		}
	}
	if _, err := s.Reports.Row(ctx, "SELECT wake_at"+inState, []any{queue, task.Succeeded, 1}, &a.SucceededAt); err != nil {
		return a, err
	}
	_, err = s.Reports.Row(ctx, "SELECT worker_asked_at, failing_since, COALESCE(failing_error, '') FROM delayd_queues WHERE num = ?",
		[]any{queue}, &a.WorkerAskedAt, &a.Streak.Since, &a.Streak.Error)
	return a, err
}

func lastAttempt(t *task.Task) task.Event {
	for _, e := range slices.Backward(t.History) {
		if e.Type == task.Attempted && e.Result != task.Released {
			return e
		}
	}
	return task.Event{}
}
