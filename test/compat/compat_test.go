// Package compat_test opens the store as each released version left it.
// `make fixture` writes the current version's; the .binpb images are for `make check-api`.
package compat_test

import (
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	webhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/internal/testenv"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	secret = "whsec_Zm9yIGEgZml4dHVyZSwgYW5kIG5vIHNlY3JldA=="
	token  = "Bearer fixture"
)

func engines() map[string]func(testing.TB) string {
	return map[string]func(testing.TB) string{"mysql": testenv.MySQL, "sqlite": testenv.SQLite}
}

type node struct {
	*testenv.Node
	delaydv1.TaskServiceClient
	delaydv1.QueueServiceClient
	delaydv1.ScheduleServiceClient
	t *testing.T
}

func start(t *testing.T, args ...string) node {
	n := testenv.Delayd(t, args...)
	conn, err := grpc.NewClient(n.GRPCAddr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return node{n, delaydv1.NewTaskServiceClient(conn), delaydv1.NewQueueServiceClient(conn), delaydv1.NewScheduleServiceClient(conn), t}
}

func (n node) ok(_ any, err error) {
	n.t.Helper()
	require.NoError(n.t, err)
}

func (n node) await(queue, id string, state delaydv1.Task_State) (found *delaydv1.Task) {
	n.t.Helper()
	require.EventuallyWithT(n.t, func(t *assert.CollectT) {
		var err error
		found, err = n.GetTask(n.t.Context(), &delaydv1.GetTaskRequest{Queue: queue, Id: id})
		require.NoError(t, err)
		require.Equal(t, state, found.State, id)
	}, time.Minute, 20*time.Millisecond)
	return found
}

func (n node) awaitOperation(queue, id string) {
	n.t.Helper()
	require.Eventually(n.t, func() bool {
		operation, _ := n.GetOperation(n.t.Context(), &delaydv1.GetOperationRequest{Queue: queue, Id: id})
		return operation.GetDone()
	}, time.Minute, 20*time.Millisecond)
}

// view is what the API shows of all that stands still while nothing is dispatched.
func (n node) view() map[string]any {
	ctx, view := n.t.Context(), map[string]any{}
	add := func(name string, m proto.Message, err error) {
		require.NoError(n.t, err)
		var fields any
		require.NoError(n.t, json.Unmarshal([]byte(protojson.Format(m)), &fields))
		view[name] = fields
	}
	queues, err := n.ListQueues(ctx, &delaydv1.ListQueuesRequest{})
	require.NoError(n.t, err)
	for _, q := range queues.Queues {
		q.Hold = nil
		add("queue "+q.Name, q, nil)
		schedules, err := n.ListSchedules(ctx, &delaydv1.ListSchedulesRequest{Queue: q.Name})
		require.NoError(n.t, err)
		for _, s := range schedules.Schedules {
			s.NextTimes, s.LastRun = nil, nil
			add("schedule "+s.Name, s, nil)
		}
		prefix, shown := map[string]string{"orders": "", "workers": "workers/"}[q.Name]
		if !shown {
			continue
		}
		tasks, err := n.ListTasks(ctx, &delaydv1.ListTasksRequest{Queue: q.Name})
		require.NoError(n.t, err)
		for _, summary := range tasks.Tasks {
			whole, err := n.GetTask(ctx, &delaydv1.GetTaskRequest{Queue: q.Name, Id: summary.Id})
			add("task "+prefix+summary.Id, whole, err)
		}
		operations, err := n.ListOperations(ctx, &delaydv1.ListOperationsRequest{Queue: q.Name})
		require.NoError(n.t, err)
		for _, operation := range operations.Operations {
			add("operation "+prefix+operation.Id, operation, nil)
		}
	}
	audit, err := n.ListAuditEvents(ctx, &delaydv1.ListAuditEventsRequest{})
	add("audit", audit, err)
	return view
}

// assertShows lets a later version show more fields.
func assertShows(t *testing.T, path string, want, got any) {
	switch want := want.(type) {
	case map[string]any:
		fields, _ := got.(map[string]any)
		for name, value := range want {
			assertShows(t, path+"/"+name, value, fields[name])
		}
	case []any:
		items, _ := got.([]any)
		require.Len(t, items, len(want), path)
		for i := range want {
			assertShows(t, path, want[i], items[i])
		}
	default:
		assert.Equal(t, want, got, path)
	}
}

// A migration that is still being edited gets its fixtures written again.
func TestEveryVersionHasFixtures(t *testing.T) {
	for engine := range engines() {
		for _, fixture := range fixtures(t, engine) {
			assert.FileExists(t, fixture+".sql", "run `make fixture` after adding a migration")
		}
	}
}

func TestEveryFixtureOpensAndFinishes(t *testing.T) {
	for engine, create := range engines() {
		dumps, err := filepath.Glob("testdata/*." + engine + ".sql")
		require.NoError(t, err)
		for _, dump := range dumps {
			t.Run(filepath.Base(dump), func(t *testing.T) {
				t.Parallel()
				openAndFinish(t, strings.TrimSuffix(dump, ".sql"), create(t))
			})
		}
	}
}

// load fills a database from a fixture.
func load(t *testing.T, fixture, url string) *sql.DB {
	dump, err := os.ReadFile(fixture + ".sql")
	require.NoError(t, err)
	db := open(t, url)
	for statement := range strings.SplitSeq(strings.TrimSuffix(string(dump), ";\n"), ";\n") {
		_, err := db.Exec(statement)
		require.NoError(t, err)
	}
	return db
}

func TestACancelFromBesideANodeOfSchema1IsNeverUndone(t *testing.T) {
	for engine, create := range engines() {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			url := create(t)
			_, err := load(t, "testdata/00002."+engine, url).Exec("UPDATE delayd_operations SET lease_until = created_at + 10000 WHERE id = 'undoable'")
			require.NoError(t, err)
			_, err = start(t, "--store", url, "--no-dispatch").UndoOperation(t.Context(), &delaydv1.UndoOperationRequest{Queue: "workers", Id: "undoable"})
			assert.ErrorContains(t, err, "cannot be undone")
		})
	}
}

func openAndFinish(t *testing.T, fixture, url string) {
	ctx, db := t.Context(), load(t, fixture, url)
	var shown map[string]any
	text, err := os.ReadFile(fixture + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &shown))

	n := start(t, "--store", url, "--no-dispatch")
	assertShows(t, "", shown, n.view())
	_, hasWorkers := shown["queue workers"]
	if hasWorkers {
		n.checkRemembered()
	}

	var mu sync.Mutex
	delivered := map[string][]string{}
	verifier, err := webhooks.NewWebhook(secret)
	require.NoError(t, err)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		assert.NoError(t, verifier.Verify(body, r.Header), "the stored secret")
		assert.Equal(t, token, r.Header.Get("Authorization"), "the stored header")
		mu.Lock()
		defer mu.Unlock()
		id := r.Header.Get("Delayd-Task-Id")
		delivered[id] = []string{r.Header.Get("Webhook-Id"), string(body)}
		_, _ = io.WriteString(w, `{"code": 0}`)
	}))
	defer receiver.Close()
	orders, err := n.GetQueue(ctx, &delaydv1.GetQueueRequest{Name: "orders"})
	require.NoError(t, err)
	// In SQL, because the API would not let the stored header follow the queue to another port.
	_, err = db.Exec("UPDATE delayd_queues SET settings = REPLACE(settings, ?, ?) WHERE name = 'orders'", orders.Http.Url, receiver.URL)
	require.NoError(t, err)
	orders.Http.Url = receiver.URL
	n.ok(n.PutQueue(ctx, orders))
	n.ok(n.ReplayTask(ctx, &delaydv1.ReplayTaskRequest{Queue: "orders", Id: "dead"}))
	for _, id := range []string{"scheduled", "postponed", "retrying", "snoozed"} {
		n.ok(n.RescheduleTask(ctx, &delaydv1.RescheduleTaskRequest{Queue: "orders", Id: id, Delay: durationpb.New(0)}))
	}
	late, err := n.ScheduleTask(ctx, schedule("orders", "marker", 0))
	require.NoError(t, err)
	assert.False(t, late.Created, "the marker still holds its id")

	require.NoError(t, n.Stop())
	n = start(t, "--store", url)
	if hasWorkers {
		n.finishWorkers()
	}
	if shown["queue held"] != nil {
		n.finishFlow()
	}
	want := map[string][]string{}
	for _, id := range []string{"scheduled", "postponed", "retrying", "snoozed", "running", "dead"} {
		n.await("orders", id, delaydv1.Task_SUCCEEDED)
		want[id] = []string{shown["task "+id].(map[string]any)["key"].(string), payload(id)}
	}
	n.await("paused", "to-cancel", delaydv1.Task_CANCELLED) // by the operation that was left unfinished
	n.await("paused", "overdue", delaydv1.Task_SCHEDULED)
	require.NoError(t, n.Stop())
	assert.Equal(t, want, delivered)
}
