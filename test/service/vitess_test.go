package service_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/throwaway"
)

// twoShards starts a node on a Vitess whose shards have a MySQL each.
func twoShards(t *testing.T, options ...string) (*queue, [2]*testenv.Server) {
	testenv.NeedVitess(t)
	shards := [2]*testenv.Server{testenv.StartMySQL(t, options...), testenv.StartMySQL(t, options...)}
	vitess := testenv.StartVitess(t, testenv.MySQL(t), shards[0].URL, shards[1].URL)
	return newQueue(t, start(t, vitess.URL), ""), shards
}

func (q *queue) awaitShardsDown(n int) {
	await(q.t, fmt.Sprint(n, " shards to be down"), func() bool {
		return strings.Contains(q.call(q.t, "GET /metrics", "").body, fmt.Sprintf("\ndelayd_store_shards_down %d\n", n))
	})
}

func countOn(t *testing.T, shard *testenv.Server, from string, args ...any) (n int) {
	db, err := throwaway.OpenSQL(shard.URL)
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.QueryRow("SELECT COUNT(*) FROM "+from, args...).Scan(&n))
	return n
}

func TestOnVitessATaskNeedsOneShardAndNotItsClock(t *testing.T) {
	q, shards := twoShards(t, "--general-log", "--log-output=TABLE")
	logged := func(pattern string) []int {
		const from = "mysql.general_log WHERE command_type = 'Query' AND CONVERT(argument USING utf8mb4) REGEXP ?"
		return []int{countOn(t, shards[0], from, pattern), countOn(t, shards[1], from, pattern)}
	}
	q.ok("POST /tasks", `{"id": "lonely", "delay": "1h"}`)
	q.ok("GET /tasks/lonely", "")
	q.ok("POST /tasks/lonely:reschedule", `{"delay": "2h"}`)
	q.ok("POST /tasks/lonely:cancel", "")
	named := logged("lonely|6c6f6e656c79")
	assert.Zero(t, min(named[0], named[1]))
	assert.GreaterOrEqual(t, max(named[0], named[1]), 6)

	q.fill("t", 100, time.Now(), time.Millisecond)
	q.awaitField("/stats", "counts.succeeded", 100)
	assert.NotContains(t, logged("^update.*attempts"), 0, "one queue uses both shards")
	// A tablet puts its own BEGIN around an UPDATE, so only the directive shows that the vtgate held no transaction.
	const undirected = "^(insert into|insert ignore into|update|delete from) delayd_tasks"
	assert.Equal(t, logged(undirected+".*probe"), logged(undirected), "each shard commits by itself; a probe goes to only one")
	assert.Equal(t, []int{0, 0}, logged(`delayd_tasks .*(timestamp|now)\(|(timestamp|now)\(.*from delayd_tasks`))
}

func TestOnVitessAShardThatIsDownStopsNoOther(t *testing.T) {
	q, shards := twoShards(t)
	const tasks = 100
	q.ok("POST :pause", "")
	q.fill("early", tasks, time.Now(), time.Millisecond)
	reachable := countOn(t, shards[0], "delayd_tasks WHERE queue_num > 0")
	shards[1].Kill()
	q.awaitShardsDown(1)
	assert.Equal(t, 200, q.call(t, "GET /readyz", "").status)
	q.ok("POST :resume", "")
	q.awaitCallbacks(reachable)

	t.Log("each item of a batch is told the truth")
	var items []string
	for i := range tasks {
		items = append(items, fmt.Sprintf(`{"id": "late-%d", "delay": "0s"}`, i))
	}
	results, created := q.ok("POST /tasks:batchSchedule", `{"tasks": [`+strings.Join(items, ",")+`]}`), 0
	for i := range tasks {
		route := fmt.Sprint("/tasks/late-", i)
		if results.at(fmt.Sprintf("results.%d.created", i)) == "true" {
			created++
			q.awaitField(route, "state", "SUCCEEDED")
		} else {
			assert.Equal(t, "STORE_UNAVAILABLE", results.at(fmt.Sprintf("results.%d.error.reason", i)))
			assert.Equal(t, 503, q.do("GET "+route, "").status, "and never NOT_FOUND")
			assert.Equal(t, 503, q.do("POST "+route+":cancel", `{"allow_missing": true}`).status)
		}
	}
	assert.True(t, 0 < created && created < tasks, created)

	require.NoError(t, shards[1].Start())
	q.awaitShardsDown(0)
	q.awaitField("/stats", "counts.succeeded", tasks+created)
	assert.Len(t, q.received(), tasks+created)
}

func TestOnVitessAShardThatOnlyReadsStarvesNoOther(t *testing.T) {
	q, shards := twoShards(t)
	q.ok("POST :pause", "")
	q.fill("old", 10_000, time.Now(), 0)
	reachable := countOn(t, shards[0], "delayd_tasks WHERE queue_num > 0")
	runSQL(t, administer(t, shards[1].URL), "SET GLOBAL super_read_only = ON")
	q.awaitShardsDown(1)
	q.ok("POST :resume", "")
	q.awaitCallbacks(reachable)

	runSQL(t, administer(t, shards[1].URL), "SET GLOBAL read_only = OFF")
	q.awaitCallbacks(10_000)
}
