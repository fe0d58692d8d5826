package main

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	buyers = 1000
	units  = 100
)

type habit int

const (
	neverPays habit = iota
	paysAtTheTimeout
	paysTooLate
	paysAtOnce
	paysAndReturns
)

// habitOf has most buyers pay at the timeout.
func habitOf(buyer int) habit {
	return [...]habit{neverPays, paysAtOnce, paysAndReturns, paysTooLate, paysAtTheTimeout}[min(buyer%9, 4)]
}

// purchase is what one buyer saw.
type purchase struct {
	order    orders.Order
	payment  string // its state, if the buyer paid
	refunded bool
}

func TestAThousandBuyersChaseAHundredUnitsThroughCrashes(t *testing.T) {
	inBothModes(t, func(t *testing.T, flash bool) {
		s := openShop(t, flash, time.Second)
		s.supply("console", units)
		s.supply("game", units)
		// On a starved machine nobody pays within a second, and some orders must be paid.
		patient := s.orders.replica(t, "--pay-within", "1h")

		purchases, placed := make([]purchase, buyers), make(chan struct{}, buyers)
		var shopping sync.WaitGroup
		defer shopping.Wait()
		door := make(chan struct{}, 16)
		for i := range purchases {
			shopping.Go(func() {
				door <- struct{}{}
				habit, counter := habitOf(i), s.orders
				if habit >= paysAtOnce {
					counter = patient
				}
				order, won := s.buy(counter, i+1)
				if <-door; won {
					placed <- struct{}{}
					purchases[i] = s.follow(order, habit)
				}
			})
		}
		// Each is killed while orders are being placed, paid and timed out.
		for _, crash := range []func(){
			func() { s.stock.restart(t) },
			func() { s.orders.restart(t) },
			func() { require.NoError(t, s.node.Restart()) },
		} {
			for range 30 {
				select {
				case <-placed:
				case <-time.After(patience):
					require.FailNow(t, "orders have stopped")
				}
			}
			crash()
		}
		shopping.Wait()
		s.settle()

		sold, outcomes := map[string]int{}, map[string]int{}
		for _, p := range purchases {
			if p.order.ID == "" {
				outcomes["sold out"]++
				continue
			}
			want := contract.TimedOut
			if p.refunded {
				want = contract.Refunded
			} else if p.payment == orders.Kept {
				want = contract.Paid
				for _, item := range p.order.Items {
					sold[item.SKU] += item.Quantity
				}
			}
			assert.Equal(t, want, must[orders.Order](t, http.MethodGet, s.orders.url+"/orders/"+p.order.ID, nil).State, "%+v", p)
			outcomes[string(want)+" "+p.payment]++
		}
		t.Logf("the buyers' outcomes: %v", outcomes)
		assert.NotZero(t, outcomes["timed_out "])
		assert.NotZero(t, outcomes["timed_out refunding"])
		assert.NotZero(t, outcomes["paid kept"])
		assert.Equal(t, buyers-outcomes["sold out"], s.count(s.orders, "orders WHERE state <> 'abandoned'"))
		assert.Equal(t, outcomes["paid kept"], s.count(s.orders, "payments WHERE state <> 'refunded'"), "every other payment went back")
		assert.Empty(t, s.tasks(delaydv1.Task_DEAD))

		// Every buyer has repeated any submit that broke off, so nothing is left to repair.
		assert.Equal(t, stock.Report{}, s.reconcile())
		for _, level := range s.levels() {
			assert.Equal(t, stock.Level{SKU: level.SKU, Total: units, Available: units - sold[level.SKU], Sold: sold[level.SKU]}, level)
			assert.LessOrEqual(t, level.Sold, units)
			if flash {
				left, err := s.redis().HGet(t.Context(), stock.SaleKeys(s.sale)[0], level.SKU).Int()
				require.NoError(t, err)
				assert.Equal(t, level.Available, left)
			}
		}
	})
}

func (s *shop) buy(counter *process, user int) (order orders.Order, won bool) {
	items := []contract.Item{{SKU: "game", Quantity: 1}, {SKU: "console", Quantity: 1}}
	order, err := insist[orders.Order](s.T, http.MethodPost, counter.url+"/orders", s.checkOut(user, items[user%2:]...))
	if err != nil {
		assert.Equal(s, http.StatusConflict, service.StatusOf(err), err)
	}
	return order, err == nil
}

// follow is what a buyer does with an order.
func (s *shop) follow(order orders.Order, habit habit) purchase {
	p := purchase{order: order}
	switch habit {
	case neverPays:
		return p
	case paysAtTheTimeout: // from 10 ms before to 30 ms after
		time.Sleep(time.Until(order.PayBy.Add(time.Duration(order.User%41-10) * time.Millisecond)))
	case paysTooLate:
		assert.Eventually(s, func() bool {
			return s.count(s.orders, "orders WHERE id = ? AND state = 'timed_out'", order.ID) == 1
		}, patience, 200*time.Millisecond)
	}
	if p.payment = s.pay(order.ID, "pay-"+order.ID); p.payment == orders.Kept && habit == paysAndReturns {
		must[any](s.T, http.MethodPost, s.orders.url+"/orders/"+order.ID+"/refund", nil)
		p.refunded = true
	}
	return p
}

func (s *shop) redis() *redis.Client {
	options, err := redis.ParseURL(testenv.Redis(s))
	require.NoError(s, err)
	r := redis.NewClient(options)
	s.Cleanup(func() { r.Close() })
	return r
}
