package main

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/stock"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestEachOrderOfABatchHasItsOwnOutcome(t *testing.T) {
	t.Parallel()
	s := openShop(t, false, time.Hour)
	s.supply("lamp", 20)
	s.supply("sofa", 40)
	var ids []string
	for user := range 20 {
		order, err := s.submit(s.checkOut(user+1, lamp, contract.Item{SKU: "sofa", Quantity: 2}))
		require.NoError(t, err)
		ids = append(ids, order.ID)
	}
	s.settle(timers...)
	pause := func(verb string) {
		must[any](t, http.MethodPost, s.node.URL+"/v1/queues/order-timeout:"+verb, struct{}{})
	}
	pause("pause")
	end := time.Now().Add(2 * time.Second)
	must[any](t, http.MethodPost, s.orders.url+"/internal/last-calls", orders.LastCall{PayBy: end})
	s.settle(timers...)

	// One order's cancel will lose to the timer, one has more time, and one's stock has been sold by mistake.
	s.exec(s.orders, `UPDATE orders SET state = 'payment_pending' WHERE id = ?`, ids[3])
	s.exec(s.orders, `UPDATE orders SET pay_by_ms = pay_by_ms + 3600000 WHERE id = ?`, ids[7])
	s.send(contract.ConfirmStock, must[orders.Order](t, http.MethodGet, s.orders.url+"/orders/"+ids[11], nil).Order)
	pause("resume")

	require.Eventually(t, func() bool { return s.count(s.orders, "orders WHERE state = 'timed_out'") == 18 }, patience, 50*time.Millisecond)
	s.settle(timers...)
	assert.Equal(t, []stock.Level{{SKU: "lamp", Total: 20, Available: 17, Sold: 1}, {SKU: "sofa", Total: 40, Available: 34, Sold: 2}}, s.levels())
	require.EventuallyWithT(t, func(t *assert.CollectT) {
		for state, id := range map[delaydv1.Task_State]string{delaydv1.Task_RETRYING: ids[7], delaydv1.Task_DEAD: ids[11]} {
			tasks := s.tasks(state)
			require.Len(t, tasks, 1)
			assert.Equal(t, id, tasks[0].Id)
		}
	}, patience, 50*time.Millisecond)
}
