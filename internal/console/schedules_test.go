package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestRecurringSchedules(t *testing.T) {
	d, b := start(t)
	d.queue("jobs", accept)
	b.open("#/queues/jobs")
	b.click("Recurring schedules")
	b.click("New schedule")
	b.fill("name", "reconcile")
	b.fill("rule", "61 2 * * *")
	b.fill("payload", `{"n": 1234567890123456789}`)
	b.click("Save schedule")
	b.complaint("rule", "Repeats: ")
	b.fill("rule", "30 2 1 1 *")
	b.click("Save schedule")
	b.see("30 2 1 1 * in Asia/Shanghai Active", "-01-01 02:30:00 +08:00 in ")
	assert.Equal(t, "5", b.eval(`document.querySelectorAll("tbody time").length`))

	b.click("New schedule")
	b.fill("name", "..")
	b.fill("rule", "1h")
	b.click("Save schedule")
	b.complaint("name", "must start with a letter or a digit")
	b.fill("name", "reconcile")
	b.click("Save schedule")
	b.complaint("name", "there is already a schedule reconcile")
	b.click("Go back")

	b.click("Edit")
	b.fill("rule", "every 300 days")
	b.click("Save schedule")
	b.complaint("time_zone", "use cron for a time of day")
	b.fill("time_zone", "UTC")
	b.click("Save schedule")
	b.see("every 300d")
	b.click("Pause")
	b.click("Pause schedule")
	b.see("every 300d Paused")
	b.click("Resume")
	b.click("Resume schedule")
	b.see("every 300d Active")

	b.click("reconcile")
	b.see("No runs")
	b.click("Its unfinished tasks")
	b.waitFor(settled + `location.hash.includes("prefix") && [...document.querySelectorAll("a.id")].map((a) => a.click()).length`)
	assert.Equal(t, `{"n": 1234567890123456789}`, b.text("#payload"))

	b.open("#/queues/jobs/schedules")
	b.click("Delete")
	b.click("Delete schedule")
	b.see("No schedules")
}
