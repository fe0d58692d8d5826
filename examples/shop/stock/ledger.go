package stock

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/inbox"
)

// The ledger has a row for each step that an order has taken with a SKU, and
// what that did to the stock. Steps may come twice, late or out of order.
//
//	try ─┬─► confirm ─► refund
//	     └─► cancel
const ledgerTable = `CREATE TABLE IF NOT EXISTS ledger (
	order_id         VARBINARY(64) NOT NULL,
	sku              VARBINARY(64) NOT NULL,
	step             VARCHAR(16) NOT NULL,
	quantity         INT NOT NULL,
	available_change INT NOT NULL,
	sold_change      INT NOT NULL,
	at_ms            BIGINT NOT NULL,
	PRIMARY KEY (order_id, sku, step))`

type step string

const (
	tried     step = "try"
	confirmed step = "confirm"
	cancelled step = "cancel"
	refunded  step = "refund"
)

type stepFunc = func(context.Context, *sql.Tx, contract.Order) error

var (
	errSoldOut  = service.Refuse(http.StatusConflict, "sold out")
	errReturned = service.Refuse(http.StatusConflict, "the order is closed; check out again")
)

func soldOut(sku string) error { return fmt.Errorf("%w: %s", errSoldOut, sku) }

// try takes an order's items out of what is available.
func try(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	switch past, err := lock(ctx, tx, order); {
	case err != nil:
		return err
	case past.has(cancelled):
		return errReturned
	case past.has(tried):
		return nil
	}
	return post(ctx, tx, order, tried, effect{available: -1})
}

// confirm counts them as sold.
func confirm(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	switch past, err := lock(ctx, tx, order); {
	case err != nil:
		return err
	case past.has(confirmed):
		return nil
	case past.has(cancelled), !past.has(tried):
		return inbox.Never(errors.New("the order was paid, but holds no stock"))
	}
	return post(ctx, tx, order, confirmed, effect{sold: +1})
}

// cancel makes them available again.
func cancel(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	switch past, err := lock(ctx, tx, order); {
	case err != nil:
		return err
	case past.has(cancelled):
		return nil
	case past.has(confirmed):
		return inbox.Never(errors.New("the order was closed unpaid, but its stock is sold"))
	case !past.has(tried):
		// The return has overtaken its deduction. It gives back nothing, and its entry blocks the latecomer.
		return post(ctx, tx, order, cancelled, effect{})
	}
	return post(ctx, tx, order, cancelled, effect{available: +1})
}

// refund makes sold items available again.
func refund(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	if err := confirm(ctx, tx, order); err != nil { // which the refund may have overtaken
		return err
	}
	if past, err := lock(ctx, tx, order); err != nil || past.has(refunded) {
		return err
	}
	return post(ctx, tx, order, refunded, effect{available: +1, sold: -1})
}

// lock holds the order's products until tx ends, and returns its steps so far.
func lock(ctx context.Context, tx *sql.Tx, order contract.Order) (steps, error) {
	for _, item := range order.Items {
		// SELECT … FOR UPDATE, in words that SQLite knows too.
		if _, err := tx.ExecContext(ctx, `UPDATE stock SET total = total WHERE sku = ?`, item.SKU); err != nil {
			return nil, err
		}
	}
	return stepsOf(ctx, tx, order.ID)
}

// effect is what a step does to the stock, for each unit.
type effect struct{ available, sold int }

// post changes the stock and writes the entries that account for it.
func post(ctx context.Context, tx *sql.Tx, order contract.Order, step step, e effect) error {
	for _, item := range order.Items {
		available, sold := e.available*item.Quantity, e.sold*item.Quantity
		enough, err := service.Changed(tx.ExecContext(ctx,
			`UPDATE stock SET available = available + ?, sold = sold + ? WHERE sku = ? AND available + ? >= 0`,
			available, sold, item.SKU, available))
		if err != nil {
			return err
		}
		if step == tried && !enough {
			return soldOut(item.SKU)
		}
		_, err = tx.ExecContext(ctx,
			`INSERT INTO ledger (order_id, sku, step, quantity, available_change, sold_change, at_ms) VALUES (?, ?, ?, ?, ?, ?, ?)`,
			order.ID, item.SKU, step, item.Quantity, available, sold, time.Now().UnixMilli())
		if err != nil {
			return err
		}
	}
	return nil
}

// steps are those that one order has taken.
type steps []step

func stepsOf(ctx context.Context, db service.Querier, orderID string) (steps, error) {
	return service.Select(ctx, db, func(s *step) []any { return []any{s} }, `SELECT DISTINCT step FROM ledger WHERE order_id = ?`, orderID)
}

func (past steps) has(s step) bool { return slices.Contains(past, s) }
