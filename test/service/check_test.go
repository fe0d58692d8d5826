package service_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func TestACheckReportsWhatDiffersAndHasNotJustChanged(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		q := newQueue(t, start(t, store), "")
		for _, id := range []string{"sound", "moved", "paid", "extra", "paid-since", "moved-since"} {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "due_at": "2031-01-01T00:00:00Z"}`, id))
		}
		q.ok("POST /tasks/paid:cancel", "")
		asOf := q.ok("POST /tasks:check", "").at("as_of")
		await(t, "a later millisecond", func() bool { return q.ok("POST /tasks:check", "").at("as_of") > asOf })
		q.ok("POST /tasks/paid-since:cancel", "")
		q.ok("POST /tasks/moved-since:reschedule", `{"by": "1h"}`)
		q.ok("POST /tasks", `{"id": "placed-since", "delay": "1h"}`)

		findings := func(options string) (all []string) {
			r := q.ok("POST /tasks:check", `{`+options+`"tasks": [
				{"id": "sound", "due_at": "2031-01-01T00:01:00Z"}, {"id": "moved", "due_at": "2030-12-31T23:58:59Z"}, {"id": "none"}, {"id": "paid"},
				{"id": "extra", "unwanted": true}, {"id": "paid", "unwanted": true}, {"id": "none", "unwanted": true},
				{"id": "paid-since"}, {"id": "moved-since", "due_at": "2031-01-01T00:00:00Z"}, {"id": "placed-since", "unwanted": true}]}`)
			for i := 0; r.at(fmt.Sprint("findings.", i)) != ""; i++ {
				all = append(all, r.all(fmt.Sprint("findings.", i, ".id"), fmt.Sprint("findings.", i, ".kind")))
			}
			return all
		}
		assert.Equal(t, []string{"moved MOVED", "none MISSING", "paid FINISHED", "extra EXTRA"}, findings(`"as_of": "`+asOf+`",`))
		assert.Equal(t, []string{"none MISSING", "paid FINISHED", "extra EXTRA", "paid-since FINISHED", "moved-since MOVED", "placed-since EXTRA"},
			findings(`"tolerance": "2m",`))
		assert.Contains(t, findings(`"tolerance": "0s",`), "sound MOVED")

		paid, err := q.tasks.CheckTasks(t.Context(), &delaydv1.CheckTasksRequest{Queue: q.name, Tasks: []*delaydv1.CheckTasksRequest_Expected{{Id: "paid"}}})
		require.NoError(t, err)
		require.Len(t, paid.Findings, 1)
		assert.Equal(t, delaydv1.Task_CANCELLED, paid.Findings[0].Task.GetState())

		q.refused("POST /tasks:check", `{"tasks": [{"id": "a"}, {"id": "a b"}]}`, 400, "INVALID_ARGUMENT", "tasks[1].id: ")
		q.refused("POST /tasks:check", `{"tasks": [`+strings.Repeat(`{"id": "a"},`, 1000)+`{"id": "a"}]}`, 400, "LIMIT_EXCEEDED", "split the batch")
	})
}
