package main

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/examples/shop/contract"
	"github.com/delayd/delayd/examples/shop/orders"
	"github.com/delayd/delayd/examples/shop/service"
	"github.com/delayd/delayd/examples/shop/stock"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestAFailedPaymentReopensItsOrder(t *testing.T) {
	t.Parallel()
	s := openShop(t, false, time.Hour)
	s.supply("lamp", 2)
	tasks := delaydv1.NewTaskServiceClient(s.delayd.Conn())
	placed, err := s.submit(s.checkOut(1, lamp))
	require.NoError(t, err)
	id := placed.ID
	notify := func(payment, status string) error {
		_, err := insist[any](t, http.MethodPost, s.orders.url+"/orders/"+id+"/payments", orders.Payment{ID: payment, Status: status})
		return err
	}
	expect := func(state contract.State, timer delaydv1.Task_State) (orders.Order, *delaydv1.Task) {
		t.Helper()
		s.settle(timers...)
		order := must[orders.Order](t, http.MethodGet, s.orders.url+"/orders/"+id, nil)
		timeout, err := tasks.GetTask(t.Context(), &delaydv1.GetTaskRequest{Queue: "order-timeout", Id: id})
		require.NoError(t, err)
		require.Equal(t, []any{state, timer}, []any{order.State, timeout.State})
		return order, timeout
	}
	fireNow := func() {
		_, err := tasks.RescheduleTask(t.Context(), &delaydv1.RescheduleTaskRequest{Queue: "order-timeout", Id: id, Delay: durationpb.New(0)})
		require.NoError(t, err)
	}

	t.Log("a pending payment cancels the timeout and keeps the stock; another payment's failure changes nothing")
	require.NoError(t, notify("a", orders.Pending))
	require.NoError(t, notify("b", orders.Failed))
	_, old := expect(contract.Paying, delaydv1.Task_CANCELLED)
	s.assertLamps(1, 0)
	assert.Equal(t, stock.Report{}, s.reconcile())

	t.Log("its own failure reopens the order once, however the notices repeat")
	var notices sync.WaitGroup
	for _, status := range []string{orders.Failed, orders.Pending, orders.Failed, orders.Failed} {
		notices.Go(func() { assert.NoError(t, notify("a", status)) })
	}
	notices.Wait()
	reopened, timeout := expect(contract.Unpaid, delaydv1.Task_SCHEDULED)
	assert.True(t, reopened.PayBy.After(placed.PayBy))
	assert.NotEqual(t, old.Key, timeout.Key)
	require.NoError(t, notify("a", orders.Failed))
	require.NoError(t, notify("a", orders.Pending))
	require.NoError(t, notify("b", orders.Pending))
	after, same := expect(contract.Unpaid, delaydv1.Task_SCHEDULED)
	assert.Equal(t, []any{reopened, timeout.Key}, []any{after, same.Key})

	t.Log("a callback before the new deadline, such as the old key's, closes nothing; one after it does")
	fireNow()
	require.Eventually(t, func() bool { return len(s.tasks(delaydv1.Task_RETRYING)) == 1 }, patience, 20*time.Millisecond)
	_, timeout = expect(contract.Unpaid, delaydv1.Task_RETRYING)
	assert.WithinDuration(t, reopened.PayBy, timeout.NextAttemptAt.AsTime(), time.Second)
	s.exec(s.orders, `UPDATE orders SET pay_by_ms = ? WHERE id = ?`, time.Now().UnixMilli(), id)
	fireNow()
	require.Eventually(t, func() bool { return s.levels()[0].Available == 2 }, patience, 20*time.Millisecond)
	require.NoError(t, notify("c", orders.Pending))
	require.NoError(t, notify("c", orders.Failed))
	expect(contract.TimedOut, delaydv1.Task_SUCCEEDED)
	assert.Equal(t, orders.Refunding, s.pay(id, "c"))

	t.Log("a pending payment that succeeds pays the order, and a late failure does not reopen it")
	placed, err = s.submit(s.checkOut(2, lamp))
	require.NoError(t, err)
	id = placed.ID
	require.NoError(t, notify("d", orders.Pending))
	assert.Equal(t, orders.Kept, s.pay(id, "d"))
	require.NoError(t, notify("d", orders.Failed))
	expect(contract.Paid, delaydv1.Task_CANCELLED)
	s.assertLamps(1, 1)

	t.Log("an unknown status is refused, and so is another order's payment")
	assert.Equal(t, http.StatusBadRequest, service.StatusOf(notify("e", "declined")))
	assert.Equal(t, http.StatusConflict, service.StatusOf(notify("a", "")))
}
