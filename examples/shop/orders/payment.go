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

// The states of a payment. A provider's notice reports one of the first two, or none if the money was taken.
const (
	Pending   = "pending"
	Failed    = "failed"
	Kept      = "kept"
	Refunding = "refunding"
	PaidBack  = "refunded"
)

// paymentID must also do as a task's id.
var paymentID = regexp.MustCompile(`^[A-Za-z0-9][\w.:-]{0,63}$`)

// Payment is a buyer's attempt to pay.
type Payment struct {
	ID     string `json:"id"`
	Status string `json:"status,omitempty"` // what the provider reports
	State  string `json:"state,omitempty"`  // what the shop has made of it
}

// isNews keeps a payment from going back, since notices repeat and overtake each other.
// Money that was taken counts even after a failure.
func isNews(status, state string) bool {
	return state == "" || state == Pending && status != Pending || state == Failed && status == ""
}

// pay is the provider's notice of a payment, which it repeats until it gets a 200.
func (s *Service) pay(r *http.Request, payment Payment) (Payment, error) {
	ctx := r.Context()
	if !paymentID.MatchString(payment.ID) {
		return payment, service.Refuse(http.StatusBadRequest, "id: give the payment's id, matching %s", paymentID)
	}
	if payment.Status != "" && payment.Status != Pending && payment.Status != Failed {
		return payment, service.Refuse(http.StatusBadRequest, "status: give %q or %q, or none if the money was taken", Pending, Failed)
	}
	var before, itsOrder string
	err := s.DB.QueryRowContext(ctx, `SELECT state, order_id FROM payments WHERE id = ?`, payment.ID).Scan(&before, &itsOrder)
	if err != nil && !errors.Is(err, sql.ErrNoRows) {
		return payment, err
	}
	if !isNews(payment.Status, before) {
		payment.State = before
		return payment, nil
	}
	order, err := s.find(ctx, r.PathValue("id"))
	switch {
	case err != nil:
		return payment, err
	case before != "" && itsOrder != order.ID:
		return payment, service.Refuse(http.StatusConflict, "id: that payment is for another order")
	case order.State == contract.Confirming:
		return payment, service.Refuse(http.StatusTooEarly, "the order is awaiting confirmation; try again")
	}

	err = s.InTx(ctx, func(tx *sql.Tx) (err error) {
		switch payment.Status {
		case Pending:
			payment.State, err = Pending, suspend(ctx, tx, order.Order, payment.ID)
		case Failed:
			payment.State, err = Failed, s.reopen(ctx, tx, order.Order, payment.ID)
		default:
			payment.State, err = settle(ctx, tx, order.Order, payment.ID)
		}
		if err != nil {
			return err
		}
		return record(ctx, tx, payment, order.ID, before)
	})
	return payment, err
}

// record fails, and so undoes the transaction, if another notice of the payment was handled meanwhile.
func record(ctx context.Context, tx *sql.Tx, payment Payment, order, before string) error {
	if before == "" {
		_, err := tx.ExecContext(ctx, `INSERT INTO payments (id, order_id, state) VALUES (?, ?, ?)`, payment.ID, order, payment.State)
		return err
	}
	first, err := service.Changed(tx.ExecContext(ctx, `UPDATE payments SET state = ? WHERE id = ? AND state = ?`, payment.State, payment.ID, before))
	if err == nil && !first {
		return service.Refuse(http.StatusServiceUnavailable, "another notice of this payment came first; try again")
	}
	return err
}

// settle keeps the money if the order is still open, and returns the payment's state.
func settle(ctx context.Context, tx *sql.Tx, order contract.Order, payment string) (string, error) {
	// This UPDATE and the lock in timeOut are the whole race: only the first finds the order unpaid.
	won, err := service.Changed(tx.ExecContext(ctx, `UPDATE orders SET state = ?, paid_by = ? WHERE id = ? AND state IN (?, ?)`,
		contract.Paid, payment, order.ID, contract.Unpaid, contract.Paying))
	switch {
	case err != nil:
		return "", err
	case won:
		return Kept, closeSale(ctx, tx, order)
	default:
		return Refunding, sendBack(ctx, tx, payment)
	}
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
