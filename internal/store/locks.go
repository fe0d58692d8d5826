package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// A forgotten SQL client can lock one task's row for hours, and with it every
// statement that has the row in its batch. So once a write to a queue has waited
// in vain, writes to that queue first ask which rows are free, until all have been for lockMemory.
const lockMemory = 30 * time.Second

// lockBreath is the pause before asking again, so that delayd's own brief locks are not taken for another session's.
const lockBreath = 20 * time.Millisecond

// writeTasks runs a write to some queues' tasks, and remembers if it met a lock.
func (s *Store) writeTasks(ctx context.Context, q *sqldb.Statement, parts []sqldb.Part) (int, error) {
	n, err := s.Main.Exec(ctx, q.String(), q.Args...)
	if errors.Is(err, sqldb.ErrLocked) && !s.LacksSkipLocked {
		for _, part := range parts {
			s.lockedAt.Store(part.Queue, time.Now())
		}
	}
	return int(n), err
}

// metLock reports whether a write to the queue has lately met a lock.
func (s *Store) metLock(queue task.QueueNum) bool { return lately(&s.lockedAt, queue, lockMemory) }

// locked returns the ids that a write must leave out, for a lock or for a shard that is down. Usually that takes no statement.
func (s *Store) locked(ctx context.Context, queue task.QueueNum, ids []string) (map[string]bool, error) {
	stranded, err := s.Stranded(ctx, ids)
	if err != nil || !s.metLock(queue) {
		return stranded, err
	}
	locked := make(map[string]bool, len(ids))
	for _, id := range ids {
		locked[id] = true
	}
	for _, wait := range []time.Duration{0, lockBreath} {
		ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !locked[id] || stranded[id] })
		if len(ids) == 0 {
			break
		}
		time.Sleep(wait)
		q := new(sqldb.Statement).Add("SELECT id FROM "+s.ByID).WhereIDs(queue, ids).Add(" FOR UPDATE SKIP LOCKED")
		free, err := sqldb.Column[string](ctx, s.Main, q.String(), q.Args...)
		if err != nil {
			return nil, err
		}
		for _, id := range free {
			delete(locked, id)
		}
	}
	if len(locked) > len(stranded) {
		s.lockedAt.Store(queue, time.Now()) // so that no write has to wait for it again
	}
	return locked, nil
}

// unlocked returns the ids that a write may include: none, after an error.
func (s *Store) unlocked(ctx context.Context, queue task.QueueNum, ids []string) ([]string, error) {
	locked, err := s.locked(ctx, queue, ids)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return locked[id] }), nil
}
