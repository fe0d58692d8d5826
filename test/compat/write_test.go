package compat_test

import (
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/upkeep/bulk"
	"github.com/delayd/delayd/outbox"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var write = flag.Bool("write", false, "write the fixtures of the current schema version")

// fixtures are named after the migrations, oldest first.
func fixtures(t *testing.T, engine string) (names []string) {
	migrations, err := filepath.Glob("../../internal/store/sqldb/migrations/" + engine + "/*.sql")
	require.NoError(t, err)
	require.NotEmpty(t, migrations)
	for _, migration := range migrations {
		version, _, _ := strings.Cut(filepath.Base(migration), "_")
		names = append(names, "testdata/"+version+"."+engine)
	}
	return names
}

func open(t *testing.T, url string) *sql.DB {
	return testenv.OpenApplication(t, url, "DO 1", "SELECT 1")
}

func payload(id string) string { return `{"order": 9007199254740993, "note": "` + id + `"}` }

func schedule(queue, id string, delay time.Duration) *delaydv1.ScheduleTaskRequest {
	return &delaydv1.ScheduleTaskRequest{Queue: queue, Id: id, Delay: durationpb.New(delay), Payload: []byte(payload(id))}
}

// TestWriteFixture makes a fixture of today's store, and shows that it can be used.
func TestWriteFixture(t *testing.T) {
	if !*write {
		t.Skip("it is run by `make fixture`")
	}
	for engine, create := range engines() {
		t.Run(engine, func(t *testing.T) {
			all := fixtures(t, engine)
			url, fixture := create(t), all[len(all)-1]
			populate(t, url)
			n := start(t, "--store", url, "--no-dispatch")
			n.await("orders", "running", delaydv1.Task_RUNNING)
			view, err := json.MarshalIndent(n.view(), "", " ")
			require.NoError(t, err)
			require.NoError(t, n.Stop())
			leaveOperationUnfinished(t, url)
			require.NoError(t, os.WriteFile(fixture+".json", append(view, '\n'), 0o644))
			require.NoError(t, os.WriteFile(fixture+".sql", []byte(dump(t, open(t, url), engine)), 0o644))
			openAndFinish(t, fixture, create(t))
		})
	}
}

func populate(t *testing.T, url string) {
	ctx := t.Context()
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		code := 1
		switch r.Header.Get("Delayd-Task-Id") {
		case "succeeded":
			code = 0
		case "snoozed":
			w.Header().Set("Delayd-Snooze", "1h")
		case "dead":
			w.Header().Set("Delayd-Retry", "never")
		case "running":
			<-r.Context().Done()
		}
		fmt.Fprintf(w, `{"code": %d}`, code)
	}))
	defer receiver.Close()
	shop := testenv.SQLite(t)
	testenv.OpenApplication(t, shop, "", outbox.SQLiteSchema)
	n := start(t, "--store", url, "--outbox", shop)
	defer n.Kill() // in the middle of an attempt

	d := durationpb.New
	for _, q := range []*delaydv1.Queue{
		{
			Name: "orders", SigningSecrets: []string{secret},
			Http: &delaydv1.HttpTarget{Url: receiver.URL, Headers: map[string]string{"Authorization": token},
				SuccessWhen: &delaydv1.SuccessWhen{Field: "code", Equals: structpb.NewNumberValue(0)}},
			Retry:   &delaydv1.RetryPolicy{MaxAttempts: 7, MinBackoff: d(time.Hour), MaxBackoff: d(2 * time.Hour)},
			Timeout: d(8 * time.Second), MaxConcurrency: 9, MaxRate: 500.5, Retention: d(task.MaxDelay), DisableHold: true,
		},
		// These never send anything.
		{Name: "paused", Grpc: &delaydv1.GrpcTarget{Address: "127.0.0.1:1", Tls: true}},
		{Name: "broker", Amqp: &delaydv1.AmqpTarget{Url: "amqp://user:password@127.0.0.1:1/shop", Exchange: "orders", RoutingKey: "timeout"}},
		{Name: "deleted", Http: &delaydv1.HttpTarget{Url: receiver.URL}},
	} {
		n.ok(n.PutQueue(ctx, q))
	}
	n.ok(n.PauseQueue(ctx, &delaydv1.PauseQueueRequest{Name: "paused"}))
	n.ok(n.DeleteQueue(ctx, &delaydv1.DeleteQueueRequest{Name: "deleted"}))

	traced := schedule("orders", "scheduled", time.Hour)
	traced.ContentType, traced.Traceparent = "text/plain", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
	for _, request := range []*delaydv1.ScheduleTaskRequest{
		traced, schedule("orders", "postponed", time.Hour), schedule("orders", "cancelled", time.Hour),
		schedule("paused", "overdue", 0), schedule("paused", "to-cancel", time.Hour),
	} {
		n.ok(n.ScheduleTask(ctx, request))
	}
	for id, state := range map[string]delaydv1.Task_State{
		"succeeded": delaydv1.Task_SUCCEEDED, "retrying": delaydv1.Task_RETRYING, "snoozed": delaydv1.Task_RETRYING, "dead": delaydv1.Task_DEAD,
	} {
		n.ok(n.ScheduleTask(ctx, schedule("orders", id, 0)))
		n.await("orders", id, state)
	}
	n.ok(n.ReplayTask(ctx, &delaydv1.ReplayTaskRequest{Queue: "orders", Id: "dead"}))
	n.await("orders", "dead", delaydv1.Task_DEAD)
	n.ok(n.RescheduleTask(ctx, &delaydv1.RescheduleTaskRequest{Queue: "orders", Id: "scheduled", Delay: d(2 * time.Hour)}))
	n.ok(n.CancelTask(ctx, &delaydv1.CancelTaskRequest{Queue: "orders", Id: "cancelled"}))
	n.ok(n.CancelTask(ctx, &delaydv1.CancelTaskRequest{Queue: "orders", Id: "marker", AllowMissing: true}))
	n.ok(n.BulkPostponeTasks(ctx, &delaydv1.BulkPostponeRequest{
		Queue: "orders", Filter: &delaydv1.TaskFilter{IdPrefix: "postponed"}, OperationId: "finished", By: d(time.Hour)}))
	n.awaitOperation("orders", "finished")
	n.populateWorkers()
	n.populateFlow(url)
	n.ok(n.ScheduleTask(ctx, schedule("orders", "running", 0)))
	n.await("orders", "running", delaydv1.Task_RUNNING)
}

// leaveOperationUnfinished goes to the store itself, because a node would finish the operation.
func leaveOperationUnfinished(t *testing.T, url string) {
	database, err := dburl.Parse(url)
	require.NoError(t, err)
	s, err := store.Open(t.Context(), database, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	defer s.Close()
	q, err := s.Queue(t.Context(), "paused")
	require.NoError(t, err)
	_, err = bulk.New(&intake.Intake{Store: s}, 0, nil).CreateOperation(t.Context(), operation.Operation{
		Queue: q.Num, ID: "unfinished", Matched: 1, Bulk: operation.Bulk{Action: operation.BulkCancel, Filter: task.Filter{IDPrefix: "to-"}}})
	require.NoError(t, err)
}

// dump returns statements that create the whole database again.
func dump(t *testing.T, db *sql.DB, engine string) string {
	lastColumn := func(query string, args ...any) (values []string) {
		rows, err := db.Query(query, args...)
		require.NoError(t, err)
		defer rows.Close()
		columns, err := rows.Columns()
		require.NoError(t, err)
		for rows.Next() {
			var value string
			require.NoError(t, rows.Scan([]any{new(string), &value}[2-len(columns):]...))
			values = append(values, value)
		}
		require.NoError(t, rows.Err())
		return values
	}
	tables, columns := "SHOW TABLES", "SELECT column_name FROM information_schema.columns WHERE table_schema = DATABASE() AND table_name = ? ORDER BY ordinal_position"
	if engine == "sqlite" {
		tables, columns = "SELECT name FROM sqlite_schema WHERE name LIKE 'delayd%' AND type = 'table'", "SELECT name FROM pragma_table_info(?)"
	}
	var statements []string
	for _, table := range lastColumn(tables) {
		if engine == "sqlite" {
			statements = append(statements, lastColumn("SELECT sql FROM sqlite_schema WHERE tbl_name = ? AND sql IS NOT NULL", table)...)
		} else {
			statements = append(statements, lastColumn("SHOW CREATE TABLE "+table)...)
		}
		quoted := "QUOTE(`" + strings.Join(lastColumn(columns, table), "`), QUOTE(`") + "`)"
		rows := lastColumn("SELECT CONCAT_WS(', ', " + quoted + ") FROM " + table)
		require.NotEmpty(t, rows, "a fixture has a row in every table, and %s has none", table)
		for _, row := range rows {
			statements = append(statements, "INSERT INTO "+table+" VALUES ("+row+")")
		}
	}
	return strings.Join(statements, ";\n") + ";\n"
}
