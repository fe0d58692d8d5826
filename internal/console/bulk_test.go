package console_test

import (
	"database/sql"
	"fmt"
	"net/http"
	"net/url"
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
	lock := lockTask(t, store, "order-04")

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

func TestTheBulkFormStartsFromTheList(t *testing.T) {
	d, b := start(t)
	d.call(http.MethodPut, "orders", `{"pull": {}, "timeout": "30m"}`)
	for id, failure := range map[string]string{"order-1": "no stock\n  at line 7\n", "order-2": "no card"} {
		d.schedule("orders", fmt.Sprintf(`{"id": %q, "delay": "0s"}`, id))
		lease := d.call(http.MethodPost, "orders/tasks:lease", `{"wait": "30s"}`)["leases"].([]any)[0].(map[string]any)
		d.call(http.MethodPost, "orders/tasks:ack", fmt.Sprintf(`{"results": [{"id": %q, "receipt": %q, "error": %q, "never": true}]}`, id, lease["receipt"], failure))
	}
	d.waitForCount("orders", "dead", 2)

	b.open("#/queues/orders?state=DEAD&error=" + url.QueryEscape(d.get("orders/tasks/order-1")["last_error"].(string)))
	b.listed("order-1")
	b.click("Change many…")
	b.click("Preview")
	assert.NotContains(t, b.text("main"), "may not be the tasks")
	b.click("Replay 1 task")
	b.see("Bulk replay Done", "Waiting to try again 1")
	assert.Equal(t, "DEAD", d.get("orders/tasks/order-2")["state"])

	b.click("List those that it changed")
	b.click("Change many…")
	b.see("These may not be the tasks that you listed", "cannot select by the operation")
	b.open("#/queues/orders?id=der-1")
	b.click("Change many…")
	b.see("cannot select by any part of an id")

	b.open("#/queues/orders?id=%23")
	b.see("No id can match that")
	assert.NotRegexp(t, "Export|Change many", b.text("main"), "they would take the whole queue")
}

func TestRunningManyStopsAtTheCountThatWasAgreedTo(t *testing.T) {
	store := testenv.MySQL(t)
	d, b := start(t, "--store", store)
	d.call(http.MethodPut, "orders", `{"pull": {}}`)
	d.schedule("orders", `{"id": "a", "delay": "9d"}`, `{"id": "b", "delay": "1h"}`, `{"id": "c", "delay": "1h"}`)
	was := d.due("orders/tasks/b")
	lock := lockTask(t, store, "b")

	b.open("#/queues/orders/bulk")
	b.click("Run now")
	b.fill("filter.due_before", "1d")
	b.click("Preview")
	b.click("Run 2 tasks")
	b.see("Bulk run Running", "1 of 2 tasks changed")
	d.call(http.MethodPost, "orders/tasks/a:reschedule", `{"delay": "1h"}`) // it comes to match, and takes the last place
	b.see("2 of 2 tasks changed")
	require.NoError(t, lock.Rollback())
	b.see("Bulk run Stopped", "It stopped at the count that was agreed to", "Waiting for a first attempt 2")
	assert.NotContains(t, b.text("main"), "Resume")
	assert.Equal(t, was, d.due("orders/tasks/b"))
}

// lockTask locks a task of the queue orders. An operation waits for it, and so can be watched at leisure.
func lockTask(t *testing.T, store, id string) *sql.Tx {
	t.Helper()
	lock, err := testenv.OpenApplication(t, store, "DO 0", "").Begin()
	require.NoError(t, err)
	t.Cleanup(func() { _ = lock.Rollback() })
	_, err = lock.Exec("SELECT 1 FROM delayd_tasks WHERE queue_num = (SELECT num FROM delayd_queues WHERE name = 'orders') AND id = ? FOR UPDATE", id)
	require.NoError(t, err)
	return lock
}
