package catalog

import (
	"context"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

const (
	// outboxPatience is how much longer retention keeps a cancelled task for an
	// outbox that is behind, and how long it remembers one that no node relays.
	outboxPatience = 7 * task.Day
	maxOutboxName  = 1024
)

// Outbox is how far an application's outbox has been relayed. Its times are 0 if it has never been read.
type Outbox struct {
	Name, QueuePrefix string
	ReadAt            task.Millis
	// RelayedUntil is a time before which no waiting schedule was written.
	RelayedUntil task.Millis
}

// RecordOutbox keeps the furthest that any node has got, unless that is in the future, where a step of the clock has left it.
func (s *Catalog) RecordOutbox(ctx context.Context, o Outbox) error {
	name := storedName(o.Name)
	furthest := func(column string) string {
		return ", " + column + " = CASE WHEN " + column + " BETWEEN ? AND " + s.NowSQL + " THEN " + column + " ELSE ? END"
	}
	changed, err := s.Main.Exec(ctx, "UPDATE delayd_outboxes SET seen_at = "+s.NowSQL+furthest("read_at")+furthest("relayed_until")+
		" WHERE name = ? AND queue_prefix = ?", o.ReadAt, o.ReadAt, o.RelayedUntil, o.RelayedUntil, name, o.QueuePrefix)
	if err != nil || changed > 0 {
		return err
	}
	_, err = s.Main.Exec(ctx, "INSERT INTO delayd_outboxes (name, queue_prefix, seen_at, read_at, relayed_until) VALUES (?, ?, "+s.NowSQL+", ?, ?)"+
		s.KeepExisting("seen_at"), name, o.QueuePrefix, o.ReadAt, o.RelayedUntil)
	return err
}

func storedName(outbox string) string { return outbox[:min(len(outbox), maxOutboxName)] }

// OutboxRelayedUntil returns one outbox's RelayedUntil.
func (s *Catalog) OutboxRelayedUntil(ctx context.Context, name, queuePrefix string) (until task.Millis, err error) {
	_, err = s.Main.Row(ctx, "SELECT relayed_until FROM delayd_outboxes WHERE name = ? AND queue_prefix = ?", []any{storedName(name), queuePrefix}, &until)
	return until, err
}

// Outboxes returns what the nodes have recorded, by name.
func (s *Catalog) Outboxes(ctx context.Context) (outboxes []Outbox, err error) {
	query := "SELECT name, queue_prefix, read_at, relayed_until FROM delayd_outboxes ORDER BY name, queue_prefix LIMIT ?"
	return sqldb.Rows(ctx, s.Reports, query, []any{task.MaxBatch}, func(o *Outbox) []any { return []any{&o.Name, &o.QueuePrefix, &o.ReadAt, &o.RelayedUntil} })
}

// RelayedUntil returns how far the slowest outbox that may write to a queue has been relayed, within outboxPatience.
func (s *Catalog) RelayedUntil(ctx context.Context, queue task.QueueNum) (until task.Millis, err error) {
	_, err = s.Main.Row(ctx, "SELECT COALESCE(MIN(relayed_until), ?) FROM delayd_outboxes "+
		"WHERE queue_prefix = SUBSTR((SELECT name FROM delayd_queues WHERE num = ?), 1, LENGTH(queue_prefix))", []any{task.Forever, queue}, &until)
	return max(until, s.Now().Add(-outboxPatience)), err
}

// ForgetOutboxes deletes the records of outboxes that no node relays any more.
func (s *Catalog) ForgetOutboxes(ctx context.Context) error {
	_, err := s.Main.Exec(ctx, "DELETE FROM delayd_outboxes WHERE seen_at < "+s.NowSQL+" - ?", outboxPatience.Milliseconds())
	return err
}
