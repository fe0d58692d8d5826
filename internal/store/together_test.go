package store_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/delayd/delayd/internal/store"
	"github.com/delayd/delayd/internal/testenv"
	"github.com/delayd/delayd/internal/testenv/storetest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/task"
)

// The queues have the same ids, so a row that is taken for another queue's shows.
func (s suite) queuesTogether() {
	const queues, paused = 40, 7
	ids := numbered("t", 3)
	nums := make([]task.QueueNum, queues)
	for i := range nums {
		s.q = s.put(fmt.Sprint("together-", i))
		s.add(0, ids...)
		s.add(time.Hour, "later")
		nums[i] = s.q.Num
	}
	_, err := s.SetPaused(s.Context(), fmt.Sprint("together-", paused), true)
	require.NoError(s, err)

	var couriers sync.WaitGroup
	for i := range 2 * queues { // two for each queue, of which one may win a task
		couriers.Go(func() {
			num := nums[i/2]
			claimed, err := s.Claim(s.Context(), num, append([]string{"later"}, ids...), Terms{Lease: time.Hour})
			assert.NoError(s, err)
			assert.NotEmpty(s, claimed.Early)
			var ends []Change
			for _, t := range claimed.Won {
				ends = append(ends, Ending(t, func(t *task.Task) {
					t.Conclude(task.Report{Result: task.Failed, Error: fmt.Sprint(num, t.ID)}, s.q.Retry, t.StartedAt)
				}))
				assert.Equal(s, num, t.Queue)
			}
			if len(ends) > 0 {
				_, err = s.Record(s.Context(), ends)
				assert.NoError(s, err)
			}
		})
	}
	couriers.Wait()

	for i, num := range nums {
		rows, err := s.Read(s.Context(), num, append([]string{"later"}, ids...), Whole)
		require.NoError(s, err)
		for id, t := range rows {
			if i == paused || id == "later" {
				assert.Zero(s, t.Attempts)
			} else {
				assert.Equal(s, []any{task.Retrying, 1, fmt.Sprint(num, id)}, []any{t.State, t.Attempts, t.LastError})
			}
		}
	}
}

func (s suite) crowdedReads() {
	var nums []task.QueueNum
	for i := range 6 {
		s.q = s.put(fmt.Sprint("crowd-", i))
		nums = append(nums, s.q.Num)
		s.add(0, append(numbered("t", 1+i*i*7), "running", "lapsed", "retrying", "done")...) // the last queue has too many to share
		s.add(time.Hour, "later")
		s.claim(time.Hour, "running")
		s.claim(time.Millisecond, "lapsed")
		s.end(task.Released, s.claim(time.Hour, "retrying")...)
		s.end(task.Accepted, s.claim(time.Hour, "done")...)
	}
	until := s.Now().Add(time.Second)
	readAll := func() [][]any {
		answers := make([][]any, len(nums))
		var couriers sync.WaitGroup
		for i, num := range nums {
			couriers.Go(func() {
				note := func(answer any, err error) {
					assert.NoError(s, err)
					answers[i] = append(answers[i], answer)
				}
				first, err := s.Waiting(s.Context(), num, task.Cursor{}, until, 2)
				if note(first, err); assert.Len(s, first, 2) {
					note(s.ReadDue(s.Context(), DueRead{Queue: num, States: task.UnfinishedStates[:], After: first[0].Cursor(), Until: until, Limit: 100}))
					note(s.ReadDue(s.Context(), DueRead{Queue: num, States: []task.State{task.Scheduled}, Until: until, Limit: 100, Lapsed: true}))
					note(s.Waiting(s.Context(), num, task.Cursor{}, first[0].At-1, 100))
					note(s.Heads(s.Context(), num, 0, until))
					note(s.Heads(s.Context(), num, until, until))
				}
			})
		}
		couriers.Wait()
		return answers
	}
	s.waitUntil(s.Now() + 2)
	s.Crowd(func() int64 { return 10_000 })
	shared := readAll()
	s.Crowd(s.Awake)
	assert.True(s, s.KeepsApart(nums[5]))
	assert.False(s, s.KeepsApart(nums[4]))
	assert.Equal(s, shared, readAll(), "a glance each")
	for _, num := range nums {
		s.KeepApart(num)
	}
	assert.Equal(s, shared, readAll(), "in pages")
}

func TestASharedGlanceThatHangsHoldsUpNoQueue(t *testing.T) {
	t.Parallel()
	tap, url := testenv.Tap(t, testenv.MySQL(t))
	st, q := storetest.Open(t, url, "q")
	s := suite{T: t, Store: st, q: q}
	s.add(0, "a")
	s.Crowd(func() int64 { return 10_000 })
	var shared atomic.Int64
	tap.Before(func(statement string) bool {
		if strings.HasSuffix(statement, "LIMIT 4000") {
			shared.Add(1)
			<-t.Context().Done()
		}
		return true
	})
	for range 2 {
		hints, err := s.Waiting(t.Context(), q.Num, task.Cursor{}, s.Now(), 10)
		require.NoError(t, err)
		assert.Equal(t, []string{"a"}, task.IDsOf(hints))
	}
	assert.EqualValues(t, 1, shared.Load())
}

// A courier takes a read that misses its deadline for a sign that its own queue is slow to read.
func TestTheWaitForASharedGlanceDoesNotCountAgainstARead(t *testing.T) {
	t.Parallel()
	st, q := storetest.Open(t, testenv.MySQL(t), "q")
	s := suite{T: t, Store: st, q: q}
	s.add(0, "a")
	s.Crowd(func() int64 { return 10_000 })
	overdue, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	hints, err := s.Waiting(overdue, q.Num, task.Cursor{}, s.Now(), 10)
	require.NoError(t, err)
	assert.Equal(t, []string{"a"}, task.IDsOf(hints))
}
