package delaydtest_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/delaydtest"
	"github.com/delayd/delayd/inbox"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	day    = 24 * time.Hour
	secret = "whsec_bmV3LW5ldy1uZXctbmV3LW5ldy1uZXct"
)

// app is a receiver that verifies signatures, and notes each callback as "id@hours since the start".
type app struct {
	*delaydtest.Node
	t     *testing.T
	url   string
	began time.Time

	mu    sync.Mutex
	calls []string
}

func startApp(t *testing.T, handle func(inbox.Message) error, opts ...delaydtest.Option) *app {
	t.Parallel()
	a := &app{Node: delaydtest.Start(t, opts...), t: t}
	in, err := inbox.New(nil, inbox.Config{Secrets: []string{secret}})
	require.NoError(t, err)
	server := httptest.NewServer(in.VerifyOnly(func(_ context.Context, m inbox.Message) error {
		a.mu.Lock()
		a.calls = append(a.calls, fmt.Sprintf("%s@%d", m.TaskID, a.Now().Sub(a.began).Round(time.Hour)/time.Hour))
		a.mu.Unlock()
		return handle(m)
	}))
	t.Cleanup(server.Close)
	a.url, a.began = server.URL, a.Now()
	return a
}

func accept(inbox.Message) error { return nil }

func (a *app) put(queue *delaydv1.Queue) {
	queue.Http, queue.SigningSecrets = &delaydv1.HttpTarget{Url: a.url}, []string{secret}
	a.PutQueue(queue)
}

func (a *app) schedule(queue, id string, delay time.Duration) {
	_, err := a.Client().Schedule(a.t.Context(), queue, id, delay, []byte("{}"))
	require.NoError(a.t, err)
}

func (a *app) get(queue, id string) *delaydv1.Task {
	task, err := a.Client().Get(a.t.Context(), queue, id)
	require.NoError(a.t, err)
	return task
}

// advance returns the callbacks that came meanwhile.
func (a *app) advance(by time.Duration) []string {
	a.Advance(by)
	a.mu.Lock()
	defer a.mu.Unlock()
	calls := a.calls
	a.calls = nil
	return calls
}

func backoff(wait time.Duration) *delaydv1.RetryPolicy {
	return &delaydv1.RetryPolicy{MinBackoff: durationpb.New(wait), MaxBackoff: durationpb.New(wait)}
}

func TestATaskFiresAtItsTimeAndIsRecordedWhenAdvanceReturns(t *testing.T) {
	a := startApp(t, accept)
	a.put(&delaydv1.Queue{Name: "q"})
	for i := range 20 {
		id := fmt.Sprint(i)
		a.schedule("q", id, 30*time.Minute)
		require.Len(t, a.advance(30*time.Minute), 1)
		require.Equal(t, delaydv1.Task_SUCCEEDED, a.get("q", id).State)
	}
	a.schedule("q", "later", time.Hour)
	require.Empty(t, a.advance(55*time.Minute))
	assert.WithinDuration(t, a.began.Add(10*time.Hour+55*time.Minute), a.Advance(0), 5*time.Minute)
}

func TestOneAdvanceTakesTasksRetriesAndSnoozesInOrder(t *testing.T) {
	a := startApp(t, func(m inbox.Message) error {
		switch {
		case m.Attempt == 1 && m.TaskID == "fails":
			return errors.New("no")
		case m.Attempt == 1 && m.TaskID == "snoozes":
			return inbox.Snooze(3 * day)
		}
		return nil
	})
	// Enough queues that some sleep, with the settings that change how a task is claimed.
	for i := range 10 {
		a.put(&delaydv1.Queue{Name: fmt.Sprint("q", i), Retry: backoff(time.Minute), Exact: i == 1, Fair: i == 2, MaxBatch: int32(i / 9 * 10)})
	}
	a.schedule("q9", "last", 10*day)
	a.schedule("q2", "fails", 2*time.Hour)
	a.schedule("q8", "snoozes", time.Hour)
	a.schedule("q1", "between", day)
	a.schedule("q9", "beyond", 11*day)
	assert.Equal(t, []string{"snoozes@1", "fails@2", "fails@2", "between@24", "snoozes@73", "last@240"}, a.advance(10*day))
}

func TestAGRPCReceiverAcceptsTheSignatureAfterAnAdvance(t *testing.T) {
	a := startApp(t, accept)
	db := testenv.OpenApplication(t, testenv.SQLite(t), "", inbox.SQLiteSchema)
	in, err := inbox.New(db, inbox.Config{Secrets: []string{secret}})
	require.NoError(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	server := grpc.NewServer()
	delaydv1.RegisterCallbackServiceServer(server, in.CallbackService(func(context.Context, *sql.Tx, inbox.Message) error { return nil }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)

	a.PutQueue(&delaydv1.Queue{Name: "q", Grpc: &delaydv1.GrpcTarget{Address: listener.Addr().String()}, SigningSecrets: []string{secret}})
	a.schedule("q", "a", day)
	a.Advance(day)
	assert.Equal(t, delaydv1.Task_SUCCEEDED, a.get("q", "a").State)
}

func TestEachOccurrenceOfAScheduleFires(t *testing.T) {
	a := startApp(t, accept)
	a.put(&delaydv1.Queue{Name: "q"})
	_, err := a.Client().PutSchedule(t.Context(), &delaydv1.Schedule{Queue: "q", Name: "sweep", Every: durationpb.New(day), Overlap: delaydv1.Schedule_SKIP})
	require.NoError(t, err)
	calls := a.advance(10 * day)
	assert.Len(t, calls, 10)
}

func TestWaitingTasksExpireOnTime(t *testing.T) {
	a := startApp(t, func(inbox.Message) error { return inbox.Snooze(day) })
	a.put(&delaydv1.Queue{Name: "q", ExpireAfter: durationpb.New(time.Hour)})
	a.schedule("q", "a", time.Hour)
	assert.Equal(t, []string{"a@1"}, a.advance(5*time.Hour))
	dead := a.get("q", "a")
	assert.Equal(t, delaydv1.Task_DEAD, dead.State)
	assert.WithinDuration(t, a.began.Add(2*time.Hour), dead.FinishedAt.AsTime(), 5*time.Minute)
}

func TestPausedAndPullQueuesAreNotWaitedFor(t *testing.T) {
	a := startApp(t, accept)
	queues, tasks := delaydv1.NewQueueServiceClient(a.Client().Conn()), delaydv1.NewTaskServiceClient(a.Client().Conn())
	a.put(&delaydv1.Queue{Name: "paused"})
	_, err := queues.PauseQueue(t.Context(), &delaydv1.PauseQueueRequest{Name: "paused"})
	require.NoError(t, err)
	a.PutQueue(&delaydv1.Queue{Name: "pull", Pull: &delaydv1.PullTarget{}})
	a.schedule("paused", "a", time.Hour)
	a.schedule("pull", "b", time.Hour)
	assert.Empty(t, a.advance(2*time.Hour))

	for attempt := int32(1); attempt <= 2; attempt++ { // the first lease runs out on the way
		leased, err := tasks.LeaseTasks(t.Context(), &delaydv1.LeaseTasksRequest{Queue: "pull"})
		require.NoError(t, err)
		require.Len(t, leased.Leases, 1)
		require.Equal(t, attempt, a.get("pull", "b").Attempts)
		a.Advance(time.Hour)
	}
	_, err = queues.ResumeQueue(t.Context(), &delaydv1.ResumeQueueRequest{Name: "paused"})
	require.NoError(t, err)
	assert.Equal(t, []string{"a@4"}, a.advance(0))
}

func TestOutboxesAreRelayedBeforeAndBetweenTheSteps(t *testing.T) {
	for name, open := range map[string]func(*testing.T) string{
		"SQLite":     func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "shop.db") },
		"MySQL":      func(t *testing.T) string { return testenv.MySQL(t) },
		"PostgreSQL": func(t *testing.T) string { return testenv.Postgres(t) },
	} {
		t.Run(name, func(t *testing.T) {
			url, schema, mark := open(t), outbox.MySQLSchema, func(tx outbox.Tx) outbox.Tx { return tx }
			if name == "PostgreSQL" {
				schema, mark = outbox.PostgresSchema, outbox.Postgres
			}
			db := testenv.OpenApplication(t, url, schema, outbox.SQLiteSchema)
			commit := func(write func(outbox.Tx) error) error {
				tx, err := db.Begin()
				if err != nil {
					return err
				}
				return errors.Join(write(mark(tx)), tx.Commit())
			}
			schedule := func(id string, delay time.Duration) error {
				return commit(func(tx outbox.Tx) error { return outbox.Schedule(t.Context(), tx, "q", id, delay, nil) })
			}
			a := startApp(t, func(m inbox.Message) error {
				if len(m.TaskID) < 4 {
					return schedule(m.TaskID+"x", 0)
				}
				return commit(func(tx outbox.Tx) error { return outbox.Cancel(t.Context(), tx, "q", "cancelled") })
			}, delaydtest.Outbox(url))
			a.put(&delaydv1.Queue{Name: "q"})

			a.Advance(day) // a delay counts from the node's time, however far that is from the database's
			require.NoError(t, schedule("a", time.Hour))
			require.NoError(t, schedule("cancelled", 2*time.Hour))
			assert.Empty(t, a.advance(0))
			assert.Equal(t, []string{"a@25", "ax@25", "axx@25", "axxx@25"}, a.advance(time.Hour))
			assert.Empty(t, a.advance(day))
		})
	}
}
