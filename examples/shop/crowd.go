package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
)

const (
	maxCrowd = 30_000
	// lastCallNotice lets the relay move every timeout before it is due.
	lastCallNotice = 3 * time.Second
)

var saleSKUs = []string{"phone", "tablet", "watch"}

// playCrowd sells out three products to buyers who never pay, ends the sale, and times the return of the stock.
func (d *demo) playCrowd(ctx context.Context) error {
	each := d.crowd / len(saleSKUs)
	crowd := each * len(saleSKUs)
	fmt.Printf("\nA flash sale has %d each of three products.\n\n", each)
	d.began = time.Now()

	for _, sku := range saleSKUs {
		if _, err := service.Call[any](ctx, http.MethodPut, d.stockURL+"/stock/"+sku, stock.Supply{Total: each}); err != nil {
			return err
		}
	}
	failures := make([]error, len(saleSKUs))
	var lines sync.WaitGroup
	for i, sku := range saleSKUs {
		lines.Go(func() { failures[i] = d.sellOut(ctx, sku, each, int64(i+1)*maxCrowd) })
	}
	lines.Wait()
	if err := errors.Join(failures...); err != nil {
		return err
	}
	if err := d.awaitAvailable(ctx, 0); err != nil {
		return err
	}
	d.say("%d buyers have ordered it all. None will pay, and the sale ends in %s", crowd, lastCallNotice)

	end := time.Now().Add(lastCallNotice)
	if _, err := service.Call[any](ctx, http.MethodPost, d.ordersURL+"/internal/last-calls", orders.LastCall{PayBy: end}); err != nil {
		return err
	}
	if err := d.awaitAvailable(ctx, each); err != nil {
		return err
	}
	took := time.Since(end)
	d.say("every order is closed and its stock is back, %.2f s after the end: %.0f orders a second", took.Seconds(), float64(crowd)/took.Seconds())

	report, err := service.Call[stock.Report](ctx, http.MethodPost, d.stockURL+"/internal/reconciliations", nil)
	if err != nil {
		return err
	}
	if len(report.Problems) > 0 {
		return fmt.Errorf("the ledger disagrees with the orders: %q", report.Problems)
	}
	fmt.Println("\nOK: the ledger agrees with the orders.")
	return nil
}

// sellOut has a new buyer order each unit of a product.
func (d *demo) sellOut(ctx context.Context, sku string, units int, firstUser int64) (err error) {
	for user := firstUser; user < firstUser+int64(units) && err == nil; user++ {
		_, err = submit(ctx, d.patientURL, user, sku)
	}
	return err
}

// awaitAvailable waits until the stock service's database has so many of each product on sale.
func (d *demo) awaitAvailable(ctx context.Context, units int) error {
	return await(ctx, d.stockURL+"/stock", func(levels []stock.Level) bool {
		return !slices.ContainsFunc(levels, func(l stock.Level) bool { return slices.Contains(saleSKUs, l.SKU) && l.Available != units })
	})
}
