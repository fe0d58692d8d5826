package recipes

import (
	"context"
	"database/sql"
	"time"

	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
)

// The queues of an order's timers.
const (
	ReminderQueue = "order-reminder"
	TimeoutQueue  = "order-timeout"
)

const payWithin = 30 * time.Minute

// orderTimers is every timer that an order has. Their ids follow from the order's, so a payment can name them all.
var orderTimers = []struct {
	queue, suffix string
	delay         time.Duration
}{
	{ReminderQueue, ".first", 10 * time.Minute},
	{ReminderQueue, ".last", 25 * time.Minute},
	{TimeoutQueue, "", payWithin},
}

// Place creates an order with all of its timers.
func (s Shop) Place(ctx context.Context, tx *sql.Tx, order string) error {
	if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES (?, 'unpaid', ?)`, order, s.Now().Add(payWithin).UnixMilli()); err != nil {
		return err
	}
	for _, timer := range orderTimers {
		if err := outbox.Schedule(ctx, tx, timer.queue, order+timer.suffix, timer.delay, payloadOf(order)); err != nil {
			return err
		}
	}
	return nil
}

// Pay stops all of an unpaid order's timers. To cancel one that has fired changes nothing.
func (Shop) Pay(ctx context.Context, tx *sql.Tx, order string) error {
	if paid, err := changed(tx.ExecContext(ctx, `UPDATE orders SET state = 'paid' WHERE id = ? AND state = 'unpaid'`, order)); !paid {
		return err
	}
	for _, timer := range orderTimers {
		if err := outbox.Cancel(ctx, tx, timer.queue, order+timer.suffix); err != nil {
			return err
		}
	}
	return nil
}

// Remind handles ReminderQueue.
func (Shop) Remind(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	var order string
	if err := m.Decode(&order); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO messages (text) SELECT ? FROM orders WHERE id = ? AND state = 'unpaid'`, "please pay "+order, order)
	return err
}

// TimeOut handles TimeoutQueue.
func (Shop) TimeOut(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
	var order string
	if err := m.Decode(&order); err != nil {
		return err
	}
	if closed, err := changed(tx.ExecContext(ctx, `UPDATE orders SET state = 'closed' WHERE id = ? AND state = 'unpaid'`, order)); !closed {
		return err
	}
	return send(ctx, tx, "closed "+order)
}
