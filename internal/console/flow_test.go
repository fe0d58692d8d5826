package console_test

import (
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/testenv"
)

func TestAFailingQueueIsNamedOnTheFirstScreen(t *testing.T) {
	store := testenv.MySQL(t)
	_, b := start(t, "--store", store)
	d := node(t, "--store", store)
	d.queue("stock", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) }, `"retry": {"schedule": ["1h"]}`)
	d.schedule("stock", `{"id": "a", "delay": "0s"}`)
	database := testenv.OpenApplication(t, store, "DO 0", "")
	assert.Eventually(t, func() bool { // a minute passes, as soon as the failure is on record
		result, err := database.Exec("UPDATE delayd_queues SET failing_since = failing_since - 60000 WHERE failing_since > 0")
		if err != nil {
			return false
		}
		n, _ := result.RowsAffected()
		return n == 1
	}, patience, pollEvery)

	b.open("#/?name=another")
	b.see("1 queue is failing")
	b.click("stock")
	b.see("Its attempts keep failing", "HTTP 401")
}

func TestAFairQueueNamesTheGroupsThatAreBehind(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", accept)
	d.call(http.MethodPost, "orders:pause", "")
	d.schedule("orders", append(numbered("shop-2:order-", 30, "0s"), numbered("shop-1:order-", 2, "0s")...)...)
	d.schedule("orders", `{"id": "shop-3:order-1", "delay": "1h"}`)
	b.open("#/queues/orders/edit")
	b.click("Fair: groups of tasks take turns. A group is the part of an id before its first colon")
	b.fill("max_batch", "50")
	b.click("Save changes")
	b.see("fair · batches of up to 50", "Group Overdue shop-2 30 shop-1 2 Due each minute")
	b.checkLooks("fair")
	b.click("shop-1")
	b.listed("shop-2", "shop-1", "shop-1:order-00", "shop-1:order-01")
}

func TestALoweredConcurrencyIsShown(t *testing.T) {
	d, b := start(t)
	var line sync.Mutex
	d.queue("orders", func(_ http.ResponseWriter, r *http.Request) {
		line.Lock() // the receiver serves one request at a time
		defer line.Unlock()
		select {
		case <-time.After(100 * time.Millisecond):
		case <-r.Context().Done():
		}
	}, `"timeout": "4s"`)
	d.schedule("orders", numbered("order-", 700, "0s")...)
	b.open("#/queues/orders")
	b.see("delayd has lowered the concurrency to", "fewer than the queue's 64 in flight")
	d.call(http.MethodPost, "orders:pause", "")
}
