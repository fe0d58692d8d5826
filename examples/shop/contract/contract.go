// Package contract is what the order service and the stock service say to each other.
package contract

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"

	"github.com/delayd/delayd/outbox"
)

// The queues that cross between the services.
const (
	DeductStock   = "stock-deduct"  // flash sale: take in MySQL what Redis holds
	ConfirmStock  = "stock-confirm" // the order was paid
	ReturnStock   = "stock-return"  // the order never will be
	RefundStock   = "stock-refund"  // a paid order was refunded
	StockDeducted = "order-confirm" // the answer to DeductStock
)

// Item is so many of one product.
type Item struct {
	SKU      string `json:"sku"`
	Quantity int    `json:"quantity"`
}

// Order is the payload of every message. Its items never change, and are sorted by SKU.
type Order struct {
	ID    string `json:"id"`
	Items []Item `json:"items"`
}

// State is where an order is in its life.
type State string

// The states of an order.
const (
	Confirming State = "awaiting_confirmation" // flash sale: held in Redis, not yet deducted in MySQL
	Unpaid     State = "awaiting_payment"
	Paying     State = "payment_pending" // it keeps its stock, and has no timeout
	Paid       State = "paid"
	TimedOut   State = "timed_out"
	Refunded   State = "refunded"
	Abandoned  State = "abandoned" // its submit broke off after taking stock
)

// Taken is the stock service's answer to a submit.
type Taken struct {
	// Deducted is false if the stock is so far held only in Redis.
	Deducted bool `json:"deducted"`
}

// Inquiry asks for the state of an order that has taken stock.
type Inquiry struct {
	Order
	// Stale says that the submit has had ample time: if the order is not there, abandon it.
	Stale bool `json:"stale"`
}

// Send puts the order on a queue, if and when tx commits. The order's id is the task's.
func (o Order) Send(ctx context.Context, tx *sql.Tx, queue string, delay time.Duration) error {
	payload, err := json.Marshal(o)
	if err != nil {
		return err
	}
	return outbox.Schedule(ctx, tx, queue, o.ID, delay, payload)
}
