package orders

import (
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
)

// timeOut closes an order that is unpaid past its deadline, and has its stock returned. It
// can be called for a paid or a reopened one, because a cancel can lose to the timer.
func timeOut(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	closed, err := service.Changed(tx.ExecContext(ctx, `UPDATE orders SET state = ? WHERE id = ? AND state IN (?, ?) AND pay_by_ms <= ?`,
		contract.TimedOut, order.ID, contract.Confirming, contract.Unpaid, time.Now().UnixMilli()))
	if err != nil {
		return err
	}
	if !closed {
		return notYet(ctx, tx, order)
	}
	if err := outbox.Cancel(ctx, tx, reminderQueue, order.ID); err != nil {
		return err
	}
	return order.Send(ctx, tx, contract.ReturnStock, 0)
}

// notYet asks to be called again at an open order's deadline. delayd ignores that from a key that
// was replaced. The present key needs it if this machine's clock is behind the store's.
func notYet(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	deadlines, err := service.Select(ctx, tx, func(ms *int64) []any { return []any{ms} },
		`SELECT pay_by_ms FROM orders WHERE id = ? AND state IN (?, ?)`, order.ID, contract.Confirming, contract.Unpaid)
	if err != nil || len(deadlines) == 0 {
		return err
	}
	return inbox.SnoozeUntil(time.UnixMilli(deadlines[0]))
}

// remind flags an unpaid order, for the buyer's app to show.
func remind(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	_, err := tx.ExecContext(ctx, `UPDATE orders SET reminded = TRUE WHERE id = ? AND state = ?`, order.ID, contract.Unpaid)
	return err
}

// confirm opens a flash sale's order for payment, now that MySQL has deducted its stock.
func confirm(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	_, err := tx.ExecContext(ctx, `UPDATE orders SET state = ? WHERE id = ? AND state = ?`, contract.Unpaid, order.ID, contract.Confirming)
	return err
}
