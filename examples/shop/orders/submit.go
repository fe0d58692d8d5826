package orders

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
)

const (
	submitTimeout = time.Minute
	// timeoutOverdue is how long past an order's deadline reconciliation waits for its timeout.
	timeoutOverdue = 5 * time.Minute
)

// submit takes the stock and then creates the order. Repeated, it returns the same order.
func (s *Service) submit(r *http.Request, checkout Checkout) (Order, error) {
	// A buyer who hangs up must not stop it between the two.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), submitTimeout)
	defer cancel()

	if err := s.admit(ctx, checkout.User, s.config.Now()); err != nil {
		return Order{}, err
	}
	if earlier, err := s.find(ctx, checkout.Token); err == nil && earlier.Buyer == checkout.Buyer {
		return unlessAbandoned(earlier, nil)
	} else if err != nil && !errors.Is(err, errNoOrder) {
		return Order{}, err
	}
	cart, err := s.redeem(ctx, checkout)
	if err != nil {
		return Order{}, err
	}

	// If the answer is lost, or this process dies, stock may be taken with no
	// order. The buyer's retry finishes the job; failing that, reconciliation undoes it.
	taken, err := service.Call[contract.Taken](ctx, http.MethodPost, s.config.StockURL+"/internal/takes", cart)
	if err != nil {
		return Order{}, err
	}

	order := Order{Order: cart, Buyer: checkout.Buyer, State: contract.Confirming, PayBy: s.config.Now().Add(s.config.PayWithin)}
	if taken.Deducted {
		order.State = contract.Unpaid
	}
	if err := s.InTx(ctx, func(tx *sql.Tx) error { return s.place(ctx, tx, order) }); err != nil {
		stored, failure := s.abandon(ctx, order)
		if stored.State == contract.Abandoned {
			slog.Error("the order was not created", "order", order.ID, "error", err)
		}
		return unlessAbandoned(stored, failure)
	}
	return order, nil
}

// unlessAbandoned keeps a buyer from going on to pay for an order that was not created.
func unlessAbandoned(order Order, err error) (Order, error) {
	if order.State == contract.Abandoned {
		return Order{}, service.Refuse(http.StatusConflict, "the order could not be created; check out again")
	}
	return order, err
}

// place writes the order, its timeout and its reminder, which commit together.
func (s *Service) place(ctx context.Context, tx *sql.Tx, order Order) error {
	if err := insert(ctx, tx, order); err != nil {
		return err
	}
	if order.State == contract.Confirming {
		if err := order.Send(ctx, tx, contract.DeductStock, 0); err != nil {
			return err
		}
	}
	if err := order.Send(ctx, tx, reminderQueue, s.config.RemindAfter); err != nil {
		return err
	}
	return order.Send(ctx, tx, timeoutQueue, s.config.PayWithin)
}

// abandon gives back the stock of an order that was not created, and returns
// the order as it then stands. It may exist after all: the other half of a
// double submit made it, or a COMMIT failed only in its reply. Claiming the id
// in the same transaction means that the stock goes back only if it never will.
func (s *Service) abandon(ctx context.Context, order Order) (Order, error) {
	order.State, order.PayBy = contract.Abandoned, s.config.Now()
	failure := s.InTx(ctx, func(tx *sql.Tx) error {
		if err := insert(ctx, tx, order); err != nil {
			return err
		}
		return order.Send(ctx, tx, contract.ReturnStock, 0)
	})
	stored, err := s.find(ctx, order.ID)
	if errors.Is(err, errNoOrder) {
		err = failure
	}
	return stored, err
}

// answer gives the stock service's reconciliation the state of each order, after closing those that are stuck.
func (s *Service) answer(r *http.Request, inquiries []contract.Inquiry) (map[string]contract.State, error) {
	states := map[string]contract.State{}
	for _, inquiry := range inquiries {
		order, err := s.find(r.Context(), inquiry.ID)
		if errors.Is(err, errNoOrder) {
			if !inquiry.Stale {
				continue
			}
			order, err = s.abandon(r.Context(), Order{Order: inquiry.Order})
		} else if err == nil && (order.State == contract.Confirming || order.State == contract.Unpaid) && s.config.Now().Sub(order.PayBy) > timeoutOverdue {
			// Its timeout is DEAD, or its outbox row was refused.
			if err = s.InTx(r.Context(), func(tx *sql.Tx) error { return s.timeOut(r.Context(), tx, order.Order) }); err == nil {
				order, err = s.find(r.Context(), order.ID)
			}
		}
		if err != nil {
			return nil, err
		}
		states[order.ID] = order.State
	}
	return states, nil
}
