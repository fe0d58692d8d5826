package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// This file holds what a queue's row says of its receiver's troubles, for all nodes to see.

// failingAfter is how long attempts must fail, with no success, for their queue to be failing.
const failingAfter = time.Minute

// Streak is a queue's run of failed attempts that no success has followed. Since is 0 if there is none.
type Streak struct {
	Since task.Millis
	Error string // of one of the first
}

// Failing reports whether the streak has lasted long enough to be shown.
func (k Streak) Failing(now task.Millis) bool {
	return k.Since != 0 && now.Sub(k.Since) >= failingAfter
}

// Trouble is a queue that has a streak or a hold, or whose recovery no alert has told of.
type Trouble struct {
	Num  task.QueueNum
	Name string
	Streak
	// Told is the start of the streak that an alert has told of, until another has told of its end.
	Told task.Millis
	// Holding is true even of a hold that has expired, until that is ended.
	Holding bool
}

// Troubles reads only the queues that are in trouble.
func (s *Catalog) Troubles(ctx context.Context) (troubles []Trouble, err error) {
	const query = "SELECT num, COALESCE(name, ''), failing_since, COALESCE(failing_error, ''), failing_told, hold_since > 0 FROM delayd_queues " +
		"WHERE failing_since > 0 OR failing_told > 0 OR hold_since > 0"
	troubles, err = sqldb.Rows(ctx, s.Main, query, nil, func(t *Trouble) []any { return []any{&t.Num, &t.Name, &t.Since, &t.Error, &t.Told, &t.Holding} })
	return slices.DeleteFunc(troubles, func(t Trouble) bool { return t.Name == "" }), err // those are deleted
}

// ErasedError stands for a streak's error from an erasure until the next failure.
const ErasedError = "(erased)"

// BeginStreak records a streak, unless the queue has one. One whose error was erased gets the new error.
func (s *Catalog) BeginStreak(ctx context.Context, queue task.QueueNum, k Streak) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET failing_since = COALESCE(NULLIF(failing_since, 0), ?), failing_error = ? "+
		"WHERE num = ? AND (failing_since = 0 OR failing_error = ?)", k.Since, k.Error, queue, ErasedError)
	return err
}

// EraseStreakError removes the one copy of an error's text that the store has outside its task. The row does not say whose it is.
func (s *Catalog) EraseStreakError(ctx context.Context, queue task.QueueNum) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET failing_error = ? WHERE num = ? AND failing_since > 0", ErasedError, queue)
	return err
}

// EndStreak ends the streak that began at since, and no later one.
func (s *Catalog) EndStreak(ctx context.Context, queue task.QueueNum, since task.Millis) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET failing_since = 0, failing_error = NULL WHERE num = ? AND failing_since = ?", queue, since)
	return err
}

// HasFailedTasks reports whether any of a queue's tasks is dead, or has had an attempt and is unfinished.
func (s *Catalog) HasFailedTasks(ctx context.Context, queue task.QueueNum) (bool, error) {
	return s.Reports.Row(ctx, "SELECT 1 FROM "+s.ByWake+" WHERE queue_num = ? AND state NOT IN (?, ?, ?) LIMIT 1",
		[]any{queue, task.Scheduled, task.Succeeded, task.Cancelled}, new(int))
}

// MoveToldStreak changes a queue's Told, if it is still from, and reports whether it was. The node that changes it sends the alert.
func (s *Catalog) MoveToldStreak(ctx context.Context, queue task.QueueNum, from, to task.Millis) (moved bool, err error) {
	n, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET failing_told = ? WHERE num = ? AND failing_told = ?", to, queue, from)
	return n > 0, err
}
