// Package stock is the shop's stock service. Its database decides what is
// sold. In a flash sale, Redis stands in front to turn most buyers away.
package stock

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/inbox"
)

// releaseQueue frees an order's units in Redis once MySQL has them back. Any
// sooner, and a buyer could win a unit that MySQL would then refuse.
const releaseQueue = "stock-release"

// Config sets up the service.
type Config struct {
	service.Config
	OrdersURL string
	RedisURL  string // turns the flash sale on
	Sale      string // names the sale's keys in Redis
	// ReconcileEvery, unless 0, is how often to reconcile, and how long stock may be held without an order.
	ReconcileEvery time.Duration
}

// Service is an http.Handler.
type Service struct {
	*service.Service
	ordersURL string
	sale      *sale // nil without Redis
}

// Open prepares the service's database, Redis and queues.
func Open(ctx context.Context, config Config) (*Service, error) {
	base, err := service.Open(ctx, config.Config, stockTable, ledgerTable)
	if err != nil {
		return nil, err
	}
	s := &Service{Service: base, ordersURL: config.OrdersURL}

	s.Handle("GET /stock", service.JSON(s.list))
	s.Handle("PUT /stock/{sku}", service.JSON(s.restock))
	s.Handle("POST /internal/takes", service.JSON(s.take))
	s.Handle("POST /internal/reconciliations", service.JSON(s.reconcileNow))

	s.OnOrder(contract.DeductStock, deduct)
	s.OnOrders(contract.ConfirmStock, confirm)
	s.OnOrders(contract.ReturnStock, s.andRelease(cancel))
	s.OnOrders(contract.RefundStock, s.andRelease(refund))

	if config.ReconcileEvery != 0 {
		s.reconcileEvery(config.ReconcileEvery)
	}
	if config.RedisURL != "" {
		s.OnBatches(releaseQueue, s.Inbox.VerifyOnly(s.release))
		if s.sale, err = openSale(config.RedisURL, config.Sale); err == nil {
			err = s.checkRedis(ctx, &Report{})
		}
	}
	if err == nil {
		err = s.PutQueues(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close releases the database and Redis.
func (s *Service) Close() error {
	if s.sale == nil {
		return s.Service.Close()
	}
	return errors.Join(s.sale.redis.Close(), s.Service.Close())
}

// take reserves all of an order's items or none, when it is submitted.
func (s *Service) take(r *http.Request, order contract.Order) (contract.Taken, error) {
	ctx := r.Context()
	if s.sale != nil {
		return contract.Taken{}, s.sale.take(ctx, order)
	}
	if err := s.glance(ctx, order); err != nil {
		return contract.Taken{}, err
	}
	return contract.Taken{Deducted: true}, s.InTx(ctx, func(tx *sql.Tx) error { return try(ctx, tx, order) })
}

// glance turns a buyer away without a lock if an item is plainly sold out, so
// that the crowd does not line up on its row ahead of returns and payments.
func (s *Service) glance(ctx context.Context, order contract.Order) error {
	for _, item := range order.Items {
		var worthTrying bool // as it also is if this very order took the last unit
		err := s.DB.QueryRowContext(ctx,
			`SELECT EXISTS (SELECT 1 FROM stock WHERE sku = ? AND available >= ?) OR EXISTS (SELECT 1 FROM ledger WHERE order_id = ?)`,
			item.SKU, item.Quantity, order.ID).Scan(&worthTrying)
		if err != nil {
			return err
		} else if !worthTrying {
			return soldOut(item.SKU)
		}
	}
	return nil
}

// deduct follows up in MySQL what a buyer has won in Redis.
func deduct(ctx context.Context, tx *sql.Tx, order contract.Order) error {
	switch err := try(ctx, tx, order); {
	case errors.Is(err, errReturned):
		return nil // the order timed out first
	case errors.Is(err, errSoldOut):
		// Redis promised what MySQL lacks, and retrying will not make more. The
		// order times out, unless someone restocks and replays the task.
		return inbox.Never(err)
	case err != nil:
		return err
	}
	return order.Send(ctx, tx, contract.StockDeducted, 0)
}

// andRelease adds Redis's part to a step that gives stock back.
func (s *Service) andRelease(giveBack stepFunc) stepFunc {
	return func(ctx context.Context, tx *sql.Tx, orders ...contract.Order) error {
		if s.sale != nil { // before the products' rows are locked, to hold them no longer
			if err := service.SendAll(ctx, tx, releaseQueue, orders); err != nil {
				return err
			}
		}
		return giveBack(ctx, tx, orders...)
	}
}

func (s *Service) release(ctx context.Context, m inbox.Message) error {
	var order contract.Order
	if err := m.Decode(&order); err != nil {
		return err
	}
	_, err := s.sale.release(ctx, order.ID)
	return err
}
