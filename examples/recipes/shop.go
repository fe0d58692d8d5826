// Package recipes holds the patterns of docs/recipes.md, a file for each, with tests that run them on a moving clock.
//
// They share one rule: the application's row says what should happen and when, and a timer only
// makes the application look. So a callback that is stale, or whose cancel came too late, does no harm.
package recipes

import (
	"context"
	"database/sql"
	"encoding/json"
	"time"
)

// Tables creates the recipes' tables. Times are Unix milliseconds. The messages table stands
// for whatever tells a customer: a row there commits with the decision to send it.
const Tables = `
	CREATE TABLE orders   (id VARCHAR(64) PRIMARY KEY, state VARCHAR(16) NOT NULL, pay_by_ms BIGINT NOT NULL);
	CREATE TABLE refunds  (id VARCHAR(64) PRIMARY KEY, state VARCHAR(16) NOT NULL, due_ms BIGINT NOT NULL, left_ms BIGINT);
	CREATE TABLE carts    (id VARCHAR(64) PRIMARY KEY, state VARCHAR(16) NOT NULL, remind_ms BIGINT);
	CREATE TABLE messages (text VARCHAR(255) NOT NULL)`

// Shop's methods each work in the caller's transaction.
type Shop struct {
	Now func() time.Time // time.Now, or in a test the node's clock
}

// changed takes the results of a conditional write, and reports whether its condition held.
func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}

func send(ctx context.Context, tx *sql.Tx, text string) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO messages (text) VALUES (?)`, text)
	return err
}

// payloadOf is an id as a JSON string. Handlers take the id from there, because the signature covers the payload.
func payloadOf(id string) []byte {
	payload, _ := json.Marshal(id) // a string always has a JSON form
	return payload
}
