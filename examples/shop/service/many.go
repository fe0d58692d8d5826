package service

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"

	"github.com/delayd/delayd/examples/shop/contract"
)

// Marks returns "(?, ?, …)" for one or more values.
func Marks(values []any) string { return "(?" + strings.Repeat(", ?", len(values)-1) + ")" }

// IDs returns the orders' ids, as a statement's arguments.
func IDs(orders []contract.Order) []any {
	ids := make([]any, len(orders))
	for i, order := range orders {
		ids[i] = order.ID
	}
	return ids
}

// Insert writes rows with one statement. into is the table and its columns.
func Insert(ctx context.Context, tx *sql.Tx, into string, rows [][]any) error {
	if len(rows) == 0 {
		return nil
	}
	row := Marks(rows[0])
	_, err := tx.ExecContext(ctx, `INSERT INTO `+into+` VALUES `+row+strings.Repeat(", "+row, len(rows)-1), slices.Concat(rows...)...)
	return err
}

// SendAll is Order.Send with no delay, for many orders in one statement. The outbox is a plain table.
func SendAll(ctx context.Context, tx *sql.Tx, queue string, orders []contract.Order) error {
	var rows [][]any
	for _, order := range orders {
		payload, err := json.Marshal(order)
		if err != nil {
			return err
		}
		rows = append(rows, []any{"schedule", queue, order.ID, 0, payload})
	}
	return Insert(ctx, tx, `delayd_outbox (op, queue, task_id, delay_ms, payload)`, rows)
}

// CancelAll is outbox.Cancel for many orders in one statement.
func CancelAll(ctx context.Context, tx *sql.Tx, queue string, orders []contract.Order) error {
	var rows [][]any
	for _, order := range orders {
		rows = append(rows, []any{"cancel", queue, order.ID})
	}
	return Insert(ctx, tx, `delayd_outbox (op, queue, task_id)`, rows)
}
