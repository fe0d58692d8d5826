package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestManageQueues(t *testing.T) {
	d, b := start(t)
	callbacks := make(chan http.Header, 8)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		callbacks <- r.Header
		fmt.Fprint(w, `{"code": "0"}`)
	}))
	defer receiver.Close()

	b.see("No queues yet", "curl -X PUT '"+d.URL+"/v1/queues/order-timeout'")
	b.click("New queue")
	b.fill("name", "orders")
	b.fill("http.url", receiver.URL)
	b.fill("max_rate", "1,000")
	b.click("Create queue")
	b.see("max_rate: “1,000” is not a number")
	b.fill("max_rate", "0")
	b.click("Create queue")
	b.see("max_rate: must be above 0")
	b.fill("max_rate", "")
	b.fill("timeout", "30")
	b.click("Create queue")
	b.see("names no unit")
	b.fill("timeout", " 30s ")
	b.click("Create queue")
	b.see("No tasks yet")
	assert.Equal(t, "30s", d.get("orders")["timeout"])

	b.open("#/new")
	b.fill("name", "orders")
	b.click("Create queue")
	b.see("there is already a queue orders")

	b.open("#/queues/orders")
	b.click("Pause")
	b.click("Pause queue")
	b.see("This queue is paused")
	assert.Equal(t, true, d.get("orders")["paused"])
	b.click("Resume")
	b.click("Resume queue")
	b.see("orders Active")

	// An edit changes its own field and no other.
	const rest = `"signing_secrets": ["whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="], "timeout": "1m30s", "max_concurrency": 7,
		"max_rate": 2.5, "disable_hold": true, "retry": {"max_attempts": 3, "min_backoff": "250ms", "max_backoff": "1h"}`
	for name, target := range map[string]string{
		"http": fmt.Sprintf(`{"url": %q, "headers": {"X-Key": "a: b"}, "success_when": {"field": "code", "equals": "0"}}`,
			strings.Replace(receiver.URL, "//", "//user:hidden@", 1)),
		"grpc": fmt.Sprintf(`{"address": %q, "tls": true}`, receiver.Listener.Addr()),
		"amqp": fmt.Sprintf(`{"url": "amqp://user:hidden@%s/shop", "exchange": "x", "routing_key": "k"}`, receiver.Listener.Addr()),
	} {
		want := d.call(http.MethodPut, name, fmt.Sprintf(`{%q: %s, %s}`, name, target, rest))
		b.open("#/queues/" + name + "/edit")
		b.fill("retention", "3d")
		b.click("Save changes")
		b.see("Saved "+name, "No tasks yet")
		got := d.get(name)
		want["retention"], want["updated_at"], want["etag"] = "3d", got["updated_at"], got["etag"]
		assert.Equal(t, want, got)
	}
	d.schedule("http", `{"id": "a", "delay": "0s"}`)
	d.waitForCount("http", "succeeded", 1)
	header := <-callbacks
	assert.Equal(t, "a: b", header.Get("X-Key"))
	assert.Equal(t, "Basic dXNlcjpoaWRkZW4=", header.Get("Authorization"))

	b.open("#/queues/http/edit")
	b.fill("http.url", "http://localhost:9/")
	b.click("Save changes")
	b.see(`another scheme, host or port; give "X-Key" again`)

	b.open("#/queues/http/edit")
	b.fill("http.headers", "X-Key: Bearer ****")
	b.click("Save changes")
	b.see("has **** among other text")
	b.fill("http.headers", "X-Key: ****")
	b.fill("http.success_when.field", "")
	b.fill("http.success_when.equals", "")
	b.fill("http.success_when.body", "success")
	d.call(http.MethodPost, "http:pause", "") // which must not cost the edit
	b.click("Save changes")
	b.see("Saved http", "This queue is paused")
	assert.Equal(t, map[string]any{"field": "", "body": "success"}, d.get("http")["http"].(map[string]any)["success_when"])

	b.open("#/queues/grpc/edit")
	b.click("HTTP")
	b.fill("http.url", receiver.URL)
	b.click("Save changes")
	b.see("No tasks yet")
	assert.NotContains(t, d.get("grpc"), "grpc")

	b.open("#/queues/orders/edit")
	d.queue("orders", accept)
	b.click("Save changes")
	b.see("The queue has changed since this page was opened")

	b.click("Delete…")
	b.fill("confirmation", "order")
	b.click("Delete queue")
	b.see("That is not the queue's name")
	b.fill("confirmation", "orders")
	b.click("Delete queue")
	b.see("Deleted orders", "New queue")
	b.open("#/queues/orders")
	b.see("Not found")
}

func TestCappedCountsSaySo(t *testing.T) {
	store := testenv.MariaDB(t)
	d, b := start(t, "--store", store)
	d.queue("big", accept)
	d.schedule("big", `{"id": "a", "delay": "2h"}`)
	b.open("#/")
	b.see("Waiting 1 for")
	assert.NotContains(t, b.text("main"), "capped")
	testenv.OpenApplication(t, store, `INSERT INTO delayd_tasks (queue_num, id, state, wake_at, token, due_at, created_at, task_key)
		SELECT queue_num, CONCAT(id, seq), state, wake_at, token, due_at, created_at, task_key FROM seq_1_to_100000, delayd_tasks WHERE queue_num > 0`, "")
	b.open("#/")
	b.see("Waiting 100,000+", "Active 100,000+ 0", "+ marks a capped count")
}

func TestHoldIsShown(t *testing.T) {
	d, b := start(t)
	d.queue("orders", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
	d.schedule("orders", numbered("order-", 40, "0s")...)
	require.Eventually(t, func() bool { return d.get("orders/stats")["hold"] != nil }, patience, pollEvery)
	b.open("#/queues/orders")
	b.see("orders Holding", "without spending retries. HTTP 503")
}
