package orders

import (
	"database/sql"
	"net/http"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
)

// LastCall ends a sale: the orders that are waiting for payment time out then, if not sooner.
type LastCall struct {
	PayBy time.Time `json:"pay_by"`
}

// lastCall moves the orders' deadlines and their timeouts in one transaction.
func (s *Service) lastCall(r *http.Request, call LastCall) (LastCall, error) {
	if call.PayBy.Before(s.config.Now()) {
		return call, service.Refuse(http.StatusBadRequest, "pay_by: give a time in the future")
	}
	ctx, payBy := r.Context(), call.PayBy.UnixMilli()
	return call, s.InTx(ctx, func(tx *sql.Tx) error {
		_, err := tx.ExecContext(ctx, `UPDATE orders SET pay_by_ms = ? WHERE pay_by_ms > ? AND state IN (?, ?)`,
			payBy, payBy, contract.Confirming, contract.Unpaid)
		if err != nil {
			return err
		}
		_, err = tx.ExecContext(ctx, `INSERT INTO delayd_outbox (op, queue, task_id, due_at_ms)
			SELECT 'reschedule', ?, id, pay_by_ms FROM orders WHERE pay_by_ms = ? AND state IN (?, ?)`,
			timeoutQueue, payBy, contract.Confirming, contract.Unpaid)
		return err
	})
}
