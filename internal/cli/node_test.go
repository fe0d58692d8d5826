package cli

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
)

func (u user) awaitText(line, text string) {
	u.Helper()
	eventually(u.T, func() bool {
		out, _, _ := u.try(line)
		return strings.Contains(out, text)
	})
}

func TestFindingQueuesAndHowTheyFare(t *testing.T) {
	testenv.EachStore(t, func(t *testing.T, store string) {
		u := user{t, testenv.Delayd(t, "--store", store).URL}
		receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("Delayd-Task-Id") != "good" {
				w.WriteHeader(http.StatusConflict)
			}
		}))
		defer receiver.Close()
		u.run("queue put Order_dead --max-attempts 1 --url " + receiver.URL)
		u.run("queue put order-retry --min-backoff 1d --url " + receiver.URL)
		u.run("queue put pulled --pull")
		u.run("queue put soon --pull")
		assert.NotContains(t, u.run("queue stats Order_dead"), "last_")
		for _, line := range []string{"Order_dead good bad --delay 0s", "order-retry bad --delay 0s", "pulled a --delay 0s", "soon a --delay 50m"} {
			u.run("task schedule " + line)
		}
		u.await("Order_dead", "good", "SUCCEEDED")
		u.await("Order_dead", "bad", "DEAD")
		u.await("order-retry", "bad", "RETRYING")

		names := func(flags string) (names []string) {
			for _, q := range u.json("queue list " + flags)["queues"].([]any) {
				names = append(names, q.(map[string]any)["name"].(string))
			}
			return names
		}
		for flags, want := range map[string][]string{
			"--name-contains ORDER": {"Order_dead", "order-retry"}, "--name-contains r_": {"Order_dead"}, "--name-contains none": nil,
			"--having dead": {"Order_dead"}, "--having retrying": {"order-retry"}, "--having overdue": {"pulled"}, "--having due_soon": {"pulled", "soon"},
			"--having dead --name-contains retry": nil,
		} {
			assert.Equal(t, want, names(flags), flags)
		}
		u.fails("name_contains", "queue list --name-contains %")
		assert.NotContains(t, u.json("queue list"), "next_page_token")

		assert.Regexp(t, `(?s)last_success_at .*last_failure .*HTTP 409`, u.run("queue stats Order_dead"))
		assert.Regexp(t, `last_failure .*HTTP 409`, u.run("queue stats order-retry"))

		u.run("bulk replay Order_dead --all --yes --operation-id again")
		assert.Len(t, u.json("task list Order_dead --changed-by again")["tasks"], 1)
		assert.Empty(t, u.json("task list Order_dead --changed-by aga")["tasks"])

		reply, err := http.Post(u.server+"/v1/queues/soon/tasks:lease", "", nil)
		require.NoError(t, err)
		defer reply.Body.Close()
		u.awaitText("queue stats soon", "worker_asked_at")
		assert.NotContains(t, u.run("queue stats pulled"), "worker_asked_at")
	})
}

func TestAFilteredListOfQueuesJoinsItsPages(t *testing.T) {
	u := newUser(t)
	file := "queues:\n"
	for i := range 101 {
		file += fmt.Sprintf("  - {name: q%03d, pull: {}}\n", i)
	}
	u.run("queue apply -f", u.file(file))
	assert.Equal(t, u.json("queue list"), u.json("queue list --name-contains q"))
	assert.Len(t, u.json("queue list")["queues"], 101)
}

func TestWhoamiAndRelays(t *testing.T) {
	store, shop := testenv.MariaDB(t), testenv.MariaDB(t)
	db := testenv.OpenApplication(t, shop, outbox.MySQLSchema, "")
	_, err := db.Exec("INSERT INTO delayd_outbox (op, queue, task_id, delay_ms) VALUES ('schedule', 'shop-a', 'one', 1), ('schedule', 'shop-b', 'two', 1)")
	require.NoError(t, err)
	tokens := user{T: t}.file(`tokens:
  - {name: all, token: all, role: read}
  - {name: a, token: a, role: write, bulk: false, queue_prefixes: [shop-a]}
  - {name: mail, token: mail, role: read, queue_prefixes: [mail]}`)
	u := user{t, testenv.Delayd(t, "--store", store, "--tokens-file", tokens, "--outbox", shop+"?queue_prefix=shop-").URL}

	assert.Equal(t, map[string]any{"name": "a", "role": "write", "queue_prefixes": []any{"shop-a"}, "bulk": false}, u.json("whoami --token a"))
	u.awaitText("relays --token all", "2 refused")
	assert.Regexp(t, `1 refused\n.*\n1 +schedule +shop-a +one .*no queue.*\n$`, u.run("relays --token a"))
	assert.Empty(t, u.json("relays --token mail")["relays"])

	other := user{t, testenv.Delayd(t, "--store", store).URL}
	assert.Regexp(t, `authentication is off\)\nrole +admin`, other.run("whoami"))
	other.awaitText("relays", "ask a node that relays it")
}
