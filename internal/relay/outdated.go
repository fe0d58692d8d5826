package relay

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/task"
)

// longestTransaction is how long a writer's transaction is taken to last at most. An older row
// that turns up behind the relay has come back, as when somebody has cleared its error.
const longestTransaction = 10 * time.Minute

// refuseOutdated refuses the rows that would arm a task whose cancel retention may have deleted.
// Retention waits for the relay, so only a row that the relay has once been past can be that old.
func (r *Relay) refuseOutdated(ctx context.Context, rows []*row) error {
	old := r.Intake.Store.Now().Add(-longestTransaction)
	suspects := slices.DeleteFunc(slices.Clone(rows), func(row *row) bool {
		arms := row.op == opSchedule || row.op == opReplace
		return row.decided || !arms || row.writtenAt == 0 || !row.retried && row.writtenAt > old
	})
	if len(suspects) == 0 {
		return nil
	}
	relayed, err := r.Intake.Store.OutboxRelayedUntil(ctx, r.Outbox.name, r.Outbox.prefix)
	if err != nil {
		return err
	}
	for name, rows := range byQueue(slices.DeleteFunc(suspects, func(row *row) bool { return row.writtenAt >= relayed })) {
		q, err := r.Intake.Store.Queue(ctx, name)
		for _, row := range rows {
			switch {
			case err != nil:
				if row.decide(err); !row.decided {
					return err
				}
			case max(row.writtenAt, q.CreatedAt).Add(q.Retention) <= relayed:
				row.decide(task.Invalid("created_at_ms", "the row is older than the queue's retention, %s, so its task may have been cancelled and forgotten since; "+
					"delete the row, and write a new one if the task is still wanted", task.FormatDuration(q.Retention)))
			}
		}
	}
	return nil
}
