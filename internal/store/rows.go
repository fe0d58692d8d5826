package store

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// The columns that scanTask reads: a summary, then history and payload or NULL in their place.
const (
	SummaryColumns = "queue_num, id, state, wake_at, token, attempts, failures, started_at, lease_until, due_at, created_at, " +
		"task_key, content_type, traceparent, last_error"
	AsSummary      = SummaryColumns + ", NULL, NULL"
	WithoutPayload = SummaryColumns + ", history, NULL"
	whole          = SummaryColumns + ", history, payload"
)

// Get returns one whole task.
func (s *Store) Get(ctx context.Context, queue, id string) (*task.Task, error) {
	q, err := s.Resolve(ctx, queue)
	if err != nil {
		return nil, err
	}
	found, err := s.Lookup(ctx, q.Num, []string{id}, whole)
	if err == nil && found[id] == nil {
		return nil, task.NotFound(queue, id)
	}
	return found[id], err
}

// Lookup is Read, which fails rather than return a task that it does not understand.
func (s *Store) Lookup(ctx context.Context, queue task.QueueNum, ids []string, columns string) (map[string]*task.Task, error) {
	found, err := s.Read(ctx, queue, ids, columns)
	for _, t := range found {
		if t.Unsupported != "" {
			return nil, unsupported(t)
		}
	}
	return found, err
}

func unsupported(t *task.Task) error {
	return task.Refuse(task.Internal, "this node leaves task %q alone, because %s; if a later version wrote it, upgrade delayd", t.ID, t.Unsupported)
}

// Read returns the tasks that exist, by id.
func (s *Store) Read(ctx context.Context, queue task.QueueNum, ids []string, columns string) (map[string]*task.Task, error) {
	found := make(map[string]*task.Task, len(ids))
	if len(ids) == 0 {
		return found, nil
	}
	q := new(sqldb.Statement).Add("SELECT "+columns+" FROM "+s.ByID).WhereIDs(queue, ids)
	return found, s.EachTask(ctx, s.Main, q, func(t *task.Task) { found[t.ID] = t })
}

// EachTask runs a SELECT of AsSummary or WithoutPayload, or of all columns.
func (s *Store) EachTask(ctx context.Context, p sqldb.Pool, q *sqldb.Statement, each func(*task.Task)) error {
	return p.Query(ctx, q.String(), q.Args, func(rows *sql.Rows) error {
		t, err := scanTask(rows)
		if err != nil {
			return err
		}
		if t.Unsupported != "" {
			s.complaints.Do(func() { s.Log.Error("a task is not understood", "queue_num", t.Queue, "error", unsupported(t)) })
		}
		each(t)
		return nil
	})
}

func scanTask(rows *sql.Rows) (*task.Task, error) {
	// Scanning into plain int64s keeps database/sql off its path through text.
	var (
		t                                                                             = new(task.Task)
		queue, state, wakeAt, attempts, failures, startedAt, leaseUntil, due, created int64
		contentType, traceparent, lastError, history                                  sql.RawBytes
	)
	err := rows.Scan(&queue, &t.ID, &state, &wakeAt, &t.Nonce, &attempts, &failures, &startedAt, &leaseUntil, &due, &created,
		&t.Key, &contentType, &traceparent, &lastError, &history, &t.Payload)
	if err != nil {
		return t, err
	}
	t.Queue, t.Attempts, t.Failures = task.QueueNum(queue), int(attempts), int(failures)
	t.State, t.Parked = task.ShownState(task.State(state)), state == int64(task.Parked)
	t.StartedAt, t.LeaseUntil, t.DueAt, t.CreatedAt = task.Millis(startedAt), task.Millis(leaseUntil), task.Millis(due), task.Millis(created)
	t.ContentType = cmp.Or(string(contentType), task.DefaultContentType)
	t.Traceparent, t.LastError = string(traceparent), string(lastError)
	if t.State.Finished() {
		t.FinishedAt = task.Millis(wakeAt)
	} else {
		t.NextAttemptAt = task.Millis(wakeAt)
	}
	switch {
	case state < int64(task.Scheduled) || state > int64(task.Parked):
		t.Unsupported = fmt.Sprintf("its state, %d, is unknown", state)
	case len(history) > 0 && json.Unmarshal(history, &t.History) != nil:
		t.Unsupported = "its history cannot be read"
	}
	if t.LeaseUntil != 0 {
		t.State = task.Running
	}
	return t, nil
}

// WakeAt is the one indexed time: of the next attempt, or of the finish.
func WakeAt(t *task.Task) int64 { return int64(cmp.Or(t.NextAttemptAt, t.FinishedAt)) }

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

// Sighting is a task at one moment.
type Sighting struct {
	task.Hint
	Nonce   int64
	Running bool
}
