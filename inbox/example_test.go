package inbox_test

import (
	"context"
	"database/sql"
	"log"
	"net/http"
	"os"

	"github.com/delayd/delayd/inbox"
)

func ExampleInbox_Handler() {
	var db *sql.DB // the application's, with the table of inbox.MySQLSchema

	in, err := inbox.New(db, inbox.Config{Secrets: []string{os.Getenv("SIGNING_SECRET")}})
	if err != nil {
		log.Fatal(err)
	}
	http.Handle("POST /timeout", in.Handler(func(ctx context.Context, tx *sql.Tx, m inbox.Message) error {
		var order struct {
			ID int64 `json:"order_id"`
		}
		if err := m.Decode(&order); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE orders SET state = 'timed_out' WHERE id = ? AND state = 'unpaid'`, order.ID)
		return err
	}))
}
