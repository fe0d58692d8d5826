package workload

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// Checked is the end of a query that selects the checked queues' rows in the task table.
func (w *Workload) Checked() string {
	var nums []string
	for num := range w.queueNames {
		nums = append(nums, fmt.Sprint(num))
	}
	return " FROM delayd_tasks WHERE queue_num IN (" + strings.Join(nums, ", ") + ")"
}

func (w *Workload) readQueueNames(ctx context.Context, store *sql.DB) error {
	w.queueNames = map[task.QueueNum]string{}
	return eachRow(ctx, store, "SELECT num, name FROM delayd_queues WHERE name IS NOT NULL", func(rows *sql.Rows) error {
		var num task.QueueNum
		var name string
		err := rows.Scan(&num, &name)
		if _, checked := Queues(w.rate)[name]; checked {
			w.queueNames[num] = name
		}
		return err
	})
}

// parked is the stored state of a RETRYING task that waits for its receiver's outage to end.
const parked = 7

// Pending counts the outbox's rows, and the checked tasks that are unfinished.
func (w *Workload) Pending(ctx context.Context, shards []*sql.DB) (pending int, err error) {
	// In this order, or a row could become a task between the two.
	err = w.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM delayd_outbox WHERE error IS NULL").Scan(&pending)
	unfinished := fmt.Sprintf("SELECT id%s AND state NOT BETWEEN %d AND %d", w.Checked(), task.Succeeded, task.Dead)
	for _, shard := range shards {
		err = errors.Join(err, eachRow(ctx, shard, unfinished, func(rows *sql.Rows) error {
			var id string
			err := rows.Scan(&id)
			if w.checks(id) {
				pending++
			}
			return err
		}))
	}
	return pending, err
}

// Audit adds to the history what the store and the application's database hold.
// It reads the tables themselves, and so does not take a node's word.
func (w *Workload) Audit(ctx context.Context, shards []*sql.DB) error {
	for query, note := range map[string]func(*history.Task){
		"SELECT queue, task_id FROM effects WHERE replaced":                func(t *history.Task) { t.ReplacedEffects++ },
		"SELECT queue, task_id FROM effects WHERE NOT replaced":            func(t *history.Task) { t.Effects++ },
		"SELECT queue, task_id FROM delayd_outbox WHERE error IS NOT NULL": func(t *history.Task) { t.RowRefused = true },
	} {
		if err := eachRow(ctx, w.db, query, func(rows *sql.Rows) error {
			var queue, id string
			err := rows.Scan(&queue, &id)
			w.Update(queue, id, note)
			return err
		}); err != nil {
			return err
		}
	}
	for i, shard := range shards {
		if err := w.auditTasks(ctx, i, shard); err != nil {
			return err
		}
	}
	return nil
}

func (w *Workload) auditTasks(ctx context.Context, shard int, db *sql.DB) error {
	const columns = "queue_num, id, task_key, state, attempts, lease_until, created_at, due_at, history, payload"
	return eachRow(ctx, db, "SELECT "+columns+w.Checked(), func(rows *sql.Rows) error {
		var (
			num                 task.QueueNum
			id                  string
			final               = history.Stored{Shard: shard}
			lease, created, due task.Millis
			events, payload     sql.RawBytes
		)
		err := rows.Scan(&num, &id, &final.Key, &final.State, &final.Attempts, &lease, &created, &due, &events, &payload)
		if err == nil && len(events) > 0 {
			err = json.Unmarshal(events, &final.Events)
		}
		if final.CreatedAt, final.DueAt = history.At(unstepped(created)), history.At(due); lease != 0 {
			final.State = task.Running
		} else if final.State == parked {
			final.State = task.Retrying
		}
		for i, e := range final.Events {
			if final.Events[i].At = unstepped(e.At); e.NewTime != 0 {
				final.Events[i].NewTime -= e.At - final.Events[i].At
			}
		}
		queue := w.queueNames[num]
		final.Payload = w.newOrder(queue, id).recognise(payload)
		w.Update(queue, id, func(t *history.Task) { t.Final = &final })
		return err
	})
}

// unstepped returns the real time of something that has happened, though the store's clock may have been ahead.
func unstepped(at task.Millis) task.Millis {
	if time.Until(at.Time()) > clockStep/2 {
		return at.Add(-clockStep)
	}
	return at
}

func eachRow(ctx context.Context, db *sql.DB, query string, each func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := each(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
