package recipes

import (
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
)

// CartQueue reminds a customer of a cart that has been left alone.
const CartQueue = "cart-reminder"

const idleFor = time.Hour

// TouchCart belongs in the transaction of every change to an open cart.
func (s Shop) TouchCart(ctx context.Context, tx *sql.Tx, cart string) error {
	at := s.Now().Add(idleFor)
	// A change that arrives after checkout must not arm the timer again.
	if open, err := changed(tx.ExecContext(ctx, `UPDATE carts SET remind_ms = ? WHERE id = ? AND state = 'open'`, at.UnixMilli(), cart)); !open {
		return err
	}
	// Unlike a Reschedule, this also works for the first change, and for one after a reminder.
	return outbox.ReplaceAt(ctx, tx, CartQueue, cart, at, payloadOf(cart))
}

// CheckOut ends a cart's reminders.
func (Shop) CheckOut(ctx context.Context, tx *sql.Tx, cart string) error {
	if _, err := tx.ExecContext(ctx, `UPDATE carts SET state = 'bought', remind_ms = NULL WHERE id = ?`, cart); err != nil {
		return err
	}
	return outbox.Cancel(ctx, tx, CartQueue, cart)
}

// RemindOfCart handles CartQueue. Its UPDATE and checkout's take the same row, so one of them comes first.
func (s Shop) RemindOfCart(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	var cart string
	if err := m.Decode(&cart); err != nil {
		return err
	}
	due, err := changed(tx.ExecContext(ctx, `UPDATE carts SET remind_ms = NULL WHERE id = ? AND remind_ms <= ?`, cart, s.Now().UnixMilli()))
	if err != nil {
		return err
	} else if due {
		return send(ctx, tx, "still want "+cart+"?")
	}
	var later sql.NullInt64
	if err := tx.QueryRowContext(ctx, `SELECT remind_ms FROM carts WHERE id = ?`, cart).Scan(&later); err != nil || !later.Valid {
		return err
	}
	return inbox.SnoozeUntil(time.UnixMilli(later.Int64))
}
