package console_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestErasingATask(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusConflict, "no card for 555-0100") })
	d.schedule("orders", `{"id": "a", "delay": "0s", "payload": {"phone": "555-0100"}}`)
	b.open("#/queues/orders/tasks/a")
	b.see("no card for 555-0100")
	b.click("Erase")
	b.see("This also cancels it")
	b.click("Erase task")
	b.see("Erased a. The receiver may have its own copy.", "a Cancelled", "Erased by", "It was erased.")
	assert.NotContains(t, b.text("main"), "555-0100")
	assert.Equal(t, "Arm again", b.text(".heading .actions"))
	b.click("Arm again")
	b.see("Its payload was erased")
}

func TestTasksByWhenTheyFinished(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a", "delay": "1h"}`, `{"id": "b", "delay": "0s"}`, `{"id": "waiting", "delay": "1h"}`)
	d.waitForCount("orders", "succeeded", 1)
	b.open("#/queues/orders")
	cancelled := d.call(http.MethodPost, "orders/tasks/a:cancel", "")["task"].(map[string]any)["finished_at"].(string)
	b.click("Sort by finish")
	b.listed("b", "a")
	b.fill("from", "yesterday")
	b.click("Show")
	b.complaint("from", "is not a duration")
	b.fill("from", cancelled)
	b.click("Show")
	b.listed("a")
	b.checkLooks("finished")
	b.fill("from", "-1h")
	b.fill("before", cancelled)
	b.click("Show")
	b.listed("b")
	b.click("Change many…")
	b.see("cannot select by when a task finished")
}

func TestADialogNeitherErasesANewTimerNorBringsAnErasedPayloadBack(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a", "delay": "0s", "payload": "555-0100"}`, `{"id": "b", "delay": "0s"}`)
	d.waitForCount("orders", "succeeded", 2)
	b.open("#/queues/orders/tasks/a")
	b.click("Arm again")
	b.fill("when", "1h")
	d.call(http.MethodPost, "orders/tasks/a:erase", "")
	b.click("Arm task")
	b.see("a has been armed or changed")
	assert.NotContains(t, d.get("orders/tasks/a"), "payload")

	b.open("#/queues/orders/tasks/b")
	b.click("Erase")
	d.schedule("orders", `{"id": "b", "delay": "1h", "if_exists": "REPLACE"}`)
	b.click("Erase task")
	b.see("b has been armed or changed")
	assert.Equal(t, "SCHEDULED", d.get("orders/tasks/b")["state"])
}
