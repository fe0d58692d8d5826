package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/delayd/delayd/internal/task"
)

// The columns that scanTask reads: a summary, then history and payload or NULL in their place.
const (
	summaryColumns = "id, state, wake_at, token, attempts, failures, started_at, lease_until, due_at, created_at, " +
		"task_key, content_type, traceparent, last_error"
	asSummary      = summaryColumns + ", NULL, NULL"
	withoutPayload = summaryColumns + ", history, NULL"
	whole          = summaryColumns + ", history, payload"
)

// Get returns one whole task.
func (s *Store) Get(ctx context.Context, queue, id string) (*task.Task, error) {
	num, _, err := s.resolve(ctx, queue)
	if err != nil {
		return nil, err
	}
	found, err := s.read(ctx, num, []string{id}, whole)
	if err == nil && found[id] == nil {
		err = task.NotFound(queue, id)
	}
	return found[id], err
}

// read returns the tasks that exist, by id.
func (s *Store) read(ctx context.Context, queue task.QueueNum, ids []string, columns string, args ...any) (map[string]*task.Task, error) {
	found := make(map[string]*task.Task, len(ids))
	if len(ids) == 0 {
		return found, nil
	}
	q := new(statement).add("SELECT "+columns+" FROM "+s.byID, args...).whereIDs(queue, ids)
	err := s.main.query(ctx, q.String(), q.args, func(rows *sql.Rows) error {
		t, err := scanTask(rows, queue)
		found[t.ID] = t
		return err
	})
	return found, err
}

func scanTask(rows *sql.Rows, queue task.QueueNum) (*task.Task, error) {
	// Scanning into plain int64s keeps database/sql off its path through text.
	var (
		t                                                                      = &task.Task{Queue: queue}
		state, wakeAt, attempts, failures, startedAt, leaseUntil, due, created int64
		contentType, traceparent, lastError, history                           sql.RawBytes
	)
	err := rows.Scan(&t.ID, &state, &wakeAt, &t.Token, &attempts, &failures, &startedAt, &leaseUntil, &due, &created,
		&t.Key, &contentType, &traceparent, &lastError, &history, &t.Payload)
	if err != nil {
		return t, err
	}
	t.State, t.Attempts, t.Failures = task.State(state), int(attempts), int(failures)
	t.StartedAt, t.LeaseUntil, t.DueAt, t.CreatedAt = task.Millis(startedAt), task.Millis(leaseUntil), task.Millis(due), task.Millis(created)
	t.ContentType = cmp.Or(string(contentType), task.DefaultContentType)
	t.Traceparent, t.LastError = string(traceparent), string(lastError)
	if t.State.Finished() {
		t.FinishedAt = task.Millis(wakeAt)
	} else {
		t.NextAttemptAt = task.Millis(wakeAt)
	}
	if t.LeaseUntil != 0 {
		t.State = task.Running
	}
	if len(history) > 0 {
		if err := json.Unmarshal(history, &t.History); err != nil {
			return t, fmt.Errorf("the history of task %q: %w", t.ID, err)
		}
	}
	return t, nil
}

// wakeAt is the one indexed time: of the next attempt, or of the finish.
func wakeAt(t *task.Task) int64 { return int64(cmp.Or(t.NextAttemptAt, t.FinishedAt)) }

// historyRoom holds the one event that most tasks ever have, a cancel or an attempt.
// Padded to it, the row does not grow, so MySQL updates it in place and splits no page.
const historyRoom = 96

func encodeHistory(t *task.Task) []byte {
	encoded := []byte("[]")
	if len(t.History) > 0 {
		encoded, _ = json.Marshal(t.History) // numbers and strings always encode
	}
	room := historyRoom
	if len(t.History) > 0 && t.History[0].Type == task.Created {
		room += len(`{"t":5,"req":""},`) + len(t.History[0].Request)
	}
	return append(encoded, bytes.Repeat([]byte{' '}, max(room-len(encoded), 0))...)
}

// unless stores the usual value of a column as NULL, to keep rows narrow.
func unless(value, usual string) any {
	if value == usual || value == "" {
		return nil
	}
	return value
}
