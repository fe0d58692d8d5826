package orders

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"regexp"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/outbox"
)

// The states of a payment.
const (
	Kept      = "kept"
	Refunding = "refunding"
	PaidBack  = "refunded"
)

// paymentID must also do as a task's id.
var paymentID = regexp.MustCompile(`^[A-Za-z0-9][\w.:-]{0,63}$`)

// Payment is money that the payment provider has taken.
type Payment struct {
	ID    string `json:"id"`
	State string `json:"state,omitempty"`
}

// pay is the provider's notice of a payment, which it repeats until it gets a 200.
func (s *Service) pay(r *http.Request, payment Payment) (Payment, error) {
	ctx := r.Context()
	if !paymentID.MatchString(payment.ID) {
		return payment, service.Refuse(http.StatusBadRequest, "id: give the payment's id, matching %s", paymentID)
	}
	err := s.DB.QueryRowContext(ctx, `SELECT state FROM payments WHERE id = ?`, payment.ID).Scan(&payment.State)
	if !errors.Is(err, sql.ErrNoRows) {
		return payment, err
	}
	order, err := s.find(ctx, r.PathValue("id"))
	if err != nil {
		return payment, err
	}
	if order.State == contract.Confirming {
		return payment, service.Refuse(http.StatusTooEarly, "the order is awaiting confirmation; try again")
	}

	err = s.InTx(ctx, func(tx *sql.Tx) error {
		// This UPDATE and the one in timeOut are the whole race: one of them finds the order unpaid.
		won, err := service.Changed(tx.ExecContext(ctx, `UPDATE orders SET state = ?, paid_by = ? WHERE id = ? AND state = ?`,
			contract.Paid, payment.ID, order.ID, contract.Unpaid))
		if err != nil {
			return err
		}
		if won {
			payment.State, err = Kept, closeSale(ctx, tx, order.Order)
		} else {
			payment.State, err = Refunding, sendBack(ctx, tx, payment.ID)
		}
		if err != nil {
			return err
		}
		// The primary key undoes all of this if the same notice is being handled twice.
		_, err = tx.ExecContext(ctx, `INSERT INTO payments (id, order_id, state) VALUES (?, ?, ?)`, payment.ID, order.ID, payment.State)
		return err
	})
	return payment, err
}

func closeSale(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	for _, queue := range []string{timeoutQueue, reminderQueue} {
		if err := outbox.Cancel(ctx, tx, queue, order.ID); err != nil {
			return err
		}
	}
	return order.Send(ctx, tx, contract.ConfirmStock, 0)
}

// refund undoes a paid order: the money and the stock both go back.
func (s *Service) refund(r *http.Request, _ struct{}) (Order, error) {
	ctx := r.Context()
	order, err := s.find(ctx, r.PathValue("id"))
	if err != nil {
		return order, err
	}
	if order.State != contract.Paid && order.State != contract.Refunded {
		return order, service.Refuse(http.StatusConflict, "the order is %s; only a paid one can be refunded", order.State)
	}
	order.State = contract.Refunded
	return order, s.InTx(ctx, func(tx *sql.Tx) error {
		first, err := service.Changed(tx.ExecContext(ctx, `UPDATE orders SET state = ? WHERE id = ? AND state = ?`,
			contract.Refunded, order.ID, contract.Paid))
		if err != nil || !first {
			return err
		}
		if _, err := tx.ExecContext(ctx, `UPDATE payments SET state = ? WHERE id = ?`, Refunding, order.PaidBy); err != nil {
			return err
		}
		if err := sendBack(ctx, tx, order.PaidBy); err != nil {
			return err
		}
		return order.Send(ctx, tx, contract.RefundStock, 0)
	})
}

func sendBack(ctx context.Context, tx *sql.Tx, payment string) error {
	return outbox.Schedule(ctx, tx, payBackQueue, payment, 0, []byte(payment), outbox.ContentType("text/plain"))
}

// payBack records a refund. The example has no payment provider. A shop calls
// its own here first, outside any transaction, with m.Key as the idempotency key.
func (s *Service) payBack(ctx context.Context, m inbox.Message) error {
	_, err := s.DB.ExecContext(ctx, `UPDATE payments SET state = ? WHERE id = ? AND state = ?`, PaidBack, string(m.Payload), Refunding)
	return err
}
