package orders

import (
	"context"
	"database/sql"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/outbox"
)

// timeOut closes an order that is still unpaid, and has its stock returned. It
// can be called for a paid one, because a cancel can lose to the timer.
func timeOut(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	closed, err := service.Changed(tx.ExecContext(ctx, `UPDATE orders SET state = ? WHERE id = ? AND state IN (?, ?)`,
		contract.TimedOut, order.ID, contract.Confirming, contract.Unpaid))
	if err != nil || !closed {
		return err
	}
	if err := outbox.Cancel(ctx, tx, reminderQueue, order.ID); err != nil {
		return err
	}
	return order.Send(ctx, tx, contract.ReturnStock, 0)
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
