package flow

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/delayd/delayd/internal/task"
)

const most, timeout = 64, 10 * time.Second

// wave sends tasks, as fast as a Control allows, to a receiver with some workers and a line. A request takes
// between two times, and is served even after it has timed out. It returns the time taken over the time that the work needs.
func wave(seed uint64, tasks, workers int, least, longest time.Duration) (stretch float64, repeats int) {
	type flight struct {
		Ticket
		ends   time.Time
		report task.Report
	}
	var (
		control Control
		flights []flight
		work    time.Duration
	)
	control.Configure(most, timeout, false)
	random, free := rand.New(rand.NewPCG(seed, 1)), make([]time.Duration, workers)
	began := time.Unix(1e9, 0)
	now := began
	for tasks > 0 || len(flights) > 0 {
		for ; tasks > 0 && len(flights) < control.State(now).Concurrency; tasks-- {
			takes := least + time.Duration(random.Int64N(int64(longest-least)+1))
			worker := slices.Index(free, slices.Min(free))
			free[worker] = max(free[worker], now.Sub(began)) + takes
			f := flight{control.Start(now), began.Add(free[worker]), task.Report{Result: task.Accepted}}
			if f.ends.Sub(now) >= timeout {
				f.ends, f.report = now.Add(timeout), task.Report{Result: task.Failed, Unavailable: true}
			} else {
				work += takes
			}
			flights = slices.Insert(flights, sort.Search(len(flights), func(i int) bool { return flights[i].ends.After(f.ends) }), f)
		}
		f := flights[0]
		now, flights = f.ends, flights[1:]
		control.Finish(f.Ticket, "", f.report, now)
		if f.report.Result == task.Failed {
			tasks, repeats = tasks+1, repeats+1
		}
	}
	return now.Sub(began).Seconds() / (work / time.Duration(workers)).Seconds(), repeats
}

func TestTheLimitSuitsReceiversOfEveryKind(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		tasks, workers int
		least, longest time.Duration
		stretch        float64
		repeats        int
	}{
		{240, 8, 2 * s, 2 * s, 1.5, most},
		{240, 8, s, 3 * s, 1.5, most},
		{1000, 8, s, 3 * s, 1.5, most},
		{1000, 4, 0, 2 * s, 1.5, most},
		{1000, 16, 3 * s, 4 * s, 1.5, most},
		{1000, 8, s, s, 1.1, 0},
		// These have room for all.
		{2000, most, 8 * s, 8 * s, 1.1, 0},
		{2000, most, 3 * s, 5 * s, 1.1, 0},
		{2000, most, 3 * s, 7 * s, 1.1, 0},
		{2000, most, 4 * s, 8 * s, 1.1, 0},
		{2000, most, 0, 9 * s, 1.1, 0},
	} {
		t.Run(fmt.Sprintf("%d workers of %v to %v", c.workers, c.least, c.longest), func(t *testing.T) {
			for seed := range uint64(20) {
				stretch, repeats := wave(seed, c.tasks, c.workers, c.least, c.longest)
				assert.LessOrEqual(t, stretch, c.stretch, "seed %d", seed)
				assert.LessOrEqual(t, repeats, c.repeats, "seed %d", seed)
			}
		})
	}
}
