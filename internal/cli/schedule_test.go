package cli

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestScheduleCommandsAndFiles(t *testing.T) {
	u := newUser(t)
	file := u.file(`
name: jobs
http: {url: "` + unused + `"}
schedules:
  - name: "007"
    cron: 30 2 29 2 *
    time_zone: Asia/Shanghai
    payload: {job: reconcile, limits: [5, true], 7: "7"}
`)
	assert.Contains(t, u.run("queue apply --dry-run -f", file), "would create schedule 007 of jobs")
	assert.Contains(t, u.run("queue apply -f", file), "created schedule 007 of jobs")
	assert.Contains(t, u.run("queue apply -f", file), "unchanged schedule 007")
	assert.Contains(t, u.run("queue apply --dry-run -f", file), "unchanged schedule 007")
	assert.Equal(t, map[string]any{"job": "reconcile", "limits": []any{5.0, true}, "7": "7"}, u.json("schedule get jobs 007")["payload"])
	assert.Contains(t, u.run("schedule get jobs 007"), "30 2 29 2 * (Asia/Shanghai)")

	u.fails("never fires", "queue apply -f", u.file(`{name: other, http: {url: "`+unused+`"}, schedules: [{name: x, cron: "0 0 30 2 *"}]}`))
	for _, number := range []string{"010", "089", "0x10", "+8613800000000", "12345678901234567890123"} {
		u.fails(`"`+number+`" would not arrive as it is written`, "queue apply -f",
			u.file(`{name: other, pull: {}, schedules: [{name: x, every: 1h, payload: {shops: [-1.5, 9007199254740993, "010", `+number+`]}}]}`))
	}
	u.fails("would arrive as text", "queue apply -f", u.file(`{x-p: &p {limit: 5}, queues: [{name: other, pull: {}, schedules: [{name: x, every: 1h, payload: *p}]}]}`))
	u.fails("no queue", "queue get other")
	u.run("queue apply -f", u.file(`{name: twins, pull: {}, schedules: [{name: a, every: 1h, payload: &p {limit: 5}}, {name: b, every: 1h, payload: *p}]}`))
	assert.Equal(t, map[string]any{"limit": 5.0}, u.json("schedule get twins b")["payload"])

	assert.Contains(t, u.run("schedule put jobs 007 --every 366d --catch-up all"), "changed schedule 007")
	assert.Equal(t, "ALL", u.json("schedule get jobs 007")["catch_up"])
	assert.Contains(t, u.run("schedule pause jobs 007"), "none while paused")
	assert.Contains(t, u.run("schedule resume jobs 007"), "(in ")
	assert.Contains(t, u.run("schedule list jobs"), "every 366d")
	u.fails("not JSON", "schedule put jobs x --every 1h --payload {")
	u.fails("one of them is required", "schedule put jobs x")
	u.run("schedule delete jobs 007")
	u.fails("no schedule", "schedule get jobs 007")
}

func TestApplyPrunesOnlyWhenAsked(t *testing.T) {
	u := newUser(t)
	u.run("queue apply -f", u.file(`{queues: [{name: jobs, pull: {}, schedules: [{name: old, every: 1h}]}, {name: other, pull: {}, schedules: [{name: old, every: 1h}]}]}`))
	file := u.file(`{queues: [{name: jobs, pull: {}, schedules: [{name: kept, every: 1h, overlap: skip}]}, {name: new, pull: {}}]}`)
	assert.Contains(t, u.run("queue apply --prune --dry-run -f", file), "would delete schedule old of jobs")
	_, notes, err := u.try("queue apply -f", file)
	assert.NoError(t, err)
	assert.Contains(t, notes, "schedule old of jobs is not in the file")
	assert.Contains(t, u.run("queue apply --prune -f", file), "deleted schedule old of jobs")
	u.fails("no schedule", "schedule get jobs old")
	u.run("schedule get other old")

	kept := u.json("schedule get jobs kept")
	assert.Equal(t, "SKIP", kept["overlap"])
	put := fmt.Sprint("schedule put jobs kept --every 2h --overlap skip --if-etag ", kept["etag"])
	u.run(put)
	u.fails("has changed since", put)
	assert.Regexp(t, `overlap +SKIP`, u.run("schedule get jobs kept"))
}
