package store_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/conn/dburl"
	"github.com/delayd/delayd/internal/intake"
	"github.com/delayd/delayd/internal/queue"
	. "github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/store/report"
	"github.com/delayd/delayd/internal/store/sqldb"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/storetest"
	"github.com/delayd/delayd/internal/upkeep/bulk"
	"github.com/delayd/delayd/internal/upkeep/recurring"
	"github.com/delayd/delayd/internal/upkeep/retention"
)

// suite is one queue, seen by two nodes.
type suite struct {
	*testing.T
	*Store
	other *Store
	q     *queue.Queue
}

// TestStore runs one suite on all three databases.
func TestStore(t *testing.T) {
	cases := map[string]func(suite){
		"ids are bytes and payloads come back whole":          suite.idsAndPayloads,
		"a change sees a payload of any size whole, once":     suite.changedPayloads,
		"scheduling an id again changes nothing":              suite.duplicates,
		"concurrent schedules create each task once":          suite.concurrentSchedules,
		"a batch may be larger than a packet":                 suite.hugeBatch,
		"a claim is never early and has one winner":           suite.claims,
		"a claim is bounded by bytes, and bound by a pause":   suite.claimBounds,
		"a row that is not understood is left alone":          suite.strangeRows,
		"queues that share statements keep their own tasks":   suite.queuesTogether,
		"a crowd of queues reads what each would alone":       suite.crowdedReads,
		"a change whose caller has given up is not made":      suite.abandonedChanges,
		"only the current attempt records a result":           suite.staleAttempts,
		"each row of a batch gets its own values":             suite.perRowValues,
		"a cancel that races a claim is honest":               suite.cancelRace,
		"racing changes are each applied once":                suite.changeRace,
		"a marker beats a late schedule":                      suite.markers,
		"waiting tasks are read in due order":                 suite.dueOrder,
		"lists and counts agree with the filter":              suite.filters,
		"stats count by state and say where they stopped":     suite.stats,
		"retention deletes only what has finished long since": suite.retention,
		"a deleted queue's name starts empty on every node":   suite.deletion,
		"a queue is not deleted over an accepted task":        suite.deletionRace,
		"queues are found by what they hold":                  suite.queuesHaving,
		"nodes reserve starts that do not overlap":            suite.reservations,
		"one node at a time runs an operation":                suite.operations,
	}
	testenv.EachStore(t, func(t *testing.T, url string) {
		t.Parallel()
		first, second := open(t, url), open(t, url)
		n := 0
		for name, run := range cases {
			n++
			t.Run(name, func(t *testing.T) {
				s := suite{T: t, Store: first, other: second}
				s.q = s.put(fmt.Sprint("q", n))
				run(s)
			})
		}
	})
}

func open(t *testing.T, url string) *Store {
	database, err := dburl.Parse(url)
	require.NoError(t, err)
	require.NoError(t, sqldb.Migrate(t.Context(), database))
	s, err := Open(t.Context(), database, slog.New(slog.DiscardHandler))
	require.NoError(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func (s suite) reports() report.Reader { return report.Reader{Store: s.Store} }

func (s suite) deleter() retention.Deleter {
	return retention.Deleter{Store: s.Store, Deletable: recurring.NewTable(s.Store).WithoutNeededOccurrences}
}

func bulkOf(s *Store) *bulk.Runner { return bulk.New(&intake.Intake{Store: s}, 0, nil) }

func (s suite) put(name string) *queue.Queue {
	q, err := s.PutQueue(s.Context(), name, func(*queue.Settings) (queue.Settings, error) { return queue.Settings{}.WithDefaults(), nil })
	require.NoError(s, err)
	return q
}

func numbered(prefix string, n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprint(prefix, i))
	}
	return ids
}

// add schedules tasks. With no delay, it returns once they are due.
func (s suite) add(delay time.Duration, ids ...string) {
	var specs []task.Spec
	for _, id := range ids {
		specs = append(specs, task.Spec{ID: id, When: task.When{Delay: delay}})
	}
	results, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, specs)
	require.NoError(s, err)
	if delay == 0 {
		s.waitUntil(results[0].After.DueAt)
	}
}

func (s suite) waitUntil(at task.Millis) {
	require.Eventually(s, func() bool { return s.Now() > at }, time.Minute, time.Millisecond)
}

func (s suite) get(id string) *task.Task {
	t, err := s.Get(s.Context(), s.q.Name, id)
	require.NoError(s, err)
	return t
}

func (s suite) claim(lease time.Duration, ids ...string) []*task.Task {
	claimed, err := s.Claim(s.Context(), s.q.Num, ids, Terms{Lease: lease})
	require.NoError(s, err)
	return claimed.Won
}

func (s suite) end(result task.Result, tasks ...*task.Task) {
	var ends []Change
	for _, t := range tasks {
		ends = append(ends, Ending(t, func(t *task.Task) {
			t.Conclude(task.Report{Result: result, Error: "error of " + t.ID}, s.q.Retry, s.Now())
		}))
	}
	_, err := s.Record(s.Context(), ends)
	require.NoError(s, err)
}

func cancel(id string) Change {
	return Change{ID: id, Apply: func(t *task.Task, by task.Cause) (bool, error) { return t.Cancel(by), nil }}
}

func (s suite) change(changes ...Change) []Changed {
	results, err := s.Change(s.Context(), s.q.Name, changes)
	require.NoError(s, err)
	return results
}

func (s suite) idsAndPayloads() {
	every := make([]byte, 256)
	for i := range every {
		every[i] = byte(i)
	}
	specs := []task.Spec{
		{ID: "a", Payload: every, ContentType: "image/png", When: task.When{Delay: task.MaxDelay}},
		{ID: "A", Payload: []byte(`'); DROP TABLE delayd_tasks; -- \ ?`)}, {ID: "1"}, {ID: "01"}, {ID: "1.0"},
	}
	results, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, specs)
	require.NoError(s, err)
	for i, spec := range specs {
		stored := s.get(spec.ID)
		assert.True(s, results[i].Wrote())
		assert.Equal(s, spec.Payload, stored.Payload)
		assert.Equal(s, results[i].After.Key, stored.Key)
		assert.Equal(s, spec.When.Delay, stored.DueAt.Sub(stored.CreatedAt))
		assert.WithinDuration(s, time.Now(), stored.CreatedAt.Time(), time.Minute)
	}
	assert.Equal(s, "image/png", s.get("a").ContentType)
	assert.Equal(s, task.DefaultContentType, s.get("A").ContentType)
}

func (s suite) changedPayloads() {
	var specs []task.Spec
	var changes []Change
	for _, size := range []int{0, 1, 4096, task.MaxPayload} {
		spec := task.Spec{ID: fmt.Sprint(size), Payload: bytes.Repeat([]byte("é\x00\xff"), size)[:size], When: task.When{Delay: time.Hour}}
		specs = append(specs, spec)
		changes = append(changes, Change{ID: spec.ID, WantsPayload: true, Apply: func(t *task.Task, by task.Cause) (bool, error) {
			assert.True(s, bytes.Equal(spec.Payload, t.Payload), "%d of %d bytes", len(t.Payload), size)
			return true, t.Postpone(1000, by)
		}}, cancel(spec.ID))
	}
	added, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, specs)
	require.NoError(s, err)
	results, err := s.Change(s.Context(), s.q.Name, changes)
	require.NoError(s, err)
	for i, spec := range specs {
		require.NoError(s, results[2*i+1].Err)
		for _, t := range []*task.Task{results[2*i+1].After, s.get(spec.ID)} {
			assert.True(s, bytes.Equal(spec.Payload, t.Payload), spec.ID)
			assert.Equal(s, task.Cancelled, t.State)
			assert.Equal(s, added[i].After.DueAt+1000, t.DueAt)
		}
	}
}

func (s suite) duplicates() {
	one, two := []byte("1"), []byte("2")
	results, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, []task.Spec{{ID: "a", Payload: one}, {ID: "a", Payload: one}, {ID: "a", Payload: two}})
	require.NoError(s, err)
	later, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, []task.Spec{{ID: "a", Payload: two}, {ID: "a", Payload: one, When: task.When{Delay: time.Hour}}, {ID: "b"}})
	require.NoError(s, err)
	results = append(results, later...)
	for i, created := range []bool{true, false, false, false, false, true} {
		assert.Equal(s, created, results[i].Wrote(), i)
	}
	assert.Equal(s, task.PayloadConflict, task.ReasonOf(results[2].Err))
	assert.Equal(s, task.PayloadConflict, task.ReasonOf(results[3].Err))
	assert.Equal(s, results[0].After.DueAt, results[4].After.DueAt)
	assert.Equal(s, results[0].After.Key, results[4].After.Key)
}

func (s suite) concurrentSchedules() {
	var created atomic.Int64
	var callers sync.WaitGroup
	for caller := range 16 {
		callers.Go(func() {
			for _, i := range rand.New(rand.NewPCG(1, uint64(caller))).Perm(50) {
				results, err := storetest.Schedule(s.Context(), []*Store{s.Store, s.other}[caller%2], s.q.Name, []task.Spec{{ID: fmt.Sprint(i)}})
				if assert.NoError(s, err) && assert.NoError(s, results[0].Err) && results[0].Wrote() {
					created.Add(1)
				}
			}
		})
	}
	callers.Wait()
	assert.EqualValues(s, 50, created.Load())
}

func (s suite) hugeBatch() {
	payload := bytes.Repeat([]byte{0}, task.MaxPayload) // each byte is escaped into two
	var specs []task.Spec
	for _, id := range numbered("", 40) {
		specs = append(specs, task.Spec{ID: id, Payload: payload})
	}
	_, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, specs)
	require.NoError(s, err)
	assert.Equal(s, payload, s.get("39").Payload)
}

func (s suite) claims() {
	s.add(time.Hour, "later")
	ids := numbered("", 100)
	s.add(0, ids...)
	var won [2][]*task.Task
	var nodes sync.WaitGroup
	for i, node := range []*Store{s.Store, s.other} {
		nodes.Go(func() {
			claimed, err := node.Claim(s.Context(), s.q.Num, append([]string{"later", "unknown"}, ids...), Terms{Lease: time.Minute})
			assert.NoError(s, err)
			assert.Equal(s, []task.Hint{s.get("later").Hint()}, claimed.Early)
			won[i] = claimed.Won
		})
	}
	nodes.Wait()
	require.Len(s, slices.Concat(won[:]...), 100)
	running := s.get("7")
	assert.Equal(s, task.Running, running.State)
	assert.Equal(s, 1, running.Attempts)
	assert.Equal(s, time.Minute, running.LeaseUntil.Sub(running.StartedAt))
	assert.GreaterOrEqual(s, running.StartedAt, running.NextAttemptAt)
}

func (s suite) staleAttempts() {
	s.add(0, "a", "b")
	stale, kept := s.claim(time.Millisecond, "a")[0], s.claim(time.Hour, "b")[0]
	s.waitUntil(stale.LeaseUntil)
	found, err := s.ReadDue(s.Context(), DueRead{Queue: s.q.Num, States: []task.State{task.Scheduled}, Until: task.Forever, Limit: 10, Lapsed: true})
	require.NoError(s, err)
	require.Equal(s, []Due{{Hint: stale.Hint(), DueAt: stale.DueAt, Running: true, Expired: true}}, found)
	s.change(Change{ID: "a", Apply: (*task.Task).EndLease}, Change{ID: "b", Apply: (*task.Task).EndLease})

	current := s.claim(time.Hour, "a")[0]
	s.end(task.Accepted, stale, kept)
	assert.Equal(s, task.Running, s.get("a").State)
	assert.Equal(s, task.Succeeded, s.get("b").State)
	s.end(task.Refused, stale, current)
	dead := s.get("a")
	assert.Equal(s, task.Dead, dead.State)
	assert.Equal(s, []task.Result{task.Unknown, task.Refused}, []task.Result{dead.History[0].Result, dead.History[1].Result})
	assert.Zero(s, dead.Failures)
}

func (s suite) perRowValues() {
	ids := numbered("", 1000)
	s.add(0, ids...)
	random := rand.New(rand.NewPCG(2, 2))
	var ends []Change
	for _, t := range s.claim(time.Hour, ids...) {
		report, now := task.Report{Result: task.Result(1 + random.IntN(4)), Error: "订单 '" + t.ID}, s.Now()+task.Millis(random.IntN(1000))
		ends = append(ends, Ending(t, func(t *task.Task) { t.Conclude(report, s.q.Retry, now) }))
	}
	require.Len(s, ends, 1000)
	results, err := s.Record(s.Context(), ends)
	require.NoError(s, err)
	stored, err := s.Read(s.Context(), s.q.Num, ids, Whole)
	require.NoError(s, err)
	for _, r := range results {
		require.True(s, r.Wrote())
		require.Equal(s, r.After, stored[r.After.ID])
	}
}

func (s suite) cancelRace() {
	ids := numbered("", 200)
	s.add(0, ids...)
	for batch := range slices.Chunk(ids, 4) {
		claimed := make(chan []*task.Task)
		go func() {
			c, err := s.other.Claim(s.Context(), s.q.Num, batch[:3], Terms{Lease: time.Hour})
			assert.NoError(s, err)
			claimed <- c.Won
		}()
		results := s.change(cancel(batch[1]), cancel(batch[2]), cancel(batch[3]))
		won := <-claimed
		for _, r := range results {
			stored := s.get(r.After.ID)
			require.Equal(s, task.Cancelled, stored.State)
			require.Equal(s, stored.Outcome(), r.After.Outcome())
			if slices.ContainsFunc(won, func(t *task.Task) bool { return t.ID == stored.ID }) {
				require.Equal(s, task.MaybeDelivered, r.After.Outcome())
			}
		}
	}
}

func (s suite) changeRace() {
	ids := numbered("", 20)
	s.add(time.Hour, ids...)
	due := s.get("0").DueAt
	var nodes sync.WaitGroup
	for _, node := range []*Store{s.Store, s.other} {
		nodes.Go(func() {
			for round := range 8 {
				var changes []Change
				for _, id := range append(ids[:10:10], ids[10+round]) {
					changes = append(changes, Change{ID: id, Apply: func(t *task.Task, by task.Cause) (bool, error) { return true, t.Postpone(1, by) }})
				}
				_, err := node.Change(s.Context(), s.q.Name, changes)
				assert.NoError(s, err)
			}
		})
	}
	nodes.Wait()
	assert.Equal(s, due+16, s.get("0").DueAt)
	assert.Equal(s, due+2, s.get("17").DueAt)
}

func (s suite) markers() {
	marker := cancel("a")
	marker.Missing = func(queue task.QueueNum, by task.Cause) task.Task { return task.NewMarker(queue, "a", by) }
	results := s.change(cancel("a"), marker, cancel("a"))
	assert.Equal(s, task.TaskNotFound, task.ReasonOf(results[0].Err))
	assert.Equal(s, task.NotScheduled, results[1].After.Outcome())
	assert.Equal(s, task.NotScheduled, results[2].After.Outcome())
	late, err := storetest.Schedule(s.Context(), s.Store, s.q.Name, []task.Spec{{ID: "a", Payload: []byte("1")}})
	require.NoError(s, err)
	require.NoError(s, late[0].Err)
	assert.False(s, late[0].Wrote())
	assert.Equal(s, task.Cancelled, late[0].After.State)
}
