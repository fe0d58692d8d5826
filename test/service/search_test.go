package service_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// listed follows a list to its end, and returns one field of each of its items.
func (n *node) listed(t *testing.T, path, items, field string) (values []string) {
	t.Helper()
	for token := ""; ; {
		page := n.call(t, "GET "+path+"&page_token="+token, "")
		require.Equal(t, http.StatusOK, page.status, page.body)
		for i := 0; page.at(fmt.Sprint(items, ".", i)) != ""; i++ {
			values = append(values, page.at(fmt.Sprint(items, ".", i, ".", field)))
		}
		token = page.at("next_page_token")
		if token == "" {
			return values
		}
	}
}

func (q *queue) ids(query string) string {
	q.t.Helper()
	return strings.Join(q.listed(q.t, "/v1/queues/"+q.name+"/tasks?page_size=2&"+query, "tasks", "id"), " ")
}

func TestTasksAreFoundByTimeAndByAnyPartOfTheirID(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		n := start(t, store)
		q, other := newQueue(t, n, ""), newQueue(t, n, "")
		for id, hour := range map[string]int{"Order_1": 3, "order-2": 1, "reORDER_3": 2, "x": 2} {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "due_at": "2031-01-01T0%d:00:00Z"}`, id, hour))
		}
		q.ok("POST /tasks/marker:cancel", `{"allow_missing": true}`)
		other.ok("POST /tasks", `{"id": "a", "due_at": "2031-01-01T02:00:00Z"}`)

		assert.Equal(t, "Order_1 reORDER_3", q.ids("id_contains=rDer_"))
		assert.Equal(t, "Order_1 reORDER_3 x", q.ids("due_from=2031-01-01T02:00:00Z"))
		assert.Equal(t, "order-2", q.ids("due_before=2031-01-01T02:00:00Z"))
		assert.Equal(t, "order-2 reORDER_3 x Order_1", q.ids("order_by=next_attempt_at"))
		assert.Equal(t, "reORDER_3 Order_1", q.ids("order_by=next_attempt_at&state=SCHEDULED&id_contains=_"))
		assert.Equal(t, []string{"order-2", "reORDER_3", "x", "a", "Order_1"}, n.listed(t, "/v1/queues/-/tasks?order_by=next_attempt_at&page_size=1", "tasks", "id"))
		assert.Equal(t, []string{"marker", "a"}, n.listed(t, "/v1/queues/-/tasks?id_contains=A&page_size=1", "tasks", "id"))

		// More than one statement looks at.
		q.fill("many", 10_100, time.Now().Add(time.Hour), time.Millisecond)
		assert.Equal(t, "many10099", q.ids("id_contains=Y10099"))
		assert.Equal(t, "many10099", q.ids("id_contains=Y10099&order_by=next_attempt_at"))

		q.refused("GET /tasks?order_by=due", "", 400, "INVALID_ARGUMENT", "use id, next_attempt_at or finished_at")
		q.refused("GET /tasks?order_by=next_attempt_at&state=DEAD", "", 400, "INVALID_ARGUMENT", "have no next_attempt_at")
		q.refused("GET /tasks?id_contains=a%25", "", 400, "INVALID_ARGUMENT", "id_contains: ")
		q.refused("GET /tasks?order_by=next_attempt_at&page_token="+q.ok("GET /tasks", "").at("next_page_token"), "", 400, "INVALID_ARGUMENT", "page_token: ")
	})
}

func TestFinishedTasksAreFoundByTime(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		n := start(t, store)
		q, other := newQueue(t, n, `"retry": {"max_attempts": 1}`), newQueue(t, n, "")
		q.answerWith(func(c callback, w http.ResponseWriter) {
			if c.id == "c-dead" {
				http.Error(w, "no such SKU", http.StatusInternalServerError)
			}
		})
		q.ok("POST /tasks", `{"id": "waiting", "delay": "1h"}`)
		at := map[string]string{}
		for _, step := range [][2]string{{"e-first", "SUCCEEDED"}, {"d-marker", "CANCELLED"}, {"c-dead", "DEAD"}, {"b-done", "SUCCEEDED"}, {"a-last", "SUCCEEDED"}} {
			id, state := step[0], step[1]
			if state == "CANCELLED" {
				q.ok("POST /tasks/"+id+":cancel", `{"allow_missing": true}`)
			} else {
				q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "0s", "payload": 1}`, id))
			}
			finished := q.awaitState(id, state)
			at[id] = finished.at("finished_at")
			// A node's estimate of the store's clock stamps a success, and may be a little off.
			await(t, "a later time", func() bool { return time.Since(finished.time(t, "finished_at")) > 200*time.Millisecond })
		}
		other.ok("POST /tasks/elsewhere:cancel", `{"allow_missing": true}`)

		day := "finished_from=" + at["d-marker"] + "&finished_before=" + at["a-last"]
		assert.Equal(t, "e-first d-marker c-dead b-done a-last", q.ids("order_by=finished_at"))
		assert.Equal(t, "d-marker c-dead b-done", q.ids(day))
		assert.Equal(t, "b-done c-dead d-marker", q.ids(day+"&order_by=id"))
		assert.Equal(t, "b-done", q.ids(day+"&state=SUCCEEDED"))
		assert.Equal(t, "e-first", q.ids("finished_before="+at["d-marker"]))
		assert.Equal(t, "a-last", q.ids("order_by=id&finished_from="+at["a-last"]), "a waiting task's time is no finish")
		assert.Equal(t, []string{"a-last", "elsewhere"}, n.listed(t, "/v1/queues/-/tasks?page_size=1&finished_from="+at["a-last"], "tasks", "id"))

		dead := "GET /tasks?state=DEAD&" + day
		assert.Equal(t, "|", q.ok(dead, "").at("tasks.0.history.0.reply")+"|"+q.ok(dead+"&include_history=true", "").at("tasks.0.payload"))
		assert.Equal(t, "1 no such SKU\n", q.ok(dead+"&include_history=true&include_payload=true", "").all("tasks.0.payload", "tasks.0.history.0.reply"))

		q.refused("GET /tasks?state=RETRYING&"+day, "", 400, "INVALID_ARGUMENT", "have no finished_at")
		q.refused("GET /tasks?order_by=next_attempt_at&"+day, "", 400, "INVALID_ARGUMENT", "have no next_attempt_at")
		q.refused("GET /tasks?finished_from="+at["a-last"]+"&finished_before="+at["e-first"], "", 400, "INVALID_ARGUMENT", "swap them")
	})
}

func TestAPageOfLongHistoriesFitsAReply(t *testing.T) {
	t.Parallel()
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		q := newQueue(t, start(t, store), "")
		ids := q.fill("t", 500, time.Now().Add(time.Hour), 0)
		q.ok("POST /tasks:batchCancel", `{"ids": ["`+strings.Join(ids, `","`)+`"]}`) // all in one millisecond
		text := strings.Repeat("x", 256)
		history := "[" + strings.Repeat(fmt.Sprintf(`{"t":1,"r":2,"body":%q,"err":%q},`, text, text), 19) + `{"t":3}]`
		_, err := testenv.OpenApplication(t, store, "SELECT 1", "").Exec("UPDATE delayd_tasks SET history = ? WHERE queue_num > 0", []byte(history))
		require.NoError(t, err)

		var got []string
		request := &delaydv1.ListTasksRequest{Queue: q.name, OrderBy: "finished_at", IncludeHistory: true, PageSize: 1000}
		for more := true; more; more = request.PageToken != "" {
			page, err := q.tasks.ListTasks(t.Context(), request)
			require.NoError(t, err)
			for _, task := range page.Tasks {
				require.Len(t, task.History, 20)
				got = append(got, task.Id)
			}
			request.PageToken = page.NextPageToken
		}
		assert.Equal(t, ids, got)
	})
}

func TestDeadTasksAreGroupedByCause(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, store string) {
		t.Parallel()
		q := newQueue(t, start(t, store), `"retry": {"max_attempts": 1}`)
		replies := map[string]string{
			"l1": "lock wait timeout after 50s on order-17", "l2": "lock wait timeout after 1.5s on 9f8e-77\n", "l3": "lock wait timeout after 2s on #3",
			"s1": `{"error": "no such SKU A-100"}`, "s2": `{"error": "no such SKU B7"}`, "silent": "",
		}
		q.answerWith(func(c callback, w http.ResponseWriter) {
			w.WriteHeader(http.StatusInternalServerError)
			fmt.Fprint(w, replies[c.id])
		})
		for id := range replies {
			q.ok("POST /tasks", fmt.Sprintf(`{"id": %q, "delay": "0s"}`, id))
		}
		q.awaitField("/stats", "counts.dead", 6)

		const failure = "HTTP 500 Internal Server Error"
		groups := q.ok("GET /deadGroups", "")
		for i, want := range [][2]string{{"lock wait timeout after # on #", "l1 l2 l3"}, {"error no such SKU #", "s1 s2"}, {"(other)", "silent"}} {
			name := groups.at(fmt.Sprint("groups.", i, ".last_error"))
			assert.Equal(t, failure+" | "+want[0], name)
			assert.Equal(t, want[1], q.ids("last_error="+url.QueryEscape(name)))
		}
		assert.Equal(t, failure, q.ok("GET /tasks/l1", "").at("last_error"))
		assert.Equal(t, "l1 l2 l3 s1 s2 silent", q.ids("last_error="+url.QueryEscape(failure)))

		// Those that die again, of something else, leave their group.
		q.answerWith(status(http.StatusInternalServerError))
		op := q.ok("POST /tasks:bulkReplay", fmt.Sprintf(`{"filter": {"last_error": %q}}`, groups.at("groups.0.last_error")))
		assert.Equal(t, "3", q.awaitField("/operations/"+op.at("id"), "done", true).at("changed"))
		assert.Equal(t, failure+" | (other)", q.awaitField("/deadGroups", "groups.0.count", 4).at("groups.0.last_error"))
		assert.Len(t, q.received(), 9)
	})
}
