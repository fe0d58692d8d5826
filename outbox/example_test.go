package outbox_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	"github.com/delayd/delayd/outbox"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	if _, err := db.Exec(outbox.SQLiteSchema + `CREATE TABLE orders (id INTEGER PRIMARY KEY, state TEXT)`); err != nil {
		log.Fatal(err)
	}

	placeOrder := func() error {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return err
		}
		defer tx.Rollback()
		if _, err := tx.ExecContext(ctx, `INSERT INTO orders VALUES (1001, 'unpaid')`); err != nil {
			return err
		}
		if err := outbox.Schedule(ctx, tx, "order-timeout", "order-1001", 30*time.Minute, []byte(`{"order_id":1001}`)); err != nil {
			return err
		}
		return tx.Commit()
	}
	fmt.Println(placeOrder())
	// Output: <nil>
}
