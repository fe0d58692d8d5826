package recipes

import (
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
)

// RefundQueue pays the refunds that a merchant has not answered.
const RefundQueue = "refund-due"

const answerWithin = 7 * 24 * time.Hour

// AskRefund starts the merchant's seven days.
func (s Shop) AskRefund(ctx context.Context, tx *sql.Tx, refund string) error {
	due := s.Now().Add(answerWithin)
	if _, err := tx.ExecContext(ctx, `INSERT INTO refunds (id, state, due_ms) VALUES (?, 'waiting', ?)`, refund, due.UnixMilli()); err != nil {
		return err
	}
	return outbox.ScheduleAt(ctx, tx, RefundQueue, refund, due, payloadOf(refund))
}

// Dispute stops the timer, and keeps the time that was left in the refund's own row.
func (s Shop) Dispute(ctx context.Context, tx *sql.Tx, refund string) error {
	stopped, err := changed(tx.ExecContext(ctx,
		`UPDATE refunds SET state = 'disputed', left_ms = due_ms - ? WHERE id = ? AND state = 'waiting'`, s.Now().UnixMilli(), refund))
	if !stopped {
		return err
	}
	return outbox.Cancel(ctx, tx, RefundQueue, refund)
}

// EndDispute starts the timer again, with the time that was left.
func (s Shop) EndDispute(ctx context.Context, tx *sql.Tx, refund string) error {
	resumed, err := changed(tx.ExecContext(ctx,
		`UPDATE refunds SET state = 'waiting', due_ms = left_ms + ? WHERE id = ? AND state = 'disputed'`, s.Now().UnixMilli(), refund))
	if !resumed {
		return err
	}
	var due int64
	if err := tx.QueryRowContext(ctx, `SELECT due_ms FROM refunds WHERE id = ?`, refund).Scan(&due); err != nil {
		return err
	}
	// A Schedule would do nothing, since the cancelled task still has the id.
	return outbox.ReplaceAt(ctx, tx, RefundQueue, refund, time.UnixMilli(due), payloadOf(refund))
}

// PayRefund handles RefundQueue. The callback may be from before a dispute, so the row's time decides.
func (s Shop) PayRefund(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	var refund, state string
	var due int64
	if err := m.Decode(&refund); err != nil {
		return err
	}
	paid, err := changed(tx.ExecContext(ctx,
		`UPDATE refunds SET state = 'paid' WHERE id = ? AND state = 'waiting' AND due_ms <= ?`, refund, s.Now().UnixMilli()))
	if err != nil {
		return err
	} else if paid {
		return send(ctx, tx, "refunded "+refund)
	}
	if err := tx.QueryRowContext(ctx, `SELECT state, due_ms FROM refunds WHERE id = ?`, refund).Scan(&state, &due); err != nil || state != "waiting" {
		return err
	}
	return inbox.SnoozeUntil(time.UnixMilli(due))
}
