package store

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/store/catalog"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Scheduled is the result for one spec.
type Scheduled struct {
	Task    *task.Task
	Created bool
	Err     error
}

type insertion struct {
	caller context.Context
	spec   task.Spec
	Scheduled
}

// Schedule stores tasks, in order, leaving those that exist as they are. After
// an error, any of them may have been stored.
func (s *Store) Schedule(ctx context.Context, queue string, specs []task.Spec) ([]Scheduled, error) {
	items, size := make([]*insertion, len(specs)), 0
	for i, spec := range specs {
		items[i], size = &insertion{caller: ctx, spec: spec}, size+len(spec.Payload)
	}
	if err := s.inserts.Do(ctx, queue, items, size); err != nil {
		return nil, err
	}
	results := make([]Scheduled, len(items))
	for i, item := range items {
		results[i] = item.Scheduled
	}
	return results, nil
}

func (s *Store) flushInserts(queue string, items []*insertion) error {
	ctx := context.Background() // a batch belongs to no one caller
	return s.WhileOpen(ctx, queue, func(q catalog.Resolved) error { return s.insertAll(ctx, q.Num, q.Now, items) })
}

func (s *Store) insertAll(ctx context.Context, num task.QueueNum, now task.Millis, items []*insertion) (err error) {
	open := make(offers, len(items))
	for _, item := range items {
		item.Err = item.caller.Err() // a caller that has given up gets nothing started
		if item.Err == nil {
			open.add(item, num, now)
		}
	}
	stranded, err := s.Stranded(ctx, slices.Collect(maps.Keys(open)))
	if err != nil {
		return err
	}
	for id := range stranded {
		for _, item := range open[id].items {
			item.Err = sqldb.ErrStranded
		}
		delete(open, id)
	}
	if s.metLock(num) { // to insert an id that exists is to wait for its row's lock
		if err := s.settleStored(ctx, num, open); err != nil {
			return err
		}
	}

	// It takes another round if a reply was lost, or if retention deleted the row that was in the way.
	for range 3 {
		tasks := open.tasks()
		var inserted int
		inserted, err = s.insert(ctx, tasks)
		if err == nil && inserted == len(tasks) {
			for _, t := range tasks {
				open.settle(t)
			}
			return nil
		}
		if err := s.settleStored(ctx, num, open); err != nil || len(open) == 0 {
			return err
		}
	}
	return cmp.Or(err, sqldb.ErrContended)
}

// offers is the rows that a batch wants to insert and has no answer for yet, by id.
type offers map[string]*offer

// offer is a new row, made from the first of the items that ask for its id.
type offer struct {
	row   task.Task
	items []*insertion
}

func (o offers) add(item *insertion, queue task.QueueNum, now task.Millis) {
	id := item.spec.ID
	if o[id] == nil {
		o[id] = &offer{row: task.New(queue, item.spec, now)}
	}
	o[id].items = append(o[id].items, item)
}

func (o offers) tasks() []*task.Task {
	tasks := make([]*task.Task, 0, len(o))
	for _, offer := range o {
		tasks = append(tasks, &offer.row)
	}
	return tasks
}

// settle answers the items that ask for a stored task's id.
func (o offers) settle(stored *task.Task) {
	offer := o[stored.ID]
	// The key shows whose insert it was. Two nodes that relay one outbox row offer the same key, so the time must agree too.
	ours := stored.Key == offer.row.Key && stored.CreatedAt == offer.row.CreatedAt
	for i, item := range offer.items {
		item.Created = ours && i == 0
		if !item.Created {
			item.Err = stored.Refuses(&item.spec)
		}
		if item.Err == nil {
			item.Task = stored
		}
	}
	delete(o, stored.ID)
}

// settleStored settles the offers whose ids are in the table.
func (s *Store) settleStored(ctx context.Context, num task.QueueNum, open offers) error {
	// The stored payloads may be large, whatever the offered ones are, so few are read at a time.
	for ids := range slices.Chunk(slices.Collect(maps.Keys(open)), sqldb.StatementBytes/payloadGuess) {
		found, err := s.Read(ctx, num, ids, whole)
		if err != nil {
			return err
		}
		for _, stored := range found {
			open.settle(stored)
		}
	}
	return nil
}

// insert skips the tasks whose ids exist, and returns how many it did not skip.
func (s *Store) insert(ctx context.Context, tasks []*task.Task) (inserted int, err error) {
	// Batches that lock in different orders deadlock.
	slices.SortFunc(tasks, func(a, b *task.Task) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), strings.Compare(a.ID, b.ID)) })
	for rows := range statements(tasks, sqldb.StatementRows, s.Database.MaxStatement(), func(t *task.Task) int { return len(t.Payload) }) {
		parts := sqldb.PartsBy(rows, func(t *task.Task) (task.QueueNum, string) { return t.Queue, t.ID })
		q := new(sqldb.Statement).Add("INSERT INTO " + s.Tasks + " (queue_num, id, state, wake_at, token, due_at, created_at, " +
			"task_key, content_type, traceparent, history, payload) VALUES ")
		for i, t := range rows {
			if i > 0 {
				q.Add(",")
			}
			t.Nonce = sqldb.NewNonce()
			q.Add("(?,?,?,?,?,?,?,?,?,?,?,?)", int64(t.Queue), t.ID, int64(t.State), WakeAt(t), t.Nonce, int64(t.DueAt), int64(t.CreatedAt),
				t.Key, unless(t.ContentType, task.DefaultContentType), unless(t.Traceparent, ""), encodeHistory(t), t.Payload)
		}
		n, err := s.writeTasks(ctx, q.Add(s.KeepExisting("token")), parts)
		if err != nil {
			return inserted, err
		}
		inserted += n
	}
	return inserted, nil
}
