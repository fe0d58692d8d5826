package relay

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
)

// A reschedule must not wait behind a backlog, or its task fires at the old time. It shares
// its lane with the schedules, and no index finds it. So while the relay is behind, two loops
// scan the table for reschedules, and apply them out of turn. One keeps to the newest rows, and
// is as quick with any backlog. The other goes round all of them, since a slow commit can
// show a row anywhere. The rows that were overtaken come later, and the task's history puts them in order.
// A replace moves a deadline too. It overtakes only when its task is about to fire, and takes that task's other rows with it.
const (
	overtakeEvery = 200 * time.Millisecond
	// scanSpan is how many ids one statement looks at.
	scanSpan = 20_000
	// broughtAlong is how many tasks' other rows one round fetches. It leaves room in a batch for several of each.
	broughtAlong = batchRows / 5
	// When a span has more reschedules than fit a batch, only those overtake whose tasks are due within dueSoon.
	dueSoon     = 10 * time.Second
	mostDueSoon = 10_000
)

// whileBehind keeps calling scan, whenever the relay is behind, until ctx ends.
func (r *Relay) whileBehind(ctx context.Context, scan func(context.Context) error) {
	failures := loop.NewTracker(r.Log.With("outbox", r.Outbox.name), "looking for reschedules in the outbox's backlog")
	loop.Every(ctx, overtakeEvery, func() {
		if !r.behind.Load() {
			return
		}
		if err := scan(ctx); ctx.Err() == nil {
			failures.Record(err)
		}
	})
}

// overtakeNewest applies the reschedules among the newest rows.
func (r *Relay) overtakeNewest(ctx context.Context) error {
	last, found, err := r.Outbox.firstID(ctx, "ORDER BY id DESC")
	if found {
		_, err = r.overtake(ctx, last-scanSpan, last)
	}
	return err
}

// overtakeAll makes one round of the waiting rows. A reschedule that finds no task to move then takes its task's other rows with it.
func (r *Relay) overtakeAll(ctx context.Context) (failure error) {
	var premature []*row
	for after := int64(math.MinInt64); r.behind.Load(); {
		first, found, err := r.Outbox.firstID(ctx, "AND id > ? ORDER BY id", after)
		if !found {
			failure = cmp.Or(failure, err)
			break
		}
		after = first - 1 + scanSpan
		more, err := r.overtake(ctx, first-1, after)
		premature, failure = append(premature, more[:min(len(more), broughtAlong-len(premature))]...), cmp.Or(failure, err)
	}
	return cmp.Or(failure, r.bringAlong(ctx, premature))
}

// overtake applies the reschedules after one id, up to another. It leaves waiting, and returns,
// those that found no task to move: the schedule or the replace may be among the rows that wait.
func (r *Relay) overtake(ctx context.Context, after, last int64) (premature []*row, err error) {
	found, replaces, err := r.Outbox.moves(ctx, after, last)
	if len(found) > batchRows {
		found, err = r.ofTasksDueSoon(ctx, found)
	}
	replaces, replaceErr := r.ofTasksDueSoon(ctx, replaces)
	err = cmp.Or(err, replaceErr, r.bringAlong(ctx, replaces[:min(len(replaces), broughtAlong)]))
	for batch := range slices.Chunk(found, batchRows) {
		err = cmp.Or(err, r.relayAside(ctx, "id", batch, func(r *row) any { return r.id }, func(row *row) {
			if reason := task.ReasonOf(row.err); reason == task.TaskNotFound || reason == task.WrongState {
				row.decided, premature = false, append(premature, row)
			}
		}))
	}
	return premature, err
}

// bringAlong applies all the waiting rows of some rows' tasks. It takes a scan of the whole table.
func (r *Relay) bringAlong(ctx context.Context, rows []*row) error {
	if len(rows) == 0 {
		return nil
	}
	return r.relayAside(ctx, "task_id", rows, func(r *row) any { return r.ID }, func(*row) {})
}

// relayAside relays a batch of the waiting rows that share a column's value with one of like. review sees each before it is cleared away.
func (r *Relay) relayAside(ctx context.Context, column string, like []*row, value func(*row) any, review func(*row)) error {
	values := make([]any, len(like))
	for i, row := range like {
		values[i] = value(row)
	}
	fresh, cancel := context.WithTimeout(ctx, batchLife)
	defer cancel()
	began := time.Now()
	rows, outboxNow, err := r.Outbox.readWhere(fresh, column, values)
	if err != nil {
		return err
	}
	r.parse(rows, began, outboxNow)
	err = r.apply(fresh, rows)
	for _, row := range rows {
		review(row)
	}
	if slices.ContainsFunc(rows, func(row *row) bool { return row.decided }) {
		r.overtook.Store(true)
	}
	_, clearErr := r.clear(ctx, rows)
	return errors.Join(err, clearErr)
}

// ofTasksDueSoon keeps the rows whose tasks are about to fire.
func (r *Relay) ofTasksDueSoon(ctx context.Context, rows []*row) (urgent []*row, err error) {
	for name, rows := range byQueue(rows) {
		q, err := r.Intake.Store.Queue(ctx, name)
		if task.ReasonOf(err) == task.QueueNotFound {
			continue
		} else if err != nil {
			return nil, err
		}
		now := r.Intake.Store.Now()
		hints, err := r.Intake.Store.Waiting(ctx, q.Num, task.Cursor{At: now}, now.Add(dueSoon), mostDueSoon)
		if err != nil {
			return nil, err
		}
		due := make(map[string]bool, len(hints))
		for _, h := range hints {
			due[h.ID] = true
		}
		urgent = append(urgent, slices.DeleteFunc(rows, func(row *row) bool { return !due[row.ID] })...)
	}
	return urgent, nil
}

// firstID returns the first id among the waiting rows other than cancels, in an order.
func (o *Outbox) firstID(ctx context.Context, order string, args ...any) (id int64, found bool, err error) {
	err = o.eachRow(ctx, statementTimeout, "SELECT id FROM delayd_outbox "+o.byLane+" WHERE lane = 1 "+order+" LIMIT 1", args, func(rows *sql.Rows) error {
		found = true
		return rows.Scan(&id)
	})
	return id, found && err == nil, err
}

// moves returns the waiting reschedules and replaces after one id, up to another, with only their ids and their tasks'.
func (o *Outbox) moves(ctx context.Context, after, last int64) (reschedules, replaces []*row, err error) {
	query := "SELECT id, queue, task_id, LOWER(TRIM(op)) FROM delayd_outbox " + o.byID + " WHERE id > ? AND id <= ? AND lane = 1 AND op <> ? AND LOWER(TRIM(op)) <> ?"
	err = o.eachRow(ctx, statementTimeout, query, []any{after, last, opSchedule, opSchedule}, func(rows *sql.Rows) error {
		r := &row{}
		err := rows.Scan(&r.id, &r.queue, &r.ID, &r.op)
		switch r.op {
		case opReschedule:
			reschedules = append(reschedules, r)
		case opReplace:
			replaces = append(replaces, r)
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return reschedules, replaces, nil
}

// readWhere is read for the rows that have one of some values in a column.
func (o *Outbox) readWhere(ctx context.Context, column string, values []any) ([]*row, task.Millis, error) {
	return o.readRows(ctx, o.byID, "AND "+column+" IN (?"+strings.Repeat(",?", len(values)-1)+")", append(values, batchRows)...)
}
