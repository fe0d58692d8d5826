package relay

import (
	"context"
	"database/sql"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	// inspectTimeout is long, because these statements go through the whole table.
	inspectTimeout = 5 * time.Minute
	// describeTimeout is short, because a caller waits for it.
	describeTimeout = 3 * time.Second
)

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
	status := Status{Outbox: o.name, Queues: []QueueRows{}}
	counts := "SELECT queue, COUNT(CASE WHEN lane < 2 THEN 1 END), COALESCE(" + o.database.NowSQL() + " - MIN(CASE WHEN lane < 2 THEN created_at_ms END), 0), " +
		"COUNT(CASE WHEN lane = 2 THEN 1 END) FROM delayd_outbox WHERE (? = '' OR queue = ?) GROUP BY queue ORDER BY queue"
	err := o.eachRow(ctx, inspectTimeout, counts, []any{queue, queue}, func(rows *sql.Rows) error {
		var q QueueRows
		err := rows.Scan(&q.Queue, &q.Waiting, &q.OldestMS, &q.Refused)
		q.OldestMS = max(q.OldestMS, 0)
		status.Queues = append(status.Queues, q)
		return err
	})
	if err != nil {
		return status, o.explain(err)
	}
	status.Refused, err = o.refused(ctx, queue, limit)
	return status, err
}

func (o *Outbox) refused(ctx context.Context, queue string, limit int) ([]RefusedRow, error) {
	found := []RefusedRow{}
	const refused = "SELECT id, op, queue, task_id, error FROM delayd_outbox WHERE lane = 2 AND (? = '' OR queue = ?) ORDER BY id LIMIT ?"
	err := o.eachRow(ctx, inspectTimeout, refused, []any{queue, queue, limit}, func(rows *sql.Rows) error {
		var r RefusedRow
		err := rows.Scan(&r.ID, &r.Op, &r.Queue, &r.TaskID, &r.Error)
		found = append(found, r)
		return err
	})
	return found, o.explain(err)
}

// Describe says how the relay is doing, with up to limit of the rows that it has refused.
func (r *Relay) Describe(ctx context.Context, limit int) *delaydv1.Relay {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	rows, err := r.Outbox.refused(ctx, "", limit)
	state := &delaydv1.Relay{
		Outbox: r.Outbox.name, QueuePrefix: r.Outbox.prefix, Local: true, Working: r.Working(), Lag: durationpb.New(r.progress.lag().Truncate(time.Millisecond)),
	}
	if err != nil {
		state.Error = err.Error()
		return state
	}
	for _, row := range rows {
		state.RefusedRows = append(state.RefusedRows, &delaydv1.Relay_RefusedRow{Id: row.ID, Op: row.Op, Queue: row.Queue, TaskId: row.TaskID, Error: row.Error})
	}
	return state
}

// Retry has refused rows wait again, those of one queue or for "" all, and returns how many.
// It is one statement, so that no schedule is applied while its cancel is still refused.
func (o *Outbox) Retry(ctx context.Context, queue string) (int64, error) {
	if err := o.checkFile(); err != nil {
		return 0, o.explain(err)
	}
	ctx, cancel := context.WithTimeout(ctx, inspectTimeout)
	defer cancel()
	// An error that is empty, and not NULL, shows the relay that the row has come back.
	return o.exec(ctx, "UPDATE delayd_outbox "+o.byLane+" SET error = '' WHERE lane = 2 AND (? = '' OR queue = ?)", queue, queue)
}

// checkFile looks for a SQLite database, which connecting would create.
func (o *Outbox) checkFile() (err error) {
	if o.file != "" {
		_, err = os.Stat(o.file)
	}
	return err
}

func (o *Outbox) eachRow(ctx context.Context, timeout time.Duration, query string, args []any, scan func(*sql.Rows) error) error {
	if err := o.checkFile(); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	rows, err := o.db.QueryContext(ctx, o.bind(query), args...)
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
