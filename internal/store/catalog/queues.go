package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// queuesOrNull yields a row even if no queue meets the condition that follows it,
// since "there is none" must come from the primary too.
const queuesOrNull = " FROM (SELECT 1) always LEFT JOIN delayd_queues ON "

// Resolved is a queue's name, looked up.
type Resolved struct {
	Num          task.QueueNum
	Now          task.Millis // the store's time, rounded up
	closingUntil task.Millis // see DeleteQueue
}

// Resolve looks a queue up. Every request starts with it, which is why no node
// can act on a stale name or a demoted server.
func (s *Catalog) Resolve(ctx context.Context, name string) (q Resolved, err error) {
	q.Now, err = s.ReadNowWith(ctx, ", COALESCE(num, 0), COALESCE(closing_until, 0)"+queuesOrNull+"name = ?", []any{name}, &q.Num, &q.closingUntil)
	if err == nil && q.Num == 0 {
		err = noSuchQueue(name)
	}
	return q, err
}

func noSuchQueue(name string) error {
	return task.Refuse(task.QueueNotFound, "queue: there is no queue %q; create it first, with PUT /v1/queues/%s", name, name)
}

// Queues returns every queue, by name.
func (s *Catalog) Queues(ctx context.Context) ([]*queue.Queue, error) {
	return s.queuesWhere(ctx, "name IS NOT NULL ORDER BY name")
}

// NamedQueues returns those of the queues that exist, by name.
func (s *Catalog) NamedQueues(ctx context.Context, names []string) ([]*queue.Queue, error) {
	q := new(sqldb.Statement).In("name", append(names, "")).Add(" ORDER BY name") // a list cannot be empty
	return s.queuesWhere(ctx, q.String(), q.Args...)
}

// Queue returns one queue.
func (s *Catalog) Queue(ctx context.Context, name string) (*queue.Queue, error) {
	queues, err := s.queuesWhere(ctx, "name = ?", name)
	if err != nil {
		return nil, err
	}
	if len(queues) == 0 {
		return nil, noSuchQueue(name)
	}
	return queues[0], nil
}

// NumberedQueue returns one queue, or nil if it has been deleted.
func (s *Catalog) NumberedQueue(ctx context.Context, num task.QueueNum) (*queue.Queue, error) {
	queues, err := s.queuesWhere(ctx, "num = ? AND name IS NOT NULL", num)
	if len(queues) == 0 {
		return nil, err
	}
	return queues[0], nil
}

func (s *Catalog) queuesWhere(ctx context.Context, condition string, args ...any) (queues []*queue.Queue, err error) {
	rows, err := s.queueRows(ctx, condition, args...)
	for _, row := range rows {
		queues = append(queues, row.decoded())
	}
	return queues, err
}

// queueRow is a queue whose settings are yet to be decoded. A deleted queue's has no name.
type queueRow struct {
	queue.Queue
	settings   []byte
	deadToldAt task.Millis
}

func (row queueRow) decoded() *queue.Queue {
	row.Decode(row.settings)
	return &row.Queue
}

func (s *Catalog) queueRows(ctx context.Context, condition string, args ...any) (rows []queueRow, err error) {
	query := "SELECT " + s.Database.WritableSQL() + ", COALESCE(num, 0), COALESCE(name, ''), settings, COALESCE(version, 0), " +
		"COALESCE(paused, 0), COALESCE(created_at, 0), COALESCE(updated_at, 0), COALESCE(dead_told_at, 0), COALESCE(hold_reason, ''), " +
		"CASE WHEN hold_seen_at > " + s.NowSQL + " - ? THEN hold_since ELSE 0 END" + queuesOrNull + condition
	err = s.OnPrimary(func(writable *bool) (err error) {
		rows, err = sqldb.Rows(ctx, s.Main, query, append([]any{HoldExpiry.Milliseconds()}, args...), func(q *queueRow) []any {
			return []any{writable, &q.Num, &q.Name, &q.settings, &q.Version, &q.Paused, &q.CreatedAt, &q.UpdatedAt, &q.deadToldAt, &q.HoldReason, &q.HoldSince}
		})
		return err
	})
	if err != nil {
		return nil, sqldb.RefusalOf(err)
	}
	return slices.DeleteFunc(rows, func(q queueRow) bool { return q.Num == 0 }), nil
}

// NextSettings returns a queue's new settings, given the old ones or nil.
type NextSettings func(old *queue.Settings) (queue.Settings, error)

// PutQueue creates a queue or replaces its settings. settings is called again
// if another write comes first. With ifEtag, the queue must have that etag.
func (s *Catalog) PutQueue(ctx context.Context, name string, settings NextSettings, ifEtag ...string) (*queue.Queue, error) {
	for range sqldb.ChangeRounds {
		old, next, err := s.planQueue(ctx, name, settings, ifEtag)
		if err != nil {
			return nil, err
		}
		written, err := s.writeQueue(ctx, name, old, next)
		if err != nil {
			return nil, err
		}
		if written > 0 {
			return s.Queue(ctx, name)
		}
	}
	return nil, task.Refuse(task.Overloaded, "the queue keeps changing under this request; try again")
}

// PreviewQueue returns what PutQueue would, and writes nothing. Settings that are new have no Version or UpdatedAt.
func (s *Catalog) PreviewQueue(ctx context.Context, name string, settings NextSettings, ifEtag ...string) (*queue.Queue, error) {
	old, next, err := s.planQueue(ctx, name, settings, ifEtag)
	if err != nil {
		return nil, err
	}
	q := cmp.Or(old, &queue.Queue{Name: name})
	if !q.Equal(&next) {
		q.Settings, q.Version, q.UpdatedAt = next, 0, 0
	}
	return q, nil
}

// planQueue returns the queue as it is, or nil, and the settings to give it.
func (s *Catalog) planQueue(ctx context.Context, name string, settings NextSettings, ifEtag []string) (old *queue.Queue, next queue.Settings, err error) {
	var oldSettings *queue.Settings
	old, err = s.Queue(ctx, name)
	if err == nil {
		oldSettings, err = &old.Settings, old.CheckSupported()
	} else if task.ReasonOf(err) == task.QueueNotFound {
		err = nil
	}
	for _, etag := range ifEtag {
		err = cmp.Or(err, old.CheckEtag(etag))
	}
	if err == nil {
		next, err = settings(oldSettings)
	}
	return old, next, err
}

func (s *Catalog) writeQueue(ctx context.Context, name string, old *queue.Queue, next queue.Settings) (int64, error) {
	encoded, err := json.Marshal(next)
	if err != nil {
		return 0, err
	}
	if old == nil {
		return s.Main.Exec(ctx, "INSERT INTO delayd_queues (name, settings, version, created_at, updated_at) "+
			"VALUES (?, ?, 1, "+s.NowSQL+", "+s.NowSQL+")"+s.KeepExisting("num"), name, encoded)
	}
	// The same settings leave updated_at alone: only that tells a caller whether a masked value changed.
	if old.Equal(&next) {
		return 1, nil
	}
	// Starts that were reserved at the old rate must not hold up the new one.
	return s.Main.Exec(ctx, "UPDATE delayd_queues SET settings = ?, version = version + 1, updated_at = "+s.NowSQL+
		", rate_free_us = CASE WHEN ? THEN 0 ELSE rate_free_us END WHERE num = ? AND version = ? AND name IS NOT NULL",
		encoded, next.MaxRate != old.MaxRate, old.Num, old.Version)
}

// SetPaused pauses or resumes a queue.
func (s *Catalog) SetPaused(ctx context.Context, name string, paused bool) (*queue.Queue, error) {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_queues SET paused = ?, updated_at = "+s.NowSQL+" WHERE name = ? AND paused <> ?", paused, name, paused)
	if err != nil {
		return nil, err
	}
	return s.Queue(ctx, name)
}
