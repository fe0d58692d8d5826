package relay

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/dburl"
	"github.com/delayd/delayd/internal/task"
)

const statementTimeout = 10 * time.Second

// prefixOption matches among the options that end a URL, and never in a password.
var prefixOption = regexp.MustCompile(`([?&])queue_prefix=([^&@]*)(?:&([^@]*))?$`)

// Outbox is the delayd_outbox table of one application. Each method is one
// autocommit statement, so a node that stalls between two holds no lock.
type Outbox struct {
	db     *sql.DB
	name   string // without the password
	prefix string // of the queues that it may write to

	selectSQL, deleteSQL, updateSQL string
}

// Open connects to the outbox at a URL, and checks that it can be relayed.
func Open(ctx context.Context, url string) (*Outbox, error) {
	url, prefix, err := cutPrefixOption(strings.TrimSpace(url))
	if err != nil {
		return nil, err
	}
	database, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	o := &Outbox{name: database.String(), prefix: prefix}
	// Left to itself, MySQL scans a small table, and waits there for the rows of an open transaction.
	byLane, byID, schema := "FORCE INDEX (delayd_outbox_lane)", "FORCE INDEX (PRIMARY)", "`delayd outbox schema`"
	o.deleteSQL = "DELETE delayd_outbox FROM delayd_outbox " + byID
	if database.SQLite {
		byLane, byID, schema = "INDEXED BY delayd_outbox_lane", "", "`delayd outbox schema --dialect sqlite`"
		o.deleteSQL = "DELETE FROM delayd_outbox"
		if _, err := os.Stat(strings.TrimPrefix(o.name, "sqlite:")); err != nil { // opening it would create it
			return nil, fmt.Errorf("%w; name the application's database, with the table of %s", err, schema)
		}
	}
	o.updateSQL = "UPDATE delayd_outbox " + byID
	o.selectSQL = fmt.Sprintf(`
		SELECT id, created_at_ms, op, queue, task_id, delay_ms, due_at_ms, COALESCE(content_type, ''), COALESCE(traceparent, ''),
			CASE WHEN OCTET_LENGTH(payload) <= %d THEN payload END, COALESCE(OCTET_LENGTH(payload), 0), %s
		FROM delayd_outbox %s WHERE lane < 2 ORDER BY lane, id LIMIT ?`, task.MaxPayload, database.NowSQL(), byLane)

	o.db = database.Open(1)
	if err := o.check(ctx, schema); err != nil {
		o.Close()
		return nil, fmt.Errorf("%s: %w", o.name, err)
	}
	return o, nil
}

func cutPrefixOption(url string) (rest, prefix string, err error) {
	match := prefixOption.FindStringSubmatch(url)
	if match == nil {
		return url, "", nil
	}
	rest = strings.TrimSuffix(url, match[0])
	if others := match[3]; others != "" {
		rest += match[1] + others
	}
	return rest, match[2], task.CheckQueueName("queue_prefix", match[2])
}

func (o *Outbox) check(ctx context.Context, schema string) error {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	if err := o.db.PingContext(ctx); err != nil {
		return fmt.Errorf("%w; check the URL's address, database, user and password", err)
	}
	_, _, err := o.read(ctx, 1)
	nothing := []*row{{id: -1, err: context.Canceled}}
	if err == nil {
		_, err = o.remove(ctx, nothing)
	}
	if err == nil {
		_, err = o.refuse(ctx, nothing)
	}
	if err != nil {
		return fmt.Errorf("%w; create the table that %s prints, and grant SELECT, UPDATE and DELETE on it", err, schema)
	}
	return nil
}

// Close releases the connection.
func (o *Outbox) Close() error { return o.db.Close() }

// read returns the first waiting rows, cancels first, and the database's clock.
// It always starts from the head: ids become visible out of order, so a cursor
// would skip a late commit.
func (o *Outbox) read(ctx context.Context, limit int) (rows []*row, now task.Millis, err error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	found, err := o.db.QueryContext(ctx, o.selectSQL, limit)
	if err != nil {
		return nil, 0, err
	}
	defer found.Close()
	for size := 0; size < batchBytes && found.Next(); {
		r := &row{}
		err := found.Scan(&r.id, &r.createdAt, &r.op, &r.queue, &r.ID, &r.delayMS, &r.dueAtMS,
			&r.ContentType, &r.Traceparent, &r.Payload, &r.payloadSize, &now)
		if err != nil {
			return nil, 0, err
		}
		rows, size = append(rows, r), size+len(r.Payload)
	}
	return rows, now, found.Err()
}

// remove deletes rows, and returns how many were still there.
func (o *Outbox) remove(ctx context.Context, rows []*row) (int, error) {
	return o.write(ctx, o.deleteSQL+" WHERE", nil, rows)
}

// refuse gives rows their errors, and returns how many were still waiting.
func (o *Outbox) refuse(ctx context.Context, rows []*row) (int, error) {
	var args []any
	for _, r := range rows {
		args = append(args, r.id, r.err.Error())
	}
	return o.write(ctx, o.updateSQL+" SET error = CASE id"+strings.Repeat(" WHEN ? THEN ?", len(rows))+" END WHERE lane < 2 AND", args, rows)
}

func (o *Outbox) write(ctx context.Context, statement string, args []any, rows []*row) (int, error) {
	if len(rows) == 0 {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	// The time spares a new row that got an old id, after a TRUNCATE.
	var newest task.Millis
	for _, r := range rows {
		args, newest = append(args, r.id), max(newest, r.createdAt)
	}
	statement += " id IN (?" + strings.Repeat(",?", len(rows)-1) + ") AND created_at_ms <= ?"
	result, err := o.db.ExecContext(ctx, statement, append(args, int64(newest))...)
	if err != nil {
		return 0, err
	}
	written, err := result.RowsAffected()
	return int(written), err
}
