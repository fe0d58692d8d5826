package relay

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/conn/pgsql"
	"github.com/delayd/delayd/internal/task"
)

const statementTimeout = 10 * time.Second

// prefixOption matches among the options that end a URL, and never in a password. An @ after it may only be that of a login among the options.
var prefixOption = regexp.MustCompile(`([?&])queue_prefix=([^&@]*)(?:&([^@]*|(?:[^@]*&)?(?:user|password)=.*))?$`)

// Outbox is the delayd_outbox table of one application. Each method is one
// autocommit statement, so a node that stalls between two holds no lock.
type Outbox struct {
	database *dburl.Database
	db       *sql.DB
	name     string // without the password
	prefix   string // of the queues that it may write to
	file     string // of a SQLite database

	dialect
	selectSQL string
}

// Open checks an outbox's URL, and connects to nothing until it is used.
func Open(url string) (*Outbox, error) {
	url, prefix, err := cutPrefixOption(strings.TrimSpace(url))
	if err != nil {
		return nil, err
	}
	database, err := dburl.ParseApplication(url)
	if err != nil {
		return nil, err
	}
	o := &Outbox{database: database, name: database.String(), prefix: prefix, dialect: dialectOf(database)}
	if database.SQLite {
		o.file = strings.TrimPrefix(o.name, "sqlite:")
	}
	o.selectSQL = fmt.Sprintf(`
		SELECT id, created_at_ms, op, queue, task_id, delay_ms, due_at_ms, COALESCE(content_type, ''), COALESCE(traceparent, ''),
			CASE WHEN %[1]s <= %[2]d THEN payload END, COALESCE(%[1]s, 0), error IS NOT NULL, %[3]s
		FROM delayd_outbox `, o.payloadSize, task.MaxPayload, database.NowSQL())

	o.db = database.Open(3) // the head, and the two loops that overtake it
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

// checkRights shows a missing right before there is a row that needs it.
func (o *Outbox) checkRights(ctx context.Context) error {
	nothing := []*row{{id: -1, err: context.Canceled}}
	_, err := o.remove(ctx, nothing)
	if err == nil {
		_, err = o.refuse(ctx, nothing)
	}
	return err
}

// explain gives a statement's failure its mend.
func (o *Outbox) explain(err error) error {
	// An unknown column, a right that is missing on the table or a column, no table, no index.
	aboutTheTable := []uint16{1054, 1142, 1143, 1146, 1176}
	refusal, refused := errors.AsType[*mysql.MySQLError](err)
	switch {
	case err == nil:
		return nil
	case o.file != "":
		return fmt.Errorf("%w; name the application's database, with the table of %s", err, o.schema)
	case refused && slices.Contains(aboutTheTable, refusal.Number),
		slices.Contains([]string{pgsql.NoColumn, pgsql.NoRight, pgsql.NoTable}, pgsql.State(err)):
		return fmt.Errorf("%w; create the table that %s prints, and grant SELECT, UPDATE and DELETE on it", err, o.schema)
	default:
		return fmt.Errorf("%w; check that the database is running, and the URL's address, database, user and password", err)
	}
}

// Name is the outbox's URL without the password.
func (o *Outbox) Name() string { return o.name }

// Close releases the connections.
func (o *Outbox) Close() error { return o.db.Close() }

// read returns the first waiting rows, cancels first, and the database's clock.
// It always starts from the head: ids become visible out of order, so a cursor
// would skip a late commit.
func (o *Outbox) read(ctx context.Context, limit int) ([]*row, task.Millis, error) {
	return o.readRows(ctx, o.byLane, "", limit)
}

// readRows takes the arguments of its condition, and then the limit.
func (o *Outbox) readRows(ctx context.Context, index, condition string, args ...any) (rows []*row, now task.Millis, err error) {
	size, query := 0, o.selectSQL+index+" WHERE lane < 2 "+condition+" ORDER BY lane, id "+o.limit
	err = o.eachRow(ctx, statementTimeout, query, args, func(found *sql.Rows) error {
		r := &row{}
		err := found.Scan(&r.id, &r.createdAt, &r.op, &r.queue, &r.ID, &r.delayMS, &r.dueAtMS,
			&r.ContentType, &r.Traceparent, &r.Payload, &r.payloadSize, &r.retried, &now)
		r.Payload, r.badPayload = o.payload(r.Payload)
		if rows, size = append(rows, r), size+len(r.Payload); size >= batchBytes {
			return cmp.Or(err, found.Close())
		}
		return err
	})
	if err != nil {
		return nil, 0, o.explain(err)
	}
	return rows, now, nil
}

// remove deletes rows, and returns how many were still there.
func (o *Outbox) remove(ctx context.Context, rows []*row) (int, error) {
	return o.inParts(rows, 0, func(rows []*row) (int, error) { return o.write(ctx, o.deleteSQL+" WHERE", nil, rows) })
}

// refuse gives rows their errors, and returns how many were still waiting.
func (o *Outbox) refuse(ctx context.Context, rows []*row) (int, error) {
	longest := 0
	for _, r := range rows {
		longest = max(longest, len(r.err.Error()))
	}
	return o.inParts(rows, longest, func(rows []*row) (int, error) {
		var args []any
		for _, r := range rows {
			args = append(args, r.id, strings.ReplaceAll(r.err.Error(), "…", "...")) // a database in LATIN1 has no ellipsis
		}
		// A condition on the lane would say the same, but could lead PostgreSQL to the wrong index.
		return o.write(ctx, "UPDATE delayd_outbox "+o.byID+" SET error = CASE id"+strings.Repeat(" WHEN ? THEN ?", len(rows))+" END WHERE COALESCE(error, '') = '' AND", args, rows)
	})
}

// inParts writes rows, each with a text of up to textSize bytes, in statements that the server takes. Escaping can double a text.
func (o *Outbox) inParts(rows []*row, textSize int, write func([]*row) (int, error)) (written int, err error) {
	const fixedSQL, rowSQL = 256, 64
	for part := range slices.Chunk(rows, max(1, (o.database.MaxStatement()-fixedSQL)/(2*textSize+rowSQL))) {
		n, err := write(part)
		if err != nil {
			return written, err
		}
		written += n
	}
	return written, nil
}

func (o *Outbox) write(ctx context.Context, statement string, args []any, rows []*row) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, statementTimeout)
	defer cancel()
	// The time spares a new row that got an old id, after a TRUNCATE.
	var newest task.Millis
	for _, r := range rows {
		args, newest = append(args, r.id), max(newest, r.createdAt)
	}
	statement += " " + fmt.Sprintf(o.chooseRows, "?"+strings.Repeat(",?", len(rows)-1))
	written, err := o.exec(ctx, statement, append(args, int64(newest))...)
	return int(written), err
}

// exec returns how many rows a statement changed. ctx must have a deadline.
func (o *Outbox) exec(ctx context.Context, statement string, args ...any) (int64, error) {
	result, err := o.db.ExecContext(ctx, o.bind(statement), args...)
	// Where the default isolation is above READ COMMITTED, this says that another node's write came first.
	for pgsql.State(err) == pgsql.SerializationFailure {
		result, err = o.db.ExecContext(ctx, o.bind(statement), args...)
	}
	if err != nil {
		return 0, o.explain(err)
	}
	return result.RowsAffected()
}
