package main

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/client"
	"github.com/delayd/delayd/delaydtest"
	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
)

// life is one order for two of three lamps. delayd and both services run in the test's process, with the shop's real delays.
type life struct {
	*shop
	clock *delaydtest.Node
	order string
}

func placeOrder(t *testing.T) *life {
	t.Parallel()
	ordersDB, stockDB := "sqlite:"+filepath.Join(t.TempDir(), "orders.db"), "sqlite:"+filepath.Join(t.TempDir(), "stock.db")
	for _, name := range []string{ordersDB, stockDB} { // so that the relay finds its tables
		db, err := service.OpenDB(t.Context(), name)
		require.NoError(t, err)
		require.NoError(t, db.Close())
	}
	node := delaydtest.Start(t, delaydtest.Outbox(ordersDB), delaydtest.Outbox(stockDB))

	var ordersRoutes, stockRoutes http.ServeMux
	configure := func(db string, routes *http.ServeMux) service.Config {
		server := httptest.NewServer(routes)
		t.Cleanup(server.Close)
		return service.Config{
			DB: db, CallbackURL: server.URL, Secret: "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct", Delayd: client.Config{Addresses: []string{node.GRPCAddr()}},
		}
	}
	ordersConfig, stockConfig := configure(ordersDB, &ordersRoutes), configure(stockDB, &stockRoutes)
	ordersService, err := orders.Open(t.Context(), orders.Config{
		Config: ordersConfig, StockURL: stockConfig.CallbackURL, PayWithin: 30 * time.Minute, RemindAfter: 10 * time.Minute, Now: node.Now,
	})
	require.NoError(t, err)
	t.Cleanup(func() { ordersService.Close() })
	stockService, err := stock.Open(t.Context(), stock.Config{Config: stockConfig, OrdersURL: ordersConfig.CallbackURL})
	require.NoError(t, err)
	t.Cleanup(func() { stockService.Close() })
	ordersRoutes.Handle("/", ordersService)
	stockRoutes.Handle("/", stockService)

	s := &shop{T: t, orders: &process{url: ordersConfig.CallbackURL}, stock: &process{url: stockConfig.CallbackURL}}
	s.supply(lamp.SKU, 3)
	order, err := s.submit(s.checkOut(1, lamp, lamp))
	require.NoError(t, err)
	return &life{shop: s, clock: node, order: order.ID}
}

// after moves the clock on, and requires the order's state and the lamps that are then available.
func (l *life) after(by time.Duration, state contract.State, available int) orders.Order {
	l.Helper()
	l.clock.Advance(by)
	order := must[orders.Order](l.T, http.MethodGet, l.orders.url+"/orders/"+l.order, nil)
	require.Equal(l, state, order.State)
	require.Equal(l, available, l.levels()[0].Available)
	return order
}

func (l *life) notify(payment, status string) {
	must[any](l.T, http.MethodPost, l.orders.url+"/orders/"+l.order+"/payments", orders.Payment{ID: payment, Status: status})
}

func TestAnUnpaidOrderIsRemindedAndThenTimesOut(t *testing.T) {
	l := placeOrder(t)
	assert.False(t, l.after(5*time.Minute, contract.Unpaid, 1).Reminded)
	assert.True(t, l.after(20*time.Minute, contract.Unpaid, 1).Reminded)
	l.after(5*time.Minute, contract.TimedOut, 3)

	assert.Equal(t, orders.Refunding, l.pay(l.order, "late"))
	l.after(24*time.Hour, contract.TimedOut, 3)
	assert.Equal(t, orders.PaidBack, l.pay(l.order, "late"))
}

func TestAPaidOrderKeepsItsStockUntilItIsRefunded(t *testing.T) {
	l := placeOrder(t)
	l.after(5*time.Minute, contract.Unpaid, 1)
	assert.Equal(t, orders.Kept, l.pay(l.order, "a"))
	assert.False(t, l.after(10*24*time.Hour, contract.Paid, 1).Reminded)

	must[any](t, http.MethodPost, l.orders.url+"/orders/"+l.order+"/refund", nil)
	l.after(0, contract.Refunded, 3)
}

func TestAnOrderGetsItsFullTimeAgainAfterAFailedPayment(t *testing.T) {
	l := placeOrder(t)
	l.after(25*time.Minute, contract.Unpaid, 1)
	l.notify("a", orders.Pending)
	l.after(2*time.Hour, contract.Paying, 1)
	l.notify("a", orders.Failed)
	l.after(25*time.Minute, contract.Unpaid, 1)
	l.after(5*time.Minute, contract.TimedOut, 3)
}
