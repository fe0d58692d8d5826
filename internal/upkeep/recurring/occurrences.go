package recurring

import (
	"context"
	"fmt"
	"slices"

	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// This file holds the reads of the task table that schedules need.

func (s *Table) sightings(ctx context.Context, p sqldb.Pool, from *sqldb.Statement) (found []store.Sighting, err error) {
	return sqldb.Rows(ctx, p, "SELECT queue_num, id, wake_at, token, lease_until > 0 FROM "+from.String(), from.Args, func(seen *store.Sighting) []any {
		return []any{&seen.Queue, &seen.ID, &seen.At, &seen.Nonce, &seen.Running}
	})
}

// Unstarted returns one page of the scheduled or cancelled tasks whose ids lie strictly between two, and whether there may be more.
func (s *Table) Unstarted(ctx context.Context, queue task.QueueNum, after, before string) (page []store.Sighting, more bool, err error) {
	page, err = s.sightings(ctx, s.Reports, new(sqldb.Statement).Add(s.ByID+" WHERE queue_num = ? AND id > ? AND id < ? AND state IN (?, ?) AND attempts = 0 ORDER BY id LIMIT ?",
		queue, after, before, task.Scheduled, task.Cancelled, sqldb.StatementRows))
	return page, len(page) == sqldb.StatementRows, err
}

// Contenders is the unfinished occurrences of some schedules.
type Contenders struct {
	// Fresh are before or in their first attempt, in due order. With More, they are only the first page.
	Fresh []store.Sighting
	More  bool
	// Retrying names the schedules that have an occurrence past its first attempt.
	Retrying []string
}

// Contenders reads the fresh occurrences that are due by until, and then the others, so that one which moves on meanwhile is not missed.
// It reads the wake index, where the cost follows the queue's due and retrying tasks. By id, it would follow all that retention keeps.
func (s *Table) Contenders(ctx context.Context, queue task.QueueNum, names []string, until task.Millis) (c Contenders, err error) {
	const page = 2 * sqldb.StatementRows // more than a claim has schedules
	nameOfID := fmt.Sprintf("SUBSTR(id, 1, LENGTH(id) - %d)", len(task.OccurrenceID("", 0)))
	q := new(sqldb.Statement).Add(s.ByWake+" WHERE queue_num = ? AND state = ? AND wake_at <= ? AND ", queue, task.Scheduled, until)
	if c.Fresh, err = s.sightings(ctx, s.Main, q.In(nameOfID, names).Add(" ORDER BY wake_at, id LIMIT ?", page)); err != nil {
		return c, err
	}
	c.More = len(c.Fresh) == page
	q = new(sqldb.Statement).Add("SELECT DISTINCT "+nameOfID+" FROM "+s.ByWake+" WHERE queue_num = ? AND state IN (?, ?) AND id LIKE '%:________T______Z' AND ",
		queue, task.Retrying, task.Parked).In(nameOfID, names)
	c.Retrying, err = sqldb.Column[string](ctx, s.Main, q.String(), q.Args...)
	return c, err
}

// scheduleLookup is one caller's part of a read of schedules.
type scheduleLookup struct {
	ScheduleKey
	found *recurrence.Schedule
}

// SchedulesOf returns, by name and without payloads, the schedules that some tasks are occurrences of.
// Ids of another form cost no statement, and callers that ask at once share one.
func (s *Table) SchedulesOf(ctx context.Context, queue task.QueueNum, ids []string) (map[string]*recurrence.Schedule, error) {
	var lookups []*scheduleLookup
	for _, id := range ids {
		if name, _, ok := task.ParseOccurrenceID(id); ok {
			lookups = append(lookups, &scheduleLookup{ScheduleKey: ScheduleKey{queue, name}})
		}
	}
	if len(lookups) == 0 {
		return nil, nil
	}
	if err := s.lookups.Do(ctx, struct{}{}, lookups, sqldb.StatementBytes/scheduleBatch); err != nil {
		return nil, err
	}
	found := map[string]*recurrence.Schedule{}
	for _, l := range lookups {
		if l.found != nil {
			found[l.Name] = l.found
		}
	}
	return found, nil
}

func (s *Table) flushLookups(_ struct{}, lookups []*scheduleLookup) error {
	ctx := context.Background() // a batch belongs to no one caller
	schedules, err := s.schedulesWhere(ctx, "NULL", new(sqldb.Statement).WhereKeys("name", sqldb.PartsBy(lookups, (*scheduleLookup).split)))
	byKey := make(map[ScheduleKey]*recurrence.Schedule, len(schedules))
	for _, r := range schedules {
		byKey[KeyOf(r)] = r
	}
	for _, l := range lookups {
		l.found = byKey[l.ScheduleKey]
	}
	return err
}

// WithoutNeededOccurrences leaves out the tasks that their schedules would make again, were they deleted.
func (s *Table) WithoutNeededOccurrences(ctx context.Context, queue task.QueueNum, ids []string) ([]string, error) {
	schedules, err := s.SchedulesOf(ctx, queue, ids)
	if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(ids, func(id string) bool {
		name, at, ok := task.ParseOccurrenceID(id)
		return ok && schedules[name] != nil && schedules[name].MayMake(at, s.Now())
	}), nil
}
