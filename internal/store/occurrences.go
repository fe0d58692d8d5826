package store

import (
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/task"
)

// This file holds what the task table owes to recurring schedules.

// Sighting is a task's token at one moment.
type Sighting struct {
	ID    string
	Token int64
}

// Unstarted returns one page of the scheduled or cancelled tasks whose ids lie strictly between two, and whether there may be more.
func (s *Store) Unstarted(ctx context.Context, queue task.QueueNum, after, before string) (page []Sighting, more bool, err error) {
	query := "SELECT id, token FROM " + s.byID + " WHERE queue_num = ? AND id > ? AND id < ? AND state IN (?, ?) AND attempts = 0 ORDER BY id LIMIT ?"
	err = s.reports.query(ctx, query, []any{queue, after, before, task.Scheduled, task.Cancelled, statementRows}, func(rows *sql.Rows) error {
		page = append(page, Sighting{})
		return rows.Scan(&page[len(page)-1].ID, &page[len(page)-1].Token)
	})
	return page, len(page) == statementRows, err
}

// caughtUp leaves out the occurrences of schedules that are behind, since catching up may
// withdraw them. The sweep finds those that it keeps. Tasks that are on time cost no statement.
func (s *Store) caughtUp(ctx context.Context, queue task.QueueNum, ids []string) ([]string, error) {
	var names []string
	late := s.Now().Add(-time.Second)
	for _, id := range ids {
		if name, at, ok := task.ParseOccurrenceID(id); ok && at < late {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ids, nil
	}
	q := new(statement).add("SELECT name FROM "+s.schedulesByName).whereNames(queue, names).add(" AND wake_at <= "+s.now+" - ?", recurrence.Margin.Milliseconds())
	behind, err := column[string](ctx, s.main, q.String(), q.args...)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool {
		name, _, ok := task.ParseOccurrenceID(id)
		return ok && slices.Contains(behind, name)
	}), nil
}

// recurredUntil returns the present, or the start of the oldest work on a queue's schedules that is
// not recorded as done. That work will be done again, and must find the tasks that it has made.
func (s *Store) recurredUntil(ctx context.Context, queue task.QueueNum) (task.Millis, error) {
	now := s.Now()
	until := now
	_, err := s.main.row(ctx, "SELECT wake_at FROM "+s.schedulesByWake+" WHERE wake_at <= ? AND queue_num = ? ORDER BY wake_at LIMIT 1", []any{now, queue}, &until)
	return until, err
}

// isAhead reports an occurrence whose time is yet to come. Were it deleted, a resumed or changed schedule would make it again.
func (s *Store) isAhead(id string) bool {
	_, at, ok := task.ParseOccurrenceID(id)
	return ok && at > s.Now()
}
