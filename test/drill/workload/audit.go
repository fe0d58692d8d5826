package workload

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/test/drill/history"
)

// OfQueues is the end of a query that selects the checked queues' rows in the store.
const OfQueues = " FROM delayd_tasks t JOIN delayd_queues q ON q.num = t.queue_num WHERE q.name IN ('" +
	mainQueue + "', '" + guardedQueue + "', '" + pullQueue + "', '" + recurringQueue + "')"

// Pending counts the outbox's rows and the unfinished tasks.
func (w *Workload) Pending(ctx context.Context, store *sql.DB) (int, error) {
	var rows, tasks int
	// In this order, or a row could become a task between the two.
	err := w.db.QueryRowContext(ctx, "SELECT COUNT(*) FROM delayd_outbox WHERE error IS NULL").Scan(&rows)
	if err == nil {
		err = store.QueryRowContext(ctx, "SELECT COUNT(*)"+OfQueues+" AND t.state < ? AND (q.name <> ? OR t.due_at <= ?)",
			task.Succeeded, recurringQueue, task.MillisOf(w.beats.Load().To.Time())).Scan(&tasks)
	}
	return rows + tasks, err
}

// Audit adds to the history what the store and the application's database hold.
// It reads the tables themselves, and so does not take a node's word.
func (w *Workload) Audit(ctx context.Context, store *sql.DB) error {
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
	const columns = "q.name, t.id, t.task_key, t.state, t.attempts, t.lease_until, t.created_at, t.due_at, t.history, t.payload"
	return eachRow(ctx, store, "SELECT "+columns+OfQueues, func(rows *sql.Rows) error {
		var (
			queue, id           string
			final               history.Stored
			lease, created, due task.Millis
			events, payload     sql.RawBytes
		)
		err := rows.Scan(&queue, &id, &final.Key, &final.State, &final.Attempts, &lease, &created, &due, &events, &payload)
		if err == nil && len(events) > 0 {
			err = json.Unmarshal(events, &final.Events)
		}
		if final.CreatedAt, final.DueAt = history.At(created), history.At(due); lease != 0 {
			final.State = task.Running
		}
		final.Payload = w.newOrder(queue, id).recognise(payload)
		w.Update(queue, id, func(t *history.Task) { t.Final = &final })
		return err
	})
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
