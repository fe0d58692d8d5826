package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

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
	b.complaint("http.headers", `another scheme, host or port; give "X-Key" again`)

	b.open("#/queues/http/edit")
	b.click("Discard my edits")
	b.fill("http.headers", "X-Key: Bearer ****")
	b.click("Save changes")
	b.complaint("http.headers", "has **** among other text")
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
	b.click("Delete…")
	b.see("It has no unfinished or dead tasks")
	d.schedule("orders", numbered("late-", 3, "1h")...)
	b.fill("confirmation", "orders")
	b.click("Delete queue")
	b.see("It has 3 unfinished tasks and 0 dead")
	b.fill("confirmation", "order")
	b.click("Delete queue")
	b.complaint("confirmation", "that is another name")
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
	b.see("Waiting 100,001 for", "Active 0 100,000+ 0", "+ marks a capped count")
}

func TestMendingSettings(t *testing.T) {
	d, b := start(t)
	d.queue("orders", accept)
	b.open("#/queues/orders/edit")
	wrong := map[string][2]string{
		"max_rate": {"1,000", "Rate limit: “1,000” is not a number"}, "timeout": {"99999d", "Timeout: is 99999d; give a value from 1ms to 30m"},
		"retry.max_attempts": {"3000000000", "from 1 to 1000000"}, "max_concurrency": {"0", "from 1 to 10000"},
		"retention": {"30", "names no unit"}, "retry.schedule": {"15s, 31d", "Exact waits: is 31d"},
		"http.success_when.field": {"code", "fill in both this and Success value"},
	}
	for name, c := range wrong {
		b.fill(name, c[0])
	}
	b.click("Save changes")
	for name, c := range wrong {
		b.complaint(name, c[1])
	}
	for name := range wrong {
		b.fill(name, "")
	}
	url := d.get("orders")["http"].(map[string]any)["url"].(string)
	b.fill("http.url", "http://127.0.0.1:171910/")
	b.click("Save changes")
	b.complaint("http.url", "URL: has an impossible port; give one from 1 to 65535")
	assert.Equal(t, "http.url", b.eval(`document.activeElement.name`))
	assert.Equal(t, "1", b.eval(`document.querySelectorAll("[aria-invalid]").length`))
	b.fill("http.url", url)

	b.fill("retry.schedule", "15 s 3m，1 hour")
	b.fill("expire_after", "2 days")
	b.click("Exact: claim each task 20 ms ahead, and send it at its instant")
	b.click("Queues")
	b.see("New queue")
	b.eval("history.back()")
	b.see("Your edits are not saved yet")

	d.call(http.MethodPut, "orders", fmt.Sprintf(`{"http": {"url": %q}, "max_rate": 7}`, url))
	b.fill("max_rate", "")
	b.click("Save changes")
	b.see("Someone else has changed these settings")
	assert.NotContains(t, d.get("orders"), "expire_after")
	b.click("Save changes")
	b.see("4 attempts · retries after 15s, 3m, 1h · tasks expire 2d after they are due · exact · 7 a second")

	d.schedule("orders", `{"id": "a", "due_at": "2035-05-06T06:02:00Z"}`)
	b.open("#/queues/orders/tasks/a")
	b.see("Expires 2035-05-08 14:02:00")
}
