package store

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/delayd/delayd/internal/task"
)

// Scheduled is the result for one spec.
type Scheduled struct {
	Task    *task.Task
	Created bool
	Err     error
}

type insertion struct {
	spec task.Spec
	Scheduled
}

// Schedule stores tasks, in order, leaving those that exist as they are. After
// an error, any of them may have been stored.
func (s *Store) Schedule(ctx context.Context, queue string, specs []task.Spec) ([]Scheduled, error) {
	items, size := make([]*insertion, len(specs)), 0
	for i, spec := range specs {
		items[i], size = &insertion{spec: spec}, size+len(spec.Payload)
	}
	if err := s.inserts.do(ctx, queue, items, size); err != nil {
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
	num, now, err := s.resolve(ctx, queue)
	if err != nil {
		return err
	}
	byID := make(map[string][]*insertion, len(items))
	offers := make(map[string]*task.Task, len(items))
	for _, item := range items {
		id := item.spec.ID
		if byID[id] = append(byID[id], item); offers[id] == nil {
			offers[id] = new(task.New(num, item.spec, now))
		}
	}
	settle := func(stored *task.Task) {
		offer := offers[stored.ID]
		for i, item := range byID[stored.ID] {
			// The time tells two offers of one outbox row apart.
			item.settle(queue, stored, i == 0 && stored.Key == offer.Key && stored.CreatedAt == offer.CreatedAt)
		}
		delete(offers, stored.ID)
	}

	// A round leaves an offer open if its reply was lost, or if retention removed
	// the row that was in its way. The keys tell who created what.
	for range 3 {
		tasks := slices.Collect(maps.Values(offers))
		var inserted int
		if inserted, err = s.insert(ctx, tasks); err == nil && inserted == len(tasks) {
			for _, t := range tasks {
				settle(t)
			}
			return nil
		}
		// The stored payloads may be large, whatever these are, so few are read at a time.
		for ids := range slices.Chunk(slices.Collect(maps.Keys(offers)), 100) {
			found, err := s.read(ctx, num, ids, whole)
			if err != nil {
				return err
			}
			for _, stored := range found {
				settle(stored)
			}
		}
		if len(offers) == 0 {
			return nil
		}
	}
	if err == nil {
		err = errContended
	}
	return err
}

func (item *insertion) settle(queue string, stored *task.Task, created bool) {
	if stored.IsMarker() || stored.HasHad(task.Created, item.spec.RequestID) || bytes.Equal(stored.Payload, item.spec.Payload) {
		item.Task, item.Created = stored, created
		return
	}
	item.Err = task.Refuse(task.PayloadConflict,
		"id: queue %q already has a task %q with another payload; use a new id, or send the same payload bytes", queue, stored.ID)
}

// insert skips the tasks whose ids exist, and returns how many it did not skip.
func (s *Store) insert(ctx context.Context, tasks []*task.Task) (inserted int, err error) {
	// Batches that lock in different orders deadlock.
	slices.SortFunc(tasks, func(a, b *task.Task) int { return strings.Compare(a.ID, b.ID) })
	for rows := range statements(tasks, statementRows, func(t *task.Task) int { return len(t.Payload) }) {
		q := new(statement).add("INSERT INTO delayd_tasks (queue_num, id, state, wake_at, token, due_at, created_at, " +
			"task_key, content_type, traceparent, history, payload) VALUES ")
		for i, t := range rows {
			if i > 0 {
				q.add(",")
			}
			t.Token = newToken()
			q.add("(?,?,?,?,?,?,?,?,?,?,?,?)", int64(t.Queue), t.ID, int64(t.State), wakeAt(t), t.Token, int64(t.DueAt), int64(t.CreatedAt),
				t.Key, unless(t.ContentType, task.DefaultContentType), unless(t.Traceparent, ""), encodeHistory(t), t.Payload)
		}
		n, err := s.main.exec(ctx, q.add(s.keepExisting("id")).String(), q.args...)
		if err != nil {
			return inserted, err
		}
		inserted += int(n)
	}
	return inserted, nil
}
