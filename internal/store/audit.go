package store

import (
	"context"
	"database/sql"

	"github.com/delayd/delayd/internal/task"
)

const keepAudit = 90 * task.Day

// AuditEvent is one line of the audit trail.
type AuditEvent struct {
	Num                          int64 // higher for a later one
	At                           task.Millis
	Actor, Action, Queue, Detail string
	Confirmed                    bool
}

// BeginAudit records a change before it is made, so that no crash can hide it.
// It returns the token for ConfirmAudit or WithdrawAudit.
func (s *Store) BeginAudit(ctx context.Context, e AuditEvent) (token int64, err error) {
	token = newToken()
	_, err = s.main.exec(ctx, "INSERT INTO delayd_audit (token, created_at, actor, action, queue, detail) VALUES (?, "+s.now+", ?, ?, ?, ?)",
		token, e.Actor, e.Action, e.Queue, e.Detail)
	return token, err
}

// ConfirmAudit records that the change was made, and what it came to.
func (s *Store) ConfirmAudit(ctx context.Context, token int64, detail string) error {
	_, err := s.main.exec(ctx, "UPDATE delayd_audit SET confirmed = 1, detail = ? WHERE token = ?", detail, token)
	return err
}

// WithdrawAudit forgets a call that is known to have changed nothing.
func (s *Store) WithdrawAudit(ctx context.Context, token int64) error {
	_, err := s.main.exec(ctx, "DELETE FROM delayd_audit WHERE token = ?", token)
	return err
}

// AuditFilter selects events. A zero field selects all.
type AuditFilter struct {
	Queue    string
	Prefixes []string // of the queue's name
	Before   int64    // a Num
}

// Audit returns up to limit events, newest first.
func (s *Store) Audit(ctx context.Context, f AuditFilter, limit int) (events []AuditEvent, err error) {
	q := new(statement).add("SELECT num, created_at, actor, action, queue, detail, confirmed FROM delayd_audit WHERE 1 = 1")
	if f.Queue != "" {
		q.add(" AND queue = ?", f.Queue)
	}
	if f.Before != 0 {
		q.add(" AND num < ?", f.Before)
	}
	if len(f.Prefixes) > 0 {
		q.add(" AND (1 = 0")
		for _, prefix := range f.Prefixes {
			q.add(" OR queue >= ? AND queue < ?", prefix, prefix+"\x7f")
		}
		q.add(")")
	}
	q.add(" ORDER BY num DESC LIMIT ?", limit)
	err = s.reports.query(ctx, q.String(), q.args, func(rows *sql.Rows) error {
		var e AuditEvent
		err := rows.Scan(&e.Num, &e.At, &e.Actor, &e.Action, &e.Queue, &e.Detail, &e.Confirmed)
		events = append(events, e)
		return err
	})
	return events, err
}

func (s *Store) forgetAudit(ctx context.Context) error {
	_, err := s.main.exec(ctx, "DELETE FROM delayd_audit WHERE created_at < "+s.now+" - ?", keepAudit.Milliseconds())
	return err
}
