package relay

import (
	"context"
	"database/sql"
	"os"
	"time"
)

// inspectTimeout is long, because these statements go through the whole table.
const inspectTimeout = 5 * time.Minute

// Status is what an outbox holds.
type Status struct {
	Outbox  string       `json:"outbox"`
	Queues  []QueueRows  `json:"queues"`
	Refused []RefusedRow `json:"refused"` // the first few
}

// QueueRows counts the rows that name one queue.
type QueueRows struct {
	Queue    string `json:"queue"`
	Waiting  int64  `json:"waiting"`
	OldestMS int64  `json:"oldest_waiting_ms"`
	Refused  int64  `json:"refused"`
}

// RefusedRow is a row that stays until its error is cleared.
type RefusedRow struct {
	ID     int64  `json:"id"`
	Op     string `json:"op"`
	Queue  string `json:"queue"`
	TaskID string `json:"task_id"`
	Error  string `json:"error"`
}

// Status counts the rows, and lists up to limit refused ones, of one queue or for "" of all.
func (o *Outbox) Status(ctx context.Context, queue string, limit int) (Status, error) {
	status := Status{Outbox: o.name, Queues: []QueueRows{}, Refused: []RefusedRow{}}
	counts := "SELECT queue, SUM(lane < 2), COALESCE(" + o.database.NowSQL() + " - MIN(CASE WHEN lane < 2 THEN created_at_ms END), 0), SUM(lane = 2) " +
		"FROM delayd_outbox WHERE (? = '' OR queue = ?) GROUP BY queue ORDER BY queue"
	err := o.eachRow(ctx, counts, []any{queue, queue}, func(rows *sql.Rows) error {
		var q QueueRows
		err := rows.Scan(&q.Queue, &q.Waiting, &q.OldestMS, &q.Refused)
		q.OldestMS = max(q.OldestMS, 0)
		status.Queues = append(status.Queues, q)
		return err
	})
	if err != nil {
		return status, o.explain(err)
	}
	const refused = "SELECT id, op, queue, task_id, error FROM delayd_outbox WHERE lane = 2 AND (? = '' OR queue = ?) ORDER BY id LIMIT ?"
	err = o.eachRow(ctx, refused, []any{queue, queue, limit}, func(rows *sql.Rows) error {
		var r RefusedRow
		err := rows.Scan(&r.ID, &r.Op, &r.Queue, &r.TaskID, &r.Error)
		status.Refused = append(status.Refused, r)
		return err
	})
	return status, o.explain(err)
}

// Retry has refused rows wait again, those of one queue or for "" all, and returns how many.
// It is one statement, so that no schedule is applied while its cancel is still refused.
func (o *Outbox) Retry(ctx context.Context, queue string) (int64, error) {
	if err := o.checkFile(); err != nil {
		return 0, o.explain(err)
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	table := "delayd_outbox"
	if !o.database.SQLite {
		table += " FORCE INDEX (delayd_outbox_lane)"
	}
	result, err := o.db.ExecContext(ctx, "UPDATE "+table+" SET error = NULL WHERE lane = 2 AND (? = '' OR queue = ?)", queue, queue)
	if err != nil {
		return 0, o.explain(err)
	}
	return result.RowsAffected()
}

// checkFile looks for a SQLite database, which connecting would create.
func (o *Outbox) checkFile() (err error) {
	if o.file != "" {
		_, err = os.Stat(o.file)
	}
	return err
}

func (o *Outbox) eachRow(ctx context.Context, query string, args []any, scan func(*sql.Rows) error) error {
	if err := o.checkFile(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	rows, err := o.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := scan(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}
