package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests hold the console to saying nothing false.

func TestTheOverviewIsOfEveryQueue(t *testing.T) {
	d, b := startTwo(t)
	for i := range 30 { // more than a page
		name := fmt.Sprintf("svc-%03d", i)
		d.call(http.MethodPut, name, `{"pull": {}, "timeout": "30m"}`)
		d.schedule(name, `{"id": "a", "delay": "10m"}`, `{"id": "b", "delay": "3h"}`)
	}
	at := d.get("svc-000/tasks/a")["due_at"]
	wave := numbered("now-", 3, "0s")
	for i := range 1200 {
		wave = append(wave, fmt.Sprintf(`{"id": "sale-%d", "due_at": %q}`, i, at))
	}
	d.schedule("svc-029", wave...)
	d.call(http.MethodPost, "svc-029/tasks:lease", `{"wait": "30s", "max_tasks": 1}`)

	b.open("#/")
	b.see("of all 30 queues", "Waiting 1,262", "Running 1 being", "Overdue 2 due", "1,230 tasks · times")
	assert.Regexp(t, `The biggest wave is at \d\d:\d\d: 1,20[01] tasks of svc-029`, b.text("main"))
}

func TestAScheduleShowsHowItsRunsWent(t *testing.T) {
	d, b := startTwo(t)
	var broken atomic.Bool
	d.queue("jobs", func(w http.ResponseWriter, _ *http.Request) {
		if broken.Load() {
			refuse(w, http.StatusConflict, "")
		}
	})
	d.call(http.MethodPut, "jobs/schedules/tick", `{"cron": "* * * * * *", "time_zone": "America/Phoenix"}`)
	counted := func(state string) func() bool {
		return func() bool { return d.get("jobs/stats")["counts"].(map[string]any)[state].(float64) >= 2 }
	}
	require.Eventually(t, counted("succeeded"), patience, pollEvery)
	broken.Store(true)
	require.Eventually(t, counted("dead"), patience, pollEvery)
	// With no more runs to come, the latest stays the latest.
	d.call(http.MethodPut, "jobs/schedules/tick", `{"cron": "30 2 1 1 *", "time_zone": "America/Phoenix"}`)

	b.open("#/queues/jobs/schedules")
	b.see("Last run died Dead", "-01-01 02:30:00 -07:00 in ")
	b.checkLooks("schedule-died")
	b.click("tick")
	b.see("Runs, the newest first")
	assert.Regexp(t, `^(Dead,){2,}(Succeeded,?){2,}$`, b.eval(`[...document.querySelectorAll("tbody .badge")].map((e) => e.textContent)`))
	assert.Contains(t, b.text("tbody time"), "-07:00")
	b.checkLooks("schedule-runs")
}

func TestAnUndoSaysWhatIsInItsWay(t *testing.T) {
	d, b := startTwo(t)
	d.call(http.MethodPut, "orders", `{"pull": {}}`)
	d.schedule("orders", append(numbered("test-", 7, "1h"), numbered("test-late-", 3, "0s")...)...)
	d.schedule("orders", numbered("order-", 5, "1h")...)
	d.bulk("orders", "Cancel", "tests", `"filter": {"id_prefix": "test-"}`)
	d.bulk("orders", "Cancel", "everything", `"filter": {}`)
	d.call(http.MethodPost, "orders/operations/tests:undo", "")

	b.open("#/queues/orders/operations/undo-tests")
	b.see("It passed over 10 tasks")
	b.click("tests")
	b.see("Bulk cancel Done", "Restored 0 of 10")
	b.click("Undo…")
	b.see("No task can be restored", "It will pass over 10 tasks", "Undo that first: everything")
	assert.Equal(t, "Go back", b.text("dialog .actions"))
	b.click("everything")
	b.see("none, so the whole queue")
	b.click("Undo…")
	b.click("Restore 5 tasks")
	b.see("Bulk undo Done")

	d.call(http.MethodPost, "orders/tasks/test-00:cancel", "")
	b.open("#/queues/orders/operations/tests")
	b.click("Undo…")
	b.see("3 tasks will fire at once", "It will pass over 1 task They have been touched")
	b.checkLooks("undo")
	b.click("Restore 9 tasks")
	b.see("9 of 10 tasks changed")
	b.click("Operations")
	b.see("With an id that starts: test- Partly undone", "Filter: none, so the whole queue Undone")
	b.checkLooks("operations-undone")
}

func TestATaskThatWasArmedAgainOwnsUpToItsEarlierCallback(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", accept)
	b.open("#/queues/orders/tasks/order-1")
	b.see("Not found")
	d.schedule("orders", `{"id": "order-1", "delay": "0s"}`)
	b.see("order-1 Succeeded")

	b.click("Arm again")
	b.fill("when", "1h")
	b.loseNextReply()
	b.click("Arm task")
	b.see("may or may not have been made")
	key := d.get("orders/tasks/order-1")["key"]
	b.click("Arm task")
	b.see("Armed order-1 again.", "order-1 Scheduled")
	assert.Equal(t, key, d.get("orders/tasks/order-1")["key"])

	b.click("Cancel")
	b.click("Cancel task")
	b.see("Cancelled order-1 before any callback with its new key. Before it was armed again, a callback was sent and succeeded.",
		"No callback was sent with its new key.")
	times := strings.Split(b.eval(`[...document.querySelectorAll(".timeline li > div time")].map((e) => e.dateTime)`), ",")
	assert.Len(t, times, 3)
	assert.IsNonDecreasing(t, times)
}

func TestDeadTasksAreCountedAndToldApart(t *testing.T) {
	d, b := startTwo(t)
	var mended atomic.Bool
	d.queue("orders", func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("Delayd-Task-Id"), "gone") {
			refuse(w, http.StatusBadRequest, `{"code":4004}`)
		} else if !mended.Load() {
			refuse(w, http.StatusBadRequest, `{"code":5001}`)
		}
	})
	d.schedule("orders", append(numbered("gone-", 600, "0s"), numbered("busy-", 900, "0s")...)...)
	d.schedule("orders", `{"id": "later", "delay": "1h"}`)
	d.waitForCount("orders", "dead", 1500)

	b.open("#/queues/orders/bulk")
	b.click("Cancel")
	b.click("Preview")
	b.see("Cancel 1,501 tasks?", "This includes 1,500 dead tasks")

	b.open("#/dead")
	b.see("| code 5001 Such as busy-00 900", "| code 4004 Such as gone-00 600")
	b.click("Discard…")
	b.see("Discard 900 tasks?")
	b.click("Go back")
	mended.Store(true)
	b.click("Replay all…")
	b.click("Replay 1,500 tasks")
	b.see("600 tasks died again", "Succeeded 900", "Dead 600")
	b.click("Operations")
	b.see("Done 600 died again")
}
