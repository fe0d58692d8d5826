package bulk

import (
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/dbpoll"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/observe/metrics"
	"github.com/delayd/delayd/internal/queue"
	"github.com/delayd/delayd/internal/queue/operation"
	"github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/sqltap"
	"github.com/delayd/delayd/internal/testenv/storetest"
)

// fixture is a runner behind a tap, and a queue whose tasks a and b are due in two days, and c and d in an hour.
type fixture struct {
	*testing.T
	*Runner
	tap *sqltap.Tap
	url string
	q   *queue.Queue
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	direct := testenv.MySQL(t)
	tap, url := testenv.Tap(t, direct)
	database, err := dburl.Parse(url)
	require.NoError(t, err)
	require.NoError(t, sqldb.Migrate(t.Context(), database))
	log := slog.New(slog.DiscardHandler)
	s, err := store.Open(t.Context(), database, log)
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	f := fixture{T: t, tap: tap, url: direct, Runner: New(&intake.Intake{Store: s, Backend: dbpoll.New(s, time.Second, log), Metrics: metrics.New()}, 0, log)}
	f.q, err = s.PutQueue(t.Context(), "q", func(*queue.Settings) (queue.Settings, error) { return queue.Settings{}, nil })
	require.NoError(t, err)
	far, near := task.When{Delay: 2 * task.Day}, task.When{Delay: time.Hour}
	_, err = storetest.Schedule(t.Context(), s, "q", []task.Spec{{ID: "a", When: far}, {ID: "b", When: far}, {ID: "c", When: near}, {ID: "d", When: near}})
	require.NoError(t, err)
	return f
}

// cancelSoon starts a cancel of up to two tasks that are due within a day.
func (f fixture) cancelSoon() {
	_, err := f.Start(f.Context(), operation.Operation{Queue: f.q.Num, ID: "op", MaxMatched: new(int64(2)),
		Bulk: operation.Bulk{Action: operation.BulkCancel, Filter: task.Filter{DueBefore: f.Now().Add(task.Day)}}})
	require.NoError(f, err)
}

func (f fixture) claim() *operation.Operation {
	op, err := f.ClaimOperation(f.Context(), 0)
	require.NoError(f, err)
	require.NotNil(f, op)
	return op
}

func (f fixture) cancelled() []string {
	ids, _, err := f.Match(f.Context(), f.q.Num, task.Filter{States: []task.State{task.Cancelled}}, "", 10)
	require.NoError(f, err)
	return ids
}

// loseChunk runs a chunk whose tasks are written, and whose count is not.
func (f fixture) loseChunk() {
	op := f.claim()
	var written atomic.Bool
	f.tap.Before(func(statement string) bool {
		if strings.HasPrefix(statement, "UPDATE delayd_tasks") {
			written.Store(true)
		}
		return !written.Load() || !strings.HasPrefix(statement, "UPDATE delayd_operations")
	})
	require.Error(f, f.run(f.Context(), op))
	f.tap.Before(func(string) bool { return true })
	require.NoError(f, f.ReleaseOperation(f.Context(), op, 0))
}

func TestANodeThatStallsAfterItsClaimChangesNothingOnceThatHasRunOut(t *testing.T) {
	f := newFixture(t)
	f.cancelSoon()
	stalled := f.claim()

	f.tap.SetClock(Lease)
	require.NoError(t, f.StopOperation(t.Context(), f.q.Num, "op"))
	require.NoError(t, f.retire(t.Context(), operation.Operation{Queue: f.q.Num, ID: "undo", Bulk: operation.Bulk{Undoes: stalled.Ref()}}))

	require.NoError(t, f.run(t.Context(), stalled))
	assert.Empty(t, f.cancelled())
}

func TestAChunkThatIsDoneAgainKeepsToMaxMatched(t *testing.T) {
	for _, newcomers := range [][]string{nil, {"a", "b"}} {
		t.Run(fmt.Sprint(len(newcomers), " more tasks meet the filter by then"), func(t *testing.T) {
			f := newFixture(t)
			f.cancelSoon()
			f.loseChunk()
			for _, id := range newcomers {
				_, err := f.intake.Apply(t.Context(), "q", []intake.Request{f.intake.Moving(intake.Move{ID: id, When: task.When{Delay: time.Hour}})}, intake.Caller{})
				require.NoError(t, err)
			}
			require.NoError(t, f.run(t.Context(), f.claim()))

			assert.Equal(t, []string{"c", "d"}, f.cancelled())
			op, err := f.Operation(t.Context(), f.q.Num, "op")
			require.NoError(t, err)
			assert.EqualValues(t, 2, op.Changed)
			assert.NotZero(t, op.FinishedAt)
			assert.Equal(t, newcomers != nil, op.Stopped)
		})
	}
}

func TestAWriteThatCommitsDuringItsChunksSecondTryIsCounted(t *testing.T) {
	f := newFixture(t)
	f.cancelSoon()
	var late atomic.Pointer[string]
	f.tap.Before(func(statement string) bool {
		isWrite := strings.HasPrefix(statement, "UPDATE delayd_tasks")
		if isWrite {
			late.Store(&statement)
		}
		return !isWrite
	})
	op := f.claim()
	require.Error(t, f.run(t.Context(), op))
	require.NoError(t, f.ReleaseOperation(t.Context(), op, 0))

	db := testenv.OpenApplication(t, f.url, "DO 0", "")
	f.tap.Before(func(statement string) bool {
		if strings.HasPrefix(statement, "UPDATE delayd_tasks") {
			_, err := db.Exec(*late.Load())
			assert.NoError(t, err)
		}
		return true
	})
	require.NoError(t, f.run(t.Context(), f.claim()))
	op, err := f.Operation(t.Context(), f.q.Num, "op")
	require.NoError(t, err)
	assert.EqualValues(t, 2, op.Changed)
}
