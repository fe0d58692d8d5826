package orders

import (
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/inbox"
)

// timeOut closes the orders that are unpaid past their deadline, and has their stock returned.
// It can be called for a paid or a reopened one, because a cancel can lose to the timer.
func (s *Service) timeOut(ctx context.Context, tx *sql.Tx, orders ...contract.Order) error {
	open, err := lockOpen(ctx, tx, service.IDs(orders))
	if err != nil {
		return err
	}
	var overdue []contract.Order
	for _, order := range orders {
		deadline, isOpen := open[order.ID]
		if deadline.After(s.config.Now()) {
			// The inbox finds out which order this is for. delayd ignores it from a key that was
			// replaced. The present key needs it if this machine's clock is behind the store's.
			return inbox.SnoozeUntil(deadline)
		}
		if isOpen {
			overdue = append(overdue, order)
		}
	}
	if len(overdue) == 0 {
		return nil
	}
	ids := service.IDs(overdue)
	if _, err := tx.ExecContext(ctx, `UPDATE orders SET state = ? WHERE id IN `+service.Marks(ids), append([]any{contract.TimedOut}, ids...)...); err != nil {
		return err
	}
	if err := service.CancelAll(ctx, tx, reminderQueue, overdue); err != nil {
		return err
	}
	return service.SendAll(ctx, tx, contract.ReturnStock, overdue)
}

// lockOpen holds the orders until tx ends, and returns the deadline of each that is waiting for payment.
func lockOpen(ctx context.Context, tx *sql.Tx, ids []any) (map[string]time.Time, error) {
	// SELECT … FOR UPDATE, in words that SQLite knows too.
	if _, err := tx.ExecContext(ctx, `UPDATE orders SET state = state WHERE id IN `+service.Marks(ids), ids...); err != nil {
		return nil, err
	}
	type row struct {
		id      string
		payByMS int64
	}
	rows, err := service.Select(ctx, tx, func(r *row) []any { return []any{&r.id, &r.payByMS} },
		`SELECT id, pay_by_ms FROM orders WHERE id IN `+service.Marks(ids)+` AND state IN (?, ?)`, append(ids, contract.Confirming, contract.Unpaid)...)
	deadlines := map[string]time.Time{}
	for _, r := range rows {
		deadlines[r.id] = time.UnixMilli(r.payByMS)
	}
	return deadlines, err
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
