// Package orders is the shop's order service.
//
// Every change to an order is an UPDATE of its state, on a condition or under a lock.
// Whatever must follow from the change goes into the outbox in the same transaction.
package orders

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/service"
)

// The queues on which the service calls itself back.
const (
	timeoutQueue  = "order-timeout"
	reminderQueue = "order-reminder"
	payBackQueue  = "payment-refund"
)

const (
	ordersTable = `CREATE TABLE IF NOT EXISTS orders (
		id        VARBINARY(64) NOT NULL PRIMARY KEY,
		user_id   BIGINT NOT NULL,
		device    VARBINARY(64) NOT NULL,
		items     TEXT NOT NULL,
		state     VARCHAR(32) NOT NULL,
		pay_by_ms BIGINT NOT NULL,
		reminded  BOOLEAN NOT NULL DEFAULT FALSE,
		paid_by   VARBINARY(64) NOT NULL DEFAULT '')`
	checkoutsTable = `CREATE TABLE IF NOT EXISTS checkouts (
		user_id BIGINT NOT NULL,
		device  VARBINARY(64) NOT NULL,
		token   VARBINARY(64) NOT NULL,
		items   TEXT NOT NULL,
		PRIMARY KEY (user_id, device))`
	paymentsTable = `CREATE TABLE IF NOT EXISTS payments (
		id       VARBINARY(64) NOT NULL PRIMARY KEY,
		order_id VARBINARY(64) NOT NULL,
		state    VARCHAR(32) NOT NULL)`
	submitsTable = `CREATE TABLE IF NOT EXISTS submits (
		user_id BIGINT NOT NULL,
		at_ms   BIGINT NOT NULL,
		nonce   BIGINT NOT NULL,
		PRIMARY KEY (user_id, at_ms, nonce))`
	blocksTable = `CREATE TABLE IF NOT EXISTS blocks (
		user_id  BIGINT NOT NULL PRIMARY KEY,
		until_ms BIGINT NOT NULL)`
)

var errNoOrder = service.Refuse(http.StatusNotFound, "there is no such order")

// Config sets up the service.
type Config struct {
	service.Config
	StockURL    string
	PayWithin   time.Duration
	RemindAfter time.Duration
	// Now is the clock, such as a delaydtest node's. The default is time.Now.
	Now func() time.Time
}

// Order is an order as its buyer sees it.
type Order struct {
	contract.Order
	Buyer
	State    contract.State `json:"state"`
	PayBy    time.Time      `json:"pay_by"`
	Reminded bool           `json:"reminded"`
	PaidBy   string         `json:"paid_by"` // the id of the payment, which may be pending
}

// Buyer is a user on one device. A real shop would take both from the login.
type Buyer struct {
	User   int64  `json:"user"`
	Device string `json:"device"`
}

// Service is an http.Handler.
type Service struct {
	*service.Service
	config Config
}

// Open prepares the service's database and its queues.
func Open(ctx context.Context, config Config) (*Service, error) {
	base, err := service.Open(ctx, config.Config, ordersTable, checkoutsTable, paymentsTable, submitsTable, blocksTable)
	if err != nil {
		return nil, err
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	s := &Service{Service: base, config: config}

	s.Handle("POST /checkouts", service.JSON(s.checkOut))
	s.Handle("POST /orders", service.JSON(s.submit))
	s.Handle("GET /orders/{id}", service.JSON(s.show))
	s.Handle("POST /orders/{id}/payments", service.JSON(s.pay))
	s.Handle("POST /orders/{id}/refund", service.JSON(s.refund))
	s.Handle("POST /internal/inquiries", service.JSON(s.answer))
	s.Handle("POST /internal/last-calls", service.JSON(s.lastCall))

	s.OnOrders(timeoutQueue, s.timeOut)
	s.OnOrder(reminderQueue, remind)
	s.OnOrder(contract.StockDeducted, confirm)
	s.OnQueue(payBackQueue, s.Inbox.VerifyOnly(s.payBack))

	if err := s.PutQueues(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Service) show(r *http.Request, _ struct{}) (Order, error) {
	return s.find(r.Context(), r.PathValue("id"))
}

func (s *Service) find(ctx context.Context, id string) (Order, error) {
	var o Order
	var items []byte
	var payBy int64
	err := s.DB.QueryRowContext(ctx, `SELECT id, user_id, device, items, state, pay_by_ms, reminded, paid_by FROM orders WHERE id = ?`, id).
		Scan(&o.ID, &o.User, &o.Device, &items, &o.State, &payBy, &o.Reminded, &o.PaidBy)
	if errors.Is(err, sql.ErrNoRows) {
		return o, errNoOrder
	} else if err != nil {
		return o, err
	}
	o.PayBy = time.UnixMilli(payBy)
	err = json.Unmarshal(items, &o.Items)
	return o, err
}

// insert fails if the id is taken, which decides every race to create an order.
func insert(ctx context.Context, tx *sql.Tx, o Order) error {
	items, err := json.Marshal(o.Items)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `INSERT INTO orders (id, user_id, device, items, state, pay_by_ms) VALUES (?, ?, ?, ?, ?, ?)`,
		o.ID, o.User, o.Device, string(items), o.State, o.PayBy.UnixMilli())
	return err
}
