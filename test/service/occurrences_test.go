package service_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/testenv"
)

const leapDays = `"cron": "30 2 29 2 *"`

func TestAPostponementOutlivesChangesToItsSchedule(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	id := occurrenceID("job", q.ok("PUT /schedules/job", `{`+leapDays+`, "payload": 1}`).time(t, "next_times.0"))
	q.ok("POST /tasks/"+id+":reschedule", `{"by": "2h"}`)
	moved := q.ok("GET /tasks/"+id, "").at("due_at")

	q.ok("PUT /schedules/job", `{`+leapDays+`, "payload": 2}`)
	q.ok("POST /schedules/job:pause", "")
	q.ok("POST /schedules/job:resume", "")
	after := q.ok("GET /tasks/"+id, "")
	assert.Equal(t, []string{"SCHEDULED", "2", moved, moved}, []string{after.at("state"), after.at("payload"), after.at("due_at"), after.at("next_attempt_at")})
}

func TestAnActiveScheduleKeepsItsQueue(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	id := occurrenceID("job", q.ok("PUT /schedules/job", `{`+leapDays+`}`).time(t, "next_times.0"))
	q.ok("POST /tasks/"+id+":cancel", "")
	q.refused("DELETE ", "", http.StatusBadRequest, "QUEUE_NOT_EMPTY", `active schedules, such as "job"`)
	q.ok("POST /schedules/job:pause", "")
	q.ok("DELETE ", "")
}

func TestASchedulesEtag(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	with := func(field, etag string) string { return fmt.Sprintf(`{"every": "2h", %q: %q}`, field, etag) }
	first := q.ok("PUT /schedules/job", `{"every": "1h", "if_etag": ""}`)
	etag := first.at("etag")
	q.refused("PUT /schedules/job", with("if_etag", ""), http.StatusConflict, "SCHEDULE_CHANGED", "already a schedule")
	assert.Equal(t, etag, q.ok("POST /schedules/job:pause", "").at("etag"))
	assert.Equal(t, etag, q.ok("GET /schedules", "").at("schedules.0.etag"))
	q.ok("PUT /schedules/job", with("if_etag", etag))
	for _, field := range []string{"if_etag", "etag"} {
		q.refused("PUT /schedules/job", with(field, etag), http.StatusConflict, "SCHEDULE_CHANGED", "has changed")
	}
	q.ok("PUT /schedules/job", first.body)
	q.ok("PUT /schedules/copy", with("etag", etag))
	q.ok("DELETE /schedules/job", "")
	q.refused("PUT /schedules/job", with("if_etag", etag), http.StatusConflict, "SCHEDULE_CHANGED", "no schedule")
	assert.NotEqual(t, etag, q.ok("PUT /schedules/job", first.body).at("etag"))
}

func TestOverlapsAreSkippedOnEveryNode(t *testing.T) {
	t.Parallel()
	store := testenv.MySQL(t)
	q := newQueue(t, start(t, store), "")
	start(t, store)
	release := q.stall()
	assert.Equal(t, "SKIP", q.ok("PUT /schedules/job", `{"every": "1s", "overlap": "SKIP"}`).at("overlap"))
	first := q.awaitCallbacks(1)[0]
	skipped := map[string]bool{}
	await(t, "three occurrences to be skipped", func() bool {
		if last := q.ok("GET /schedules", ""); last.at("schedules.0.last_run.state") == "CANCELLED" {
			skipped[last.at("schedules.0.last_run.id")] = true
			assert.Equal(t, last.at("schedules.0.last_run.id"), occurrenceID("job", last.time(t, "schedules.0.last_run.due_at")))
		}
		return len(skipped) >= 3
	})
	assert.Len(t, q.received(), 1)
	release()
	q.awaitState(first.id, "SUCCEEDED")
	assert.NotContains(t, skipped, q.awaitCallbacks(2)[1].id)
}
