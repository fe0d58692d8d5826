package harness

import (
	"context"
	"database/sql"
	"fmt"
	"strings"

	"github.com/delayd/delayd/bench/internal/tally"
	"github.com/delayd/delayd/internal/conn/dburl"
)

// skus is how many products the orders share. Each order holds one piece, of the product that its number gives.
const skus = 3

// Shop is the application of the workload "sale": its orders and its stock, in MySQL or Postgres.
type Shop struct {
	DB       *sql.DB
	postgres bool
}

// OpenShop connects with as many connections as there may be callbacks in flight. Postgres needs the driver "pgx" to be registered.
func OpenShop(url string) (*Shop, error) {
	if strings.HasPrefix(url, "postgres://") {
		db, err := sql.Open("pgx", url)
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(Callers)
		db.SetMaxIdleConns(Callers)
		return &Shop{DB: db, postgres: true}, nil
	}
	database, err := dburl.Parse(url)
	if err != nil {
		return nil, err
	}
	return &Shop{DB: database.Open(Callers)}, nil
}

// create replaces the shop's tables with empty ones, and then runs any further statements.
func (s *Shop) create(ctx context.Context, more ...string) error {
	statements := []string{
		"DROP TABLE IF EXISTS orders, stock, delayd_inbox",
		"CREATE TABLE orders (id BIGINT PRIMARY KEY, due_at BIGINT NOT NULL, closed SMALLINT NOT NULL DEFAULT 0)",
		"CREATE TABLE stock (sku INT PRIMARY KEY, returned INT NOT NULL DEFAULT 0)",
	}
	for sku := range skus {
		statements = append(statements, fmt.Sprintf("INSERT INTO stock (sku) VALUES (%d)", sku))
	}
	for _, statement := range append(statements, more...) {
		if _, err := s.DB.ExecContext(ctx, statement); err != nil {
			return fmt.Errorf("%.80s: %w", statement, err)
		}
	}
	return nil
}

// place stores an open order for each task.
func (s *Shop) place(ctx context.Context, tasks []Task) error {
	var args []any
	for _, t := range tasks {
		args = append(args, t.Number, t.Due.UnixMilli())
	}
	_, err := s.DB.ExecContext(ctx, s.bind("INSERT INTO orders (id, due_at) VALUES (?,?)"+strings.Repeat(",(?,?)", len(tasks)-1)), args...)
	return err
}

// CloseOrders closes orders and returns their stock, in one transaction.
func (s *Shop) CloseOrders(ctx context.Context, orders ...int64) error {
	tx, err := s.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	if err := s.closeIn(ctx, tx, orders); err != nil {
		return err
	}
	return tx.Commit()
}

// closePayload is a peer's handler. One that has begun ends, so that stopping repeats none.
func (s *Shop) closePayload(ctx context.Context, payload []byte) error {
	order, err := tally.NumberOf(payload)
	if err != nil {
		return err
	}
	return s.CloseOrders(context.WithoutCancel(ctx), order)
}

// closeIn has two statements for each SKU. The stock's rows come last and in order,
// since every transaction wants them, and holds them until it has committed.
func (s *Shop) closeIn(ctx context.Context, tx *sql.Tx, orders []int64) error {
	var bySKU [skus][]any
	for _, order := range orders {
		bySKU[order%skus] = append(bySKU[order%skus], order)
	}
	var closed [skus]int64
	for sku, ids := range bySKU {
		if len(ids) == 0 {
			continue
		}
		result, err := tx.ExecContext(ctx, s.bind("UPDATE orders SET closed = 1 WHERE id IN (?"+strings.Repeat(",?", len(ids)-1)+") AND closed <> 1"), ids...)
		if err == nil {
			closed[sku], err = result.RowsAffected()
		}
		if err != nil {
			return err
		}
	}
	for sku, pieces := range closed {
		if pieces == 0 {
			continue
		}
		if _, err := tx.ExecContext(ctx, s.bind("UPDATE stock SET returned = returned + ? WHERE sku = ?"), pieces, sku); err != nil {
			return err
		}
	}
	return nil
}

// bind numbers a statement's placeholders, where the database wants that.
func (s *Shop) bind(statement string) string {
	if !s.postgres {
		return statement
	}
	parts := strings.Split(statement, "?")
	for i := range parts[1:] {
		parts[i] += fmt.Sprint("$", i+1)
	}
	return strings.Join(parts, "")
}
