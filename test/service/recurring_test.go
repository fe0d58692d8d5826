package service_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func occurrenceID(name string, at time.Time) string {
	return task.OccurrenceID(name, task.MillisOf(at))
}

func TestASchedulesLife(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), "")
	put := q.ok("PUT /schedules/leap", `{"cron": "30 2 29 2 *", "time_zone": "Asia/Shanghai", "payload": {"job":1}}`)
	assert.Contains(t, put.at("next_times.4"), "-02-28T18:30:00")
	id := occurrenceID("leap", put.time(t, "next_times.0"))
	first := q.ok("GET /tasks/"+id, "")
	assert.Equal(t, "SCHEDULED 1", first.at("state")+" "+first.at("payload.job"))

	assert.Equal(t, put.body, q.ok("PUT /schedules/leap", put.body).body, "what was read can be put back")
	assert.Equal(t, first.body, q.ok("GET /tasks/"+id, "").body)
	assert.Empty(t, q.ok("POST /schedules/leap:pause", "").at("next_times.0"))
	assert.Equal(t, "CANCELLED", q.ok("GET /tasks/"+id, "").at("state"))
	q.ok("POST /schedules/leap:resume", "")
	again := q.ok("GET /tasks/"+id, "")
	assert.Equal(t, "SCHEDULED", again.at("state"))
	assert.NotEqual(t, first.at("key"), again.at("key"))

	q.ok("PUT /schedules/tick", `{"every": "1s", "payload": "x"}`)
	page := q.ok("GET /schedules?page_size=1", "")
	assert.Equal(t, "leap", page.at("schedules.0.name"))
	assert.Equal(t, "tick", q.ok("GET /schedules?page_token="+page.at("next_page_token"), "").at("schedules.0.name"))
	assert.Equal(t, `"x"`, q.awaitCallbacks(1)[0].body)
	q.awaitField("/schedules/tick", "last_run.state", "SUCCEEDED")
	assert.Contains(t, q.call(t, "GET /metrics", "").body, fmt.Sprintf(`delayd_occurrences_total{event="withdrawn",queue=%q} 1`, q.name))

	q.ok("DELETE /schedules/tick", "")
	q.ok("DELETE /schedules/leap", "")
	assert.Empty(t, q.ok("GET /tasks?state=SCHEDULED", "").at("tasks.0.id"))
	audit := q.call(t, "GET /v1/audit?queue="+q.name, "")
	for i, action := range []string{"DeleteSchedule", "DeleteSchedule", "PutSchedule", "ResumeSchedule", "PauseSchedule", "PutSchedule", "PutQueue"} {
		assert.Equal(t, action, audit.at(fmt.Sprintf("events.%d.action", i)), "a put that changes nothing is left out")
	}
	assert.Equal(t, `schedule "leap"; paused: unset -> true`, audit.at("events.4.detail"))
	assert.Contains(t, audit.at("events.5.detail"), "payload: 9 bytes")
	assert.NotContains(t, audit.body, "job")
	q.refused("GET /schedules/leap", "", http.StatusNotFound, "SCHEDULE_NOT_FOUND", "leap")
	q.refused("POST /schedules/leap:resume", "", http.StatusNotFound, "SCHEDULE_NOT_FOUND", "leap")
	q.refused("PUT /schedules/never", `{"cron": "0 0 31 4 *"}`, http.StatusBadRequest, "INVALID_ARGUMENT", "never fires")
}

func TestSchedulesOnThreeNodesOfWhichOneIsKilled(t *testing.T) {
	t.Parallel()
	const count, every, rounds = 5, time.Second, 30 // twice as long as occurrences are made ahead
	store := testenv.Store(t)
	nodes := []*node{start(t, store), start(t, store), start(t, store)}
	q := newQueue(t, nodes[0], `"timeout": "5s"`)
	var puts errgroup.Group
	puts.SetLimit(24)
	for i := range count {
		puts.Go(func() error {
			_, err := delaydv1.NewScheduleServiceClient(nodes[i%3].conn).PutSchedule(t.Context(),
				&delaydv1.Schedule{Queue: q.name, Name: fmt.Sprint("s", i), Every: durationpb.New(every)})
			return err
		})
	}
	require.NoError(t, puts.Wait())
	first := time.Now().Truncate(every).Add(every)

	var lateness []time.Duration
	for round := range rounds {
		due := first.Add(time.Duration(round) * every)
		time.Sleep(time.Until(due))
		if round == 4 {
			nodes[1].Kill()
		}
	}
	await(t, "every occurrence", func() bool {
		byID := q.byID()
		lateness = nil
		for i := range count * rounds {
			calls := byID[occurrenceID(fmt.Sprint("s", i%count), first.Add(time.Duration(i/count)*every))]
			if len(calls) == 0 {
				time.Sleep(time.Second / 2)
				return false
			}
			lateness = append(lateness, calls[0].at.Sub(calls[0].due))
		}
		return true
	})
	for id, calls := range q.byID() {
		assert.Equal(t, calls[0].key, calls[len(calls)-1].key, "%s was made twice", id)
		if len(calls) > 1 {
			assert.True(t, len(calls) == 2, "%s was sent %d times", id, len(calls))
			assert.Contains(t, q.ok("GET /tasks/"+id, "").body, "UNKNOWN", "only an attempt that died with its node is sent again")
		}
	}
	slices.Sort(lateness)
	assert.Less(t, lateness[len(lateness)*3/4], 5*time.Second+slack, "all but the dead node's attempts are on time")
}

func TestSchedulesCatchUpAfterDowntime(t *testing.T) {
	t.Parallel()
	q := newQueue(t, start(t, testenv.SQLite(t)), `"timeout": "5s"`)
	q.ok("PUT /schedules/latest", `{"every": "1s"}`)
	q.ok("PUT /schedules/all", `{"every": "1s", "catch_up": "ALL"}`)
	q.Kill()
	down := time.Now().Truncate(time.Second).Add(time.Second)
	up := down.Add(19 * time.Second) // past all that was made ahead
	time.Sleep(time.Until(up))
	require.NoError(t, q.Start())

	later := time.Now().Truncate(time.Second).Add(4 * time.Second) // by when the sweep has found anything overdue
	q.awaitField("/tasks/"+occurrenceID("latest", later), "state", "SUCCEEDED")
	for at := down; at.Before(up); at = at.Add(time.Second) {
		q.awaitState(occurrenceID("all", at), "SUCCEEDED")
		assert.Len(t, q.byID()[occurrenceID("all", at)], 1)
		assert.Empty(t, q.byID()[occurrenceID("latest", at)])
	}
}
