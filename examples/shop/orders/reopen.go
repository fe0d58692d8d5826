package orders

import (
	"context"
	"database/sql"
	"encoding/json"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/outbox"
)

// suspend stops an unpaid order's clock while a payment is pending.
func suspend(ctx context.Context, tx *sql.Tx, order contract.Order, payment string) error {
	waits, err := service.Changed(tx.ExecContext(ctx, `UPDATE orders SET state = ?, paid_by = ? WHERE id = ? AND state = ?`,
		contract.Paying, payment, order.ID, contract.Unpaid))
	if err != nil || !waits {
		return err
	}
	return outbox.Cancel(ctx, tx, timeoutQueue, order.ID)
}

// reopen gives an order a new deadline, if the payment that failed is the one that it was waiting for.
func (s *Service) reopen(ctx context.Context, tx *sql.Tx, order contract.Order, payment string) error {
	payBy := s.config.Now().Add(s.config.PayWithin)
	reopened, err := service.Changed(tx.ExecContext(ctx, `UPDATE orders SET state = ?, paid_by = '', pay_by_ms = ? WHERE id = ? AND state = ? AND paid_by = ?`,
		contract.Unpaid, payBy.UnixMilli(), order.ID, contract.Paying, payment))
	if err != nil || !reopened {
		return err
	}
	payload, err := json.Marshal(order)
	if err != nil {
		return err
	}
	// A Schedule would do nothing: the cancelled task still has the id.
	return outbox.Replace(ctx, tx, timeoutQueue, order.ID, s.config.PayWithin, payload)
}
