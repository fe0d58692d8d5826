package stock

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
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

type stepFunc = func(context.Context, *sql.Tx, ...contract.Order) error

var (
	errSoldOut  = service.Refuse(http.StatusConflict, "sold out")
	errReturned = service.Refuse(http.StatusConflict, "the order is closed; check out again")
)

func soldOut(sku string) error { return fmt.Errorf("%w: %s", errSoldOut, sku) }

// try takes an order's items out of what is available.
func try(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	return post(ctx, tx, []contract.Order{order}, tried, func(past steps) (effect, error) {
		if past.has(cancelled) {
			return effect{}, errReturned
		}
		return effect{available: -1}, nil
	})
}

// confirm counts them as sold.
func confirm(ctx context.Context, tx *sql.Tx, orders ...contract.Order) error {
	return post(ctx, tx, orders, confirmed, func(past steps) (effect, error) {
		if past.has(cancelled) || !past.has(tried) {
			return effect{}, inbox.Never(errors.New("the order was paid, but holds no stock"))
		}
		return effect{sold: +1}, nil
	})
}

// cancel makes them available again.
func cancel(ctx context.Context, tx *sql.Tx, orders ...contract.Order) error {
	return post(ctx, tx, orders, cancelled, func(past steps) (effect, error) {
		switch {
		case past.has(confirmed):
			return effect{}, inbox.Never(errors.New("the order was closed unpaid, but its stock is sold"))
		case !past.has(tried):
			// The return has overtaken its deduction. It gives back nothing, and its entry blocks the latecomer.
			return effect{}, nil
		}
		return effect{available: +1}, nil
	})
}

// refund makes sold items available again.
func refund(ctx context.Context, tx *sql.Tx, orders ...contract.Order) error {
	if err := confirm(ctx, tx, orders...); err != nil { // which the refund may have overtaken
		return err
	}
	return post(ctx, tx, orders, refunded, func(steps) (effect, error) { return effect{available: +1, sold: -1}, nil })
}

// effect is a change to a product's stock.
type effect struct{ available, sold int }

// post has each order take a step, unless it has before. From an order's past, rule
// says what that does for each unit, or refuses it. However many orders there
// are, a product's row is changed once: in a sale, everyone waits for those rows.
func post(ctx context.Context, tx *sql.Tx, orders []contract.Order, step step, rule func(past steps) (effect, error)) error {
	pasts, err := lock(ctx, tx, orders)
	if err != nil {
		return err
	}
	var entries [][]any
	sums, now := map[string]effect{}, time.Now().UnixMilli()
	for _, order := range orders {
		unit, err := rule(pasts[order.ID])
		if err != nil {
			return err
		}
		if pasts[order.ID].has(step) {
			continue
		}
		for _, item := range order.Items {
			available, sold := unit.available*item.Quantity, unit.sold*item.Quantity
			sums[item.SKU] = effect{sums[item.SKU].available + available, sums[item.SKU].sold + sold}
			entries = append(entries, []any{order.ID, item.SKU, step, item.Quantity, available, sold, now})
		}
	}
	for _, sku := range slices.Sorted(maps.Keys(sums)) {
		sum := sums[sku]
		enough, err := service.Changed(tx.ExecContext(ctx,
			`UPDATE stock SET available = available + ?, sold = sold + ? WHERE sku = ? AND available + ? >= 0`,
			sum.available, sum.sold, sku, sum.available))
		if err != nil {
			return err
		}
		if step == tried && !enough {
			return soldOut(sku)
		}
	}
	return service.Insert(ctx, tx, `ledger (order_id, sku, step, quantity, available_change, sold_change, at_ms)`, entries)
}

// lock holds the orders' products until tx ends, and returns each order's steps so far.
// It takes the products in order, so that two transactions cannot deadlock.
func lock(ctx context.Context, tx *sql.Tx, orders []contract.Order) (map[string]steps, error) {
	skus := map[string]bool{}
	for _, order := range orders {
		for _, item := range order.Items {
			skus[item.SKU] = true
		}
	}
	for _, sku := range slices.Sorted(maps.Keys(skus)) {
		// SELECT … FOR UPDATE, in words that SQLite knows too.
		if _, err := tx.ExecContext(ctx, `UPDATE stock SET total = total WHERE sku = ?`, sku); err != nil {
			return nil, err
		}
	}
	return stepsByOrder(ctx, tx, service.IDs(orders))
}

// steps are those that one order has taken.
type steps []step

func (past steps) has(s step) bool { return slices.Contains(past, s) }

func stepsOf(ctx context.Context, db service.Querier, orderID string) (steps, error) {
	pasts, err := stepsByOrder(ctx, db, []any{orderID})
	return pasts[orderID], err
}

func stepsByOrder(ctx context.Context, db service.Querier, ids []any) (map[string]steps, error) {
	type entry struct {
		order string
		step  step
	}
	entries, err := service.Select(ctx, db, func(e *entry) []any { return []any{&e.order, &e.step} },
		`SELECT order_id, step FROM ledger WHERE order_id IN `+service.Marks(ids), ids...)
	pasts := map[string]steps{}
	for _, e := range entries {
		pasts[e.order] = append(pasts[e.order], e.step)
	}
	return pasts, err
}
