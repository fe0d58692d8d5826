package console_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

// In these tests someone else acts while a dialog or a form is open. The console must do no more than was confirmed.

func TestDeletingAQueueTakesNoMoreTasksThanWereShown(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", func(w http.ResponseWriter, _ *http.Request) { refuse(w, http.StatusConflict, "") })
	d.schedule("orders", `{"id": "a", "delay": "0s"}`)
	d.waitForCount("orders", "dead", 1)
	b.open("#/queues/orders/edit")
	b.click("Delete…")
	b.see("It has 0 unfinished tasks and 1 dead")
	d.schedule("orders", numbered("late-", 500, "1h")...)
	b.fill("confirmation", "orders")
	b.click("Delete queue")
	b.see("You agreed to lose 1, so nothing was deleted", "It has 500 unfinished tasks and 1 dead")
	d.waitForCount("orders", "scheduled", 500)
	b.fill("confirmation", "orders")
	b.click("Delete queue")
	b.see("Deleted orders")
}

func TestEditingAScheduleUndoesNobodysChange(t *testing.T) {
	d, b := startTwo(t)
	d.queue("jobs", accept)
	d.call(http.MethodPut, "jobs/schedules/sweep", `{"every": "100d"}`)
	b.open("#/queues/jobs/schedules")
	refusedAfter := func(method, body string) {
		b.click("Edit")
		b.fill("rule", "300d")
		d.call(method, "jobs/schedules/sweep", body)
		b.click("Save schedule")
		b.see("sweep has been changed or deleted since this dialog was opened")
		b.click("Go back")
		b.waitFor(`!document.querySelector("dialog")`)
	}
	refusedAfter(http.MethodPut, `{"every": "200d"}`)
	assert.Equal(t, "200d", d.get("jobs/schedules/sweep")["every"])

	b.click("Edit")
	b.click("Skip a time while an earlier run is running or retrying")
	b.click("Save schedule")
	b.see("every 200d · skips overlaps")
	assert.Equal(t, "SKIP", d.get("jobs/schedules/sweep")["overlap"])

	refusedAfter(http.MethodDelete, "")
	assert.Empty(t, d.get("jobs/schedules")["schedules"])
}

func TestTwoPeopleEachAddAHeader(t *testing.T) {
	d, b := startTwo(t)
	put := func(headers string) {
		d.call(http.MethodPut, "orders", `{"http": {"url": "http://localhost:9000/", "headers": {`+headers+`}}}`)
	}
	put(`"X-Kept": "1", "X-Dropped": "2"`)
	b.open("#/queues/orders/edit")
	b.fill("http.headers", "X-Kept: ****\nX-Mine: 3")
	put(`"X-Kept": "1", "X-Dropped": "2", "X-Theirs": "4"`)
	b.click("Save changes")
	b.see("Someone else has changed these settings")
	b.click("Save changes")
	b.see("Saved orders")
	assert.Equal(t, map[string]any{"X-Kept": "****", "X-Mine": "****", "X-Theirs": "****"}, d.get("orders")["http"].(map[string]any)["headers"])
}

func TestAMoveStoresTheTimeThatWasShown(t *testing.T) {
	d, b := startTwo(t)
	d.queue("orders", accept)
	d.schedule("orders", `{"id": "a", "due_at": "2035-05-06T06:00:00Z"}`)
	b.open("#/queues/orders/tasks/a")
	b.click("Reschedule")
	b.fill("when", "+15m")
	b.see("It would be due at 2035-05-06 14:15:00")
	d.call(http.MethodPost, "orders/tasks/a:reschedule", `{"by": "1h"}`)
	b.click("Reschedule task")
	b.see("Its time has changed meanwhile", "It would be due at 2035-05-06 15:15:00")

	b.loseNextReply() // its own move must not count as someone else's
	b.click("Reschedule task")
	b.see("may or may not have been made")
	b.click("Reschedule task")
	b.see("Rescheduled a.")
	assert.Equal(t, time.Date(2035, 5, 6, 7, 15, 0, 0, time.UTC), d.due("orders/tasks/a"))
}
