package stock

import (
	"context"
	"database/sql"
	"net/http"

	"github.com/delayd/delayd/examples/shop/service"
)

const stockTable = `CREATE TABLE IF NOT EXISTS stock (
	sku       VARBINARY(64) NOT NULL PRIMARY KEY,
	total     INT NOT NULL,
	available INT NOT NULL,
	sold      INT NOT NULL)`

// Level is the stock of one product. What is neither available nor sold is held by unpaid orders.
type Level struct {
	SKU       string `json:"sku"`
	Total     int    `json:"total"`
	Available int    `json:"available"`
	Sold      int    `json:"sold"`
}

// Supply is how many units of a product the shop has ever had.
type Supply struct {
	Total int `json:"total"`
}

func (l *Level) fields() []any { return []any{&l.SKU, &l.Total, &l.Available, &l.Sold} }

func (s *Service) levels(ctx context.Context) ([]Level, error) {
	return service.Select(ctx, s.DB, (*Level).fields, `SELECT sku, total, available, sold FROM stock ORDER BY sku`)
}

func (s *Service) list(r *http.Request, _ struct{}) ([]Level, error) { return s.levels(r.Context()) }

// restock adds a product, or raises its total.
func (s *Service) restock(r *http.Request, supply Supply) ([]Level, error) {
	ctx, sku := r.Context(), r.PathValue("sku")
	if len(sku) > 64 || supply.Total < 1 || supply.Total > 1e9 {
		return nil, service.Refuse(http.StatusBadRequest, "give a sku of at most 64 bytes, and a total of 1 to a billion")
	}
	err := s.InTx(ctx, func(tx *sql.Tx) error {
		var total int
		if err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(total), 0) FROM stock WHERE sku = ?`, sku).Scan(&total); err != nil {
			return err
		}
		var err error
		switch {
		case total == 0:
			_, err = tx.ExecContext(ctx, `INSERT INTO stock (sku, total, available, sold) VALUES (?, ?, ?, 0)`, sku, supply.Total, supply.Total)
		case total > supply.Total:
			err = service.Refuse(http.StatusConflict, "total: is already %d, and can only rise", total)
		default:
			_, err = tx.ExecContext(ctx, `UPDATE stock SET available = available + ? - total, total = ? WHERE sku = ? AND total < ?`,
				supply.Total, supply.Total, sku, supply.Total)
		}
		return err
	})
	if err == nil && s.sale != nil {
		// Not just a recount: if Redis has lost its holds, that would sell their units again.
		err = s.checkRedis(ctx, &Report{})
	}
	if err != nil {
		return nil, err
	}
	return s.levels(ctx)
}
