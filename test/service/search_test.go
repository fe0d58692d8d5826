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

		q.refused("GET /tasks?order_by=due", "", 400, "INVALID_ARGUMENT", "use id or next_attempt_at")
		q.refused("GET /tasks?order_by=next_attempt_at&state=DEAD", "", 400, "INVALID_ARGUMENT", "have no next_attempt_at")
		q.refused("GET /tasks?id_contains=a%25", "", 400, "INVALID_ARGUMENT", "id_contains: ")
		q.refused("GET /tasks?order_by=next_attempt_at&page_token="+q.ok("GET /tasks", "").at("next_page_token"), "", 400, "INVALID_ARGUMENT", "page_token: ")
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
