package dev

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// surveyRows is how many due tasks of a queue one survey sets going.
const surveyRows = 1000

// unfinished selects the tasks of a queue that are waiting or running.
const unfinished = " FROM delayd_tasks WHERE queue_num = ?1 AND " + sqldb.UnfinishedSQL

// survey is one look at the schedules, the tasks and the outboxes. It sets going whatever is due.
type survey struct {
	*advance
	now task.Millis

	waitsFor  string      // the first thing found that is due or under way, in words
	next      task.Millis // the first later time at which something falls due
	pullHints []task.Hint
}

func (s *survey) waitFor(format string, args ...any) {
	s.waitsFor = cmp.Or(s.waitsFor, fmt.Sprintf(format, args...))
}

// take reads the outboxes last, since a callback commits its rows before its task is recorded.
func (s *survey) take(ctx context.Context) error {
	queues, err := s.store.Queues(ctx)
	if err != nil {
		return err
	}
	for _, q := range queues {
		for _, look := range []func(context.Context, *queue.Queue) error{s.schedules, s.expiries, s.leases, s.tasks} {
			if err := look(ctx, q); err != nil {
				return err
			}
		}
	}
	for _, outbox := range s.outboxes {
		status, err := outbox.Status(ctx, "", 0)
		if err != nil {
			return s.stopped("the outbox %s cannot be read: %v", outbox.Name(), err)
		}
		for _, rows := range status.Queues {
			if rows.Waiting > 0 {
				s.waitFor("the outbox %s to be relayed", outbox.Name())
			}
		}
	}
	return nil
}

// schedules has occurrences made on time, so that no schedule takes a skip for downtime.
func (s *survey) schedules(ctx context.Context, q *queue.Queue) error {
	names, err := s.reached(ctx, "SELECT name AS id, wake_at AS at FROM delayd_schedules WHERE queue_num = ?1", q)
	for _, name := range names {
		s.waitFor("schedule %q of queue %q", name, q.Name)
		if _, err := s.recurring.Settle(ctx, q, name); err != nil && task.ReasonOf(err) != task.ScheduleNotFound {
			return err
		}
	}
	return err
}

// expiries ends the waiting tasks that have passed expire_after, which the dispatcher looks for only once a real second.
func (s *survey) expiries(ctx context.Context, q *queue.Queue) error {
	if q.ExpireAfter == 0 {
		return nil
	}
	query := fmt.Sprintf("SELECT id, due_at + %d AS at%s AND lease_until = 0", q.ExpireAfter.Milliseconds(), unfinished)
	return s.end(ctx, query, q, func(t *task.Task) bool { return t.State.Waiting() && t.ExpireAfter(q.ExpireAfter, s.now) })
}

// leases likewise ends the attempts of pull workers whose leases have run out.
func (s *survey) leases(ctx context.Context, q *queue.Queue) error {
	if q.Pull == nil {
		return nil
	}
	query := "SELECT id, lease_until AS at" + unfinished + " AND lease_until > 0"
	return s.end(ctx, query, q, func(t *task.Task) bool { return t.Abandon(q.Retry, s.now) })
}

// end applies a change to the tasks that a query selects, as their times are reached.
func (s *survey) end(ctx context.Context, query string, q *queue.Queue, change func(*task.Task) bool) error {
	ids, err := s.reached(ctx, query, q)
	if len(ids) == 0 {
		return err
	}
	changes := make([]store.Change, len(ids))
	for i, id := range ids {
		changes[i] = store.Change{Queue: q.Num, ID: id, Apply: func(t *task.Task, _ task.Cause) (bool, error) { return change(t), nil }}
	}
	results, err := s.store.ChangeAside(ctx, changes)
	for _, r := range results {
		if r.After != r.Before {
			s.waitFor("the tasks of queue %q to expire", q.Name)
		}
	}
	return err
}

// reached takes a query for a queue's ids and times. It returns the ids whose times have come, and notes the next time.
func (s *survey) reached(ctx context.Context, query string, q *queue.Queue) (ids []string, err error) {
	err = s.each(ctx, "SELECT id, at FROM ("+query+") ORDER BY at LIMIT ?2", []any{q.Num, surveyRows}, func(rows *sql.Rows) (more bool, err error) {
		var id string
		var at task.Millis
		if err := rows.Scan(&id, &at); err != nil || !s.hasCome(at) {
			return false, err
		}
		ids = append(ids, id)
		return true, nil
	})
	return ids, err
}

// hasCome reports whether a time has been reached, and otherwise notes it as one to stop at.
func (s *survey) hasCome(at task.Millis) bool {
	if at > s.now {
		s.next = min(s.next, at)
	}
	return at <= s.now
}

// tasks wakes a queue's due tasks. It waits for them and for those that are running, except on a pull queue.
func (s *survey) tasks(ctx context.Context, q *queue.Queue) error {
	var hints []task.Hint
	query := "SELECT id, wake_at, task_key, attempts, lease_until > 0, state, COALESCE(last_error, '')" + unfinished +
		" AND (NOT ?2 OR lease_until > 0) ORDER BY lease_until = 0, wake_at LIMIT ?3"
	err := s.each(ctx, query, []any{q.Num, q.Paused, surveyRows}, func(rows *sql.Rows) (more bool, err error) {
		var t task.Task
		var running bool
		hint := task.Hint{Queue: q.Num}
		if err := rows.Scan(&hint.ID, &hint.At, &t.Key, &t.Attempts, &running, &t.State, &t.LastError); err != nil || !running && !s.hasCome(hint.At) {
			return false, err
		}
		if t.ID = hint.ID; !running {
			hints = append(hints, hint)
		}
		if q.Pull != nil {
			return true, nil
		}
		return true, s.await(q, &t)
	})
	if q.Pull != nil {
		s.pullHints = append(s.pullHints, hints...)
	} else if err == nil {
		s.waker.wake(hints)
	}
	return err
}

// await notes a task to wait for, unless it has made too many attempts in this advance.
func (s *survey) await(q *queue.Queue, t *task.Task) error {
	name := fmt.Sprintf("task %q of queue %q", t.ID, q.Name)
	if t.LastError != "" {
		name += fmt.Sprintf(" (last error: %s)", t.LastError)
	}
	if t.State == task.Parked {
		name += ", which is held until its receiver is back, as the queue has no disable_hold"
	}
	s.waitFor("%s", name)
	if before, seen := s.attemptsBefore[t.Key]; !seen {
		s.attemptsBefore[t.Key] = t.Attempts
	} else if t.Attempts-before > s.bounds.attempts {
		return s.stopped("%s has been tried %d times in one advance, since its receiver keeps snoozing or failing it; "+
			"if the receiver compares a deadline with the time, give it this node's clock, or else advance in smaller steps", name, s.bounds.attempts)
	}
	return nil
}

// each visits a query's rows for as long as visit wants more.
func (s *survey) each(ctx context.Context, query string, args []any, visit func(*sql.Rows) (more bool, err error)) error {
	rows, err := s.db.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if more, err := visit(rows); !more || err != nil {
			return err
		}
	}
	return rows.Err()
}
