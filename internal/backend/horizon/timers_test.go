package horizon_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/delayd/delayd/internal/backend/heapqueue"
	"github.com/delayd/delayd/internal/backend/horizon"
	"github.com/delayd/delayd/internal/task"
	"github.com/delayd/delayd/internal/wheel"
)

const epoch task.Millis = 1_900_000_000_000

var implementations = []struct {
	name string
	make func(now task.Millis) horizon.Timers
}{
	{"wheel", func(now task.Millis) horizon.Timers { return wheel.New(now) }},
	{"heap", func(task.Millis) horizon.Timers { return heapqueue.New() }},
}

func byTime(a, b task.Hint) int { return cmp.Compare(a.At, b.At) }

func inDueOrder(a, b task.Hint) int { return cmp.Or(byTime(a, b), cmp.Compare(a.ID, b.ID)) }

func TestTimersAgreeWithASortedList(t *testing.T) {
	for _, impl := range implementations {
		t.Run(impl.name, func(t *testing.T) {
			for seed := range uint64(100) {
				compareWithSortedList(t, seed, impl.make)
			}
		})
	}
}

func compareWithSortedList(t *testing.T, seed uint64, newTimers func(task.Millis) horizon.Timers) {
	random := rand.New(rand.NewPCG(seed, 0))
	// As likely to be a few milliseconds as a few years.
	span := func() task.Millis { return task.Millis(random.Int64N(1 << random.IntN(int(seed%38)+2))) }
	now := epoch + span()
	timers := newTimers(now)
	list := []task.Hint{}
	for step := range 500 {
		switch choice := random.IntN(20); {
		case choice < 12:
			h := task.Hint{ID: strconv.Itoa(step), At: now + span()}
			if choice == 0 {
				h.At = now - span()
			}
			timers.Add(h)
			place, _ := slices.BinarySearchFunc(list, h, inDueOrder)
			list = slices.Insert(list, place, h)
			continue
		case choice == 12:
			now -= span()
		case choice < 16 && len(list) > 0:
			now = timers.Next()
		default:
			now += span()
		}
		due := timers.Advance(now, []task.Hint{})
		require.True(t, slices.IsSortedFunc(due, byTime), "seed %d, step %d: out of order", seed, step)
		slices.SortFunc(due, inDueOrder)
		count, _ := slices.BinarySearchFunc(list, task.Hint{At: now + 1}, byTime)
		require.Equal(t, list[:count], due, "seed %d, step %d", seed, step)

		if list = list[count:]; len(list) == 0 {
			require.Equal(t, task.Forever, timers.Next(), "seed %d, step %d", seed, step)
		} else {
			require.Greater(t, timers.Next(), now, "seed %d, step %d: the driver would spin", seed, step)
			require.LessOrEqual(t, timers.Next(), list[0].At, "seed %d, step %d: the driver would oversleep", seed, step)
		}
	}
}

// BenchmarkTimers adds timers that are spread over the horizon, and fires them all.
func BenchmarkTimers(b *testing.B) {
	const spread = 5000
	for _, count := range []int{1000, 100_000, 1_000_000} {
		delays := make([]task.Millis, count)
		for i := range delays {
			delays[i] = rand.N[task.Millis](spread)
		}
		perTimer := func(b *testing.B) {
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/timer")
		}
		for _, impl := range implementations {
			b.Run(fmt.Sprintf("%s/%d", impl.name, count), func(b *testing.B) {
				b.ReportAllocs()
				var due []task.Hint
				for b.Loop() {
					timers := impl.make(epoch)
					for _, delay := range delays {
						timers.Add(task.Hint{At: epoch + delay})
					}
					for next := timers.Next(); next != task.Forever; next = timers.Next() {
						due = timers.Advance(next, due[:0])
					}
				}
				perTimer(b)
			})
		}
		// The runtime's clock cannot be wound on. So that no time goes on waiting,
		// these timers are set an hour out and then reset to now.
		b.Run(fmt.Sprintf("AfterFunc/%d", count), func(b *testing.B) {
			b.ReportAllocs()
			timers := make([]*time.Timer, count)
			for b.Loop() {
				var fired sync.WaitGroup
				fired.Add(count)
				for i, delay := range delays {
					timers[i] = time.AfterFunc(time.Hour+delay.Sub(0), fired.Done)
				}
				for _, timer := range timers {
					timer.Reset(0)
				}
				fired.Wait()
			}
			perTimer(b)
		})
	}
}
