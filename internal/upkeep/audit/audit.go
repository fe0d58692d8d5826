// Package audit keeps the audit trail: who changed a queue, a schedule or many tasks.
package audit

import (
	"context"

	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
)

// Kept is how long an event is kept.
const Kept = 90 * task.Day

// Trail is the audit trail in a database.
type Trail struct{ *sqldb.DB }

// Event is one line of the audit trail.
type Event struct {
	Num                          int64 // higher for a later one
	At                           task.Millis
	Actor, Action, Queue, Detail string
	Confirmed                    bool
}

// Begin records a change before it is made, so that no crash can hide it.
// It returns the nonce for Confirm or Withdraw.
func (s Trail) Begin(ctx context.Context, e Event) (nonce int64, err error) {
	nonce = sqldb.NewNonce()
	_, err = s.Main.Exec(ctx, "INSERT INTO delayd_audit (token, created_at, actor, action, queue, detail) VALUES (?, "+s.NowSQL+", ?, ?, ?, ?)",
		nonce, e.Actor, e.Action, e.Queue, e.Detail)
	return nonce, err
}

// Confirm records that the change was made, and what it came to.
func (s Trail) Confirm(ctx context.Context, nonce int64, detail string) error {
	_, err := s.Main.Exec(ctx, "UPDATE delayd_audit SET confirmed = 1, detail = ? WHERE token = ?", detail, nonce)
	return err
}

// Withdraw forgets a call that is known to have changed nothing.
func (s Trail) Withdraw(ctx context.Context, nonce int64) error {
	_, err := s.Main.Exec(ctx, "DELETE FROM delayd_audit WHERE token = ?", nonce)
	return err
}

// Filter selects events. A zero field selects all.
type Filter struct {
	Queue    string
	Prefixes []string // of the queue's name
	Contains string   // in the actor, action, queue or detail, in any case
	Before   int64    // a Num
}

// List returns up to limit events, newest first.
func (s Trail) List(ctx context.Context, f Filter, limit int) (events []Event, err error) {
	q := new(sqldb.Statement).Add("SELECT num, created_at, actor, action, queue, detail, confirmed FROM delayd_audit WHERE 1 = 1")
	if f.Queue != "" {
		q.Add(" AND queue = ?", f.Queue)
	}
	if f.Contains != "" {
		q.Add(" AND (1 = 0")
		for _, column := range []string{"actor", "action", "queue", "detail"} {
			q.Add(" OR INSTR(LOWER(CAST("+column+" AS CHAR)), LOWER(?)) > 0", f.Contains)
		}
		q.Add(")")
	}
	if f.Before != 0 {
		q.Add(" AND num < ?", f.Before)
	}
	if len(f.Prefixes) > 0 {
		q.Add(" AND (1 = 0")
		for _, prefix := range f.Prefixes {
			q.Add(" OR queue >= ? AND queue < ?", prefix, prefix+"\x7f")
		}
		q.Add(")")
	}
	q.Add(" ORDER BY num DESC LIMIT ?", limit)
	return sqldb.Rows(ctx, s.Reports, q.String(), q.Args, func(e *Event) []any {
		return []any{&e.Num, &e.At, &e.Actor, &e.Action, &e.Queue, &e.Detail, &e.Confirmed}
	})
}
