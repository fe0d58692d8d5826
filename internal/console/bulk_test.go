package console_test

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
)

func TestDeadLetters(t *testing.T) {
	d, b := start(t)
	var mended atomic.Bool
	d.queue("orders", func(w http.ResponseWriter, r *http.Request) {
		switch id := r.Header.Get("Delayd-Task-Id"); {
		case mended.Load():
		case id == "still-trying":
			w.WriteHeader(http.StatusUnprocessableEntity)
		case strings.HasPrefix(id, "bad"):
			refuse(w, http.StatusUnprocessableEntity, "")
		default:
			refuse(w, http.StatusConflict, "")
		}
	}, `"retry": {"schedule": ["1h"]}`)
	d.schedule("orders", append(numbered("clash-", 3, "0s"), numbered("bad-", 2, "0s")...)...)
	d.schedule("orders", `{"id": "still-trying", "delay": "0s"}`)
	d.waitForCount("orders", "dead", 5)
	d.waitForCount("orders", "retrying", 1)

	b.click("Dead letters")
	b.click("Browse") // the largest group
	b.listed("clash-00", "clash-01", "clash-02")
	assert.Equal(t, "true", b.eval(`document.querySelector("tbody").getBoundingClientRect().top < innerHeight`), "the list is in sight")

	b.open("#/dead")
	b.click("Replay…")
	b.see("Replay 3 tasks?")
	d.schedule("orders", numbered("later-", 9, "0s")...)
	d.waitForCount("orders", "dead", 14)
	b.click("Replay 3 tasks")
	b.see("You agreed to 3, so nothing was changed", "Replay 12 tasks?", "clash-00", "and 2 more")
	assert.Empty(t, d.get("orders/operations")["operations"])
	b.click("Replay 12 tasks")
	b.see("12 of 12 tasks changed", "12 tasks died again", "Whose last error was HTTP 409 Conflict")
	assert.Equal(t, "null", b.eval(`document.querySelector("main .good")`))
	b.click("See their errors")
	b.see("Changed by console-", "later-08")
	assert.NotContains(t, b.text("tbody"), "bad-")

	mended.Store(true)
	b.open("#/dead?queue=orders")
	b.click("Replay…")
	b.click("Replay 12 tasks")
	b.see("Bulk replay Done", "Succeeded 12", "Dead 0")
	b.open("#/queues/orders/tasks/clash-00")
	b.see("Attempt 1 was refused", "Part of the bulk operation console-", "Attempt 3 succeeded")

	b.open("#/dead")
	b.click("Discard…")
	b.click("Discard 2 tasks")
	b.see("2 of 2 tasks changed")
	assert.Equal(t, "RETRYING", d.get("orders/tasks/still-trying")["state"])
	b.click("Undo…")
	b.click("Restore 2 tasks")
	b.see("Bulk undo Done")

	b.open("#/queues/orders/tasks/bad-00")
	b.click("Replay")
	b.click("Replay task")
	b.see("Attempt 2 succeeded")
	b.open("#/dead")
	b.click("Discard all…")
	b.click("Discard 1 task")
	b.see("1 of 1 task changed")
	b.open("#/dead")
	b.see("No dead tasks")
}

// The console is served by one node, and the test works through the other.
func TestOperationsOnMySQLWithTwoNodes(t *testing.T) {
	store := testenv.MySQL(t)
	_, b := start(t, "--store", store)
	other := node(t, "--store", store)
	other.queue("orders", accept)
	other.schedule("orders", append(numbered("order-", 5, "1h"), `{"id": "order-far", "delay": "9d"}`, `{"id": "refund-1", "delay": "1h"}`)...)
	was := other.due("orders/tasks/order-04")

	// An operation waits for a row that is locked, and so can be stopped at leisure.
	lock, err := testenv.OpenApplication(t, store, "DO 0", "").Begin()
	require.NoError(t, err)
	defer lock.Rollback()
	_, err = lock.Exec("SELECT 1 FROM delayd_tasks WHERE queue_num = (SELECT num FROM delayd_queues WHERE name = 'orders') AND id = 'order-04' FOR UPDATE")
	require.NoError(t, err)

	b.open("#/queues/orders?id=order-")
	b.click("Change many…")
	b.click("Preview")
	b.complaint("by", "Later by: is needed")
	b.fill("by", "+2 hours")
	b.fill("filter.state", "DEAD")
	b.click("Preview")
	b.complaint("filter.state", "State: this action does not apply to DEAD tasks")
	b.fill("filter.state", "")
	b.fill("filter.due_before", "1d")
	b.click("Preview")
	b.see("Later by 2h", "With an id that starts order-")
	b.click("Postpone 5 tasks")
	b.see("Bulk postpone Running", "4 of 5 tasks changed")
	b.click("Stop")
	b.click("Stop operation")
	b.see("Bulk postpone Stopped")
	b.click("Resume")
	b.click("Resume operation")
	b.see("Bulk postpone Running")
	b.selectText("dd code")
	require.NoError(t, lock.Rollback())
	b.see("Bulk postpone Done", "5 of 5 tasks changed")
	assert.Regexp(t, `^console-\w+$`, b.eval("getSelection()"))
	assert.Equal(t, was.Add(2*time.Hour), other.due("orders/tasks/order-04"))

	b.open("#/queues/orders/bulk")
	b.click("Cancel")
	b.fill("filter.id_prefix", "refund")
	b.click("Preview")
	b.click("Cancel 1 task")
	b.see("Bulk cancel Done")
	other.waitForCount("orders", "cancelled", 1)

	b.click("Operations")
	b.listed("Cancel in orders", "Postpone in orders")
	b.click("Postpone in orders")
	b.click("Undo…")
	b.click("Restore 5 tasks")
	b.see("Bulk undo Done")
	assert.Equal(t, was, other.due("orders/tasks/order-04"))
	b.click("Audit")
	b.see("UndoOperation orders", "StopOperation", "BulkPostponeTasks", "PutQueue")
}
