package main

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var (
	lamp   = contract.Item{SKU: "lamp", Quantity: 1}
	timers = []string{"order-timeout", "order-reminder"}
)

func TestTheDemo(t *testing.T) {
	t.Parallel()
	demo := func(t *testing.T, args ...string) {
		require.NoError(t, runDemo(t.Context(), append(args, "--delayd", testenv.Build(t, "./cmd/delayd"), "--pay-within", "6s")))
	}
	t.Run("SQLite", func(t *testing.T) { t.Parallel(); demo(t) })
	t.Run("MariaDB and Redis", func(t *testing.T) {
		t.Parallel()
		demo(t, "--mysql", dsnOf(testenv.MariaDB(t)), "--redis", testenv.Redis(t), "--crowd", "300")
	})
}

func (s *shop) assertLamps(available, sold int) {
	s.Helper()
	s.settle(timers...)
	level := s.levels()[0]
	assert.Equal(s, [2]int{available, sold}, [2]int{level.Available, level.Sold}, "available and sold")
}

func (s *shop) exec(p *process, statement string, args ...any) {
	_, err := p.db.Exec(statement, args...)
	require.NoError(s, err)
}

func (s *shop) take(order contract.Order) error {
	_, err := insist[any](s.T, http.MethodPost, s.stock.url+"/internal/takes", order)
	return err
}

func (s *shop) send(queue string, order contract.Order) {
	tx, err := s.orders.db.Begin()
	require.NoError(s, err)
	require.NoError(s, order.Send(s.Context(), tx, queue, 0))
	require.NoError(s, tx.Commit())
	s.settle(timers...)
}

// The steps share one shop with three lamps, and each leaves all three available.
func TestTheShopsRules(t *testing.T) {
	inBothModes(t, func(t *testing.T, flash bool) {
		s := openShop(t, flash, time.Hour)
		s.supply("lamp", 3)

		t.Log("a double submit makes one order; paying cancels its timers; a second payment and a refund go back")
		checkout := s.checkOut(1, lamp, lamp)
		var clicks sync.WaitGroup
		for range 5 {
			clicks.Go(func() {
				order, err := s.submit(checkout)
				assert.NoError(t, err)
				assert.Equal(t, checkout.Token, order.ID)
			})
		}
		clicks.Wait()
		s.assertLamps(1, 0)
		assert.Len(t, s.tasks(delaydv1.Task_SCHEDULED), len(timers))
		assert.Equal(t, []string{orders.Kept, orders.Kept, orders.Refunding}, []string{s.pay(checkout.Token, "a"), s.pay(checkout.Token, "a"), s.pay(checkout.Token, "b")})
		s.assertLamps(1, 2)
		assert.Empty(t, s.tasks(delaydv1.Task_SCHEDULED))
		for range 2 {
			must[any](t, http.MethodPost, s.orders.url+"/orders/"+checkout.Token+"/refund", nil)
		}
		s.assertLamps(3, 0)
		assert.Equal(t, 2, s.count(s.orders, "payments WHERE state = 'refunded'"))

		t.Log("a token is one user's on one device, and an order takes all of its items or none")
		stolen := checkout
		stolen.User++
		replaced := s.checkOut(2, lamp)
		for checkout, status := range map[orders.Checkout]int{
			stolen: http.StatusForbidden, replaced: http.StatusForbidden,
			s.checkOut(2, lamp, contract.Item{SKU: "sofa", Quantity: 1}): http.StatusConflict,
		} {
			_, err := s.submit(checkout)
			assert.Equal(t, status, service.StatusOf(err))
		}

		t.Log("the 51st submit in a minute blocks the user, beyond that minute")
		for n := 1; n <= 52; n++ {
			if n == 52 {
				s.exec(s.orders, `DELETE FROM submits`)
			}
			_, err := s.submit(orders.Checkout{Buyer: orders.Buyer{User: 3}})
			assert.Equal(t, n > 50, service.StatusOf(err) == http.StatusTooManyRequests, n)
		}

		t.Log("stock goes back if the order's transaction fails")
		s.exec(s.orders, `ALTER TABLE orders ADD CONSTRAINT fails CHECK (user_id <> 4 OR state = 'abandoned')`)
		failing := s.checkOut(4, lamp)
		for range 2 {
			_, err := s.submit(failing)
			assert.ErrorContains(t, err, "check out again")
		}

		t.Log("a return that overtakes its deduction returns nothing and blocks it")
		early := contract.Order{ID: "early", Items: []contract.Item{lamp}}
		s.send(contract.ReturnStock, early)
		assert.ErrorContains(t, s.take(early), "closed")
		s.send(contract.DeductStock, early)
		s.assertLamps(3, 0)
		assert.Equal(t, stock.Report{}, s.reconcile())

		t.Log("reconciliation returns stock that a crashed submit left with no order")
		require.NoError(t, s.take(contract.Order{ID: "orphan", Items: []contract.Item{lamp}}))
		assert.Contains(t, s.reconcile().Repaired, "order orphan is abandoned: entered its cancel")
		s.assertLamps(3, 0)
		assert.Equal(t, stock.Report{}, s.reconcile())

		t.Log("and that of an order whose timeout never came")
		stuck, err := s.submit(s.checkOut(7, lamp))
		require.NoError(t, err)
		s.assertLamps(2, 0)
		s.exec(s.orders, `UPDATE orders SET pay_by_ms = 1 WHERE id = ?`, stuck.ID)
		assert.Contains(t, s.reconcile().Repaired, "order "+stuck.ID+" is timed_out: entered its cancel")
		s.assertLamps(3, 0)

		if flash {
			s.checkRedisGoingWrong()
		}

		t.Log("it reports what it cannot safely repair")
		s.exec(s.stock, `UPDATE stock SET available = available + 1`)
		s.exec(s.orders, `UPDATE orders SET state = 'paid' WHERE id = 'orphan'`)
		problems := strings.Join(s.reconcile().Problems, "\n")
		assert.Contains(t, problems, "is not what the ledger adds up to")
		assert.Contains(t, problems, "order orphan: refused for good: the order was paid, but holds no stock")
	})
}

func TestReconciliationRunsOnASchedule(t *testing.T) {
	t.Parallel()
	s := openShop(t, false, time.Hour)
	s.supply(lamp.SKU, 3)
	require.NoError(t, s.take(contract.Order{ID: "orphan", Items: []contract.Item{lamp}}))
	s.stock.args = append(s.stock.args, "--reconcile-every", "1s")
	s.stock.restart(t)
	require.Eventually(t, func() bool { return s.count(s.stock, "stock WHERE available = 3") == 1 }, patience, 100*time.Millisecond)
}

func (s *shop) checkRedisGoingWrong() {
	r, keys := s.redis(), stock.SaleKeys(s.sale)
	_, err := s.submit(s.checkOut(5, lamp, lamp, lamp))
	require.NoError(s, err)
	s.assertLamps(0, 0)

	s.Log("Redis is rebuilt from MySQL")
	require.NoError(s, r.Del(s.Context(), keys...).Err())
	assert.Len(s, s.reconcile().Repaired, 2)
	assert.Equal(s, "0", r.HGet(s.Context(), keys[0], "lamp").Val())

	s.Log("a restock after the loss of Redis sells no held unit again")
	require.NoError(s, r.Del(s.Context(), keys...).Err())
	s.supply("lamp", 3)
	assert.Equal(s, "0", r.HGet(s.Context(), keys[0], "lamp").Val())

	s.Log("a deduction that can never succeed is DEAD at once")
	require.NoError(s, r.HSet(s.Context(), keys[0], "lamp", 1).Err())
	order, err := s.submit(s.checkOut(6, lamp))
	require.NoError(s, err)
	assert.Equal(s, contract.Confirming, order.State)
	s.assertLamps(0, 0)
	dead := s.tasks(delaydv1.Task_DEAD)
	require.Len(s, dead, 1)
	assert.Equal(s, []any{contract.DeductStock, order.ID, int32(1)}, []any{dead[0].Queue, dead[0].Id, dead[0].Attempts})
}
