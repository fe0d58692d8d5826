package main

import (
	"context"
	"time"

	"github.com/delayd/delayd/bench/internal/harness"
)

// scannerIndex is what a shop with no timer needs to find its due orders.
const scannerIndex = "CREATE INDEX orders_due ON orders (closed, due_at)"

// closing is how a scanner closes the orders that it has found.
type closing func(ctx context.Context, shop *harness.Shop, orders []int64) error

func closeEach(ctx context.Context, shop *harness.Shop, orders []int64) error {
	return inParallel(orders, func(order int64) error { return shop.CloseOrders(ctx, order) })
}

func closeTogether(ctx context.Context, shop *harness.Shop, orders []int64) error {
	return shop.CloseOrders(ctx, orders...)
}

// scanOrders is the scanner in a sale. It keeps no table of timeouts, and reads the orders themselves.
func scanOrders(interval time.Duration, closeOrders closing) func(context.Context, *harness.Shop) error {
	return func(ctx context.Context, shop *harness.Shop) error {
		return scanEvery(ctx, interval, func(ctx context.Context) (full bool, err error) {
			orders, err := dueOrders(ctx, shop)
			if err != nil || len(orders) == 0 {
				return false, err
			}
			return len(orders) == page, closeOrders(ctx, shop, orders)
		})
	}
}

func dueOrders(ctx context.Context, shop *harness.Shop) (orders []int64, err error) {
	rows, err := shop.DB.QueryContext(ctx, "SELECT id FROM orders WHERE closed = 0 AND due_at <= ? ORDER BY due_at LIMIT ?", time.Now().UnixMilli(), page)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var order int64
		if err := rows.Scan(&order); err != nil {
			return nil, err
		}
		orders = append(orders, order)
	}
	return orders, rows.Err()
}
