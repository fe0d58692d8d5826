package harness

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/delayd/delayd/bench/internal/report"
)

// paidShare of a shop's orders have their timeouts cancelled.
const paidShare = .8

type workload struct {
	name, about string
	needs       need
	run         func(context.Context, *trial) error
}

// need says which rows a workload applies to.
type need int

const (
	needsNothing need = iota
	needsBatches
	needsProcess // the benchmark runs the service itself
	needsDelayd
	needsPush    // delayd, run by the benchmark, with no worker
	needsMySQL   // the same, on the benchmark's MySQL
	needsBacklog // the same, with a second queue of overdue tasks
	needsWaiting // delayd with waiting tasks
	needsShop    // a peer, or as needsMySQL
)

func (w workload) appliesTo(row Row) bool {
	d := row.delayd
	onMySQL := d != nil && d.addresses == nil && !d.sqlite && !d.pull && d.shards == 0
	return (!row.OnlySale || w.needs == needsShop) && map[need]bool{
		needsNothing: true,
		needsBatches: !row.NoBatches,
		needsProcess: d == nil || d.addresses == nil,
		needsDelayd:  d != nil,
		needsPush:    d != nil && d.addresses == nil && !d.pull,
		needsMySQL:   onMySQL,
		needsBacklog: onMySQL,
		needsWaiting: d != nil && row.waiting > 0,
		needsShop:    d == nil || onMySQL,
	}[w.needs]
}

func workloads() []workload {
	return []workload{
		{"accept-call", "64 callers, one task in each call", needsNothing, func(ctx context.Context, t *trial) error {
			return t.accept(ctx, t.system.Schedule)
		}},
		{"accept-client", "64 goroutines on the Go client, which merges their calls", needsDelayd, func(ctx context.Context, t *trial) error {
			return t.accept(ctx, t.system.(*delayd).scheduleThroughClient)
		}},
		{"accept-batch", "4 callers, 500 tasks in each call", needsBatches, acceptBatches},
		{"cancel", "64 callers, one cancel in each call", needsNothing, cancelAll},
		{"late-100", "100 tasks a second fall due, at random times", needsNothing, lateness(100)},
		{"late-1000", "1,000 tasks a second fall due, at random times", needsNothing, lateness(1000)},
		{"late-3000", "3,000 tasks a second fall due, at random times", needsNothing, lateness(3000)},
		{"live-1000", "1,000 tasks a second are scheduled one by one, while as many fall due", needsNothing, shop(0)},
		{"mix", "1,000 orders a second are scheduled one by one; 80% are cancelled and the rest fall due", needsNothing, shop(paidShare)},
		{"life", "1,000 callers place orders; 80% are cancelled, the rest fall due, and all are purged", needsMySQL, wholeLife},
		{"drain", "a burst falls due at one instant", needsNothing, drain(false)},
		{"drain-accept", "the same, while 64 callers schedule one task a call", needsNothing, drain(true)},
		{"sale", "unpaid orders on three SKUs fall due at one instant; each is closed, and its stock returned", needsShop, sale},
		{"restart", "from starting the service, after kill -9, to the first of 1,000 overdue callbacks", needsProcess, restart},
		{"idle", "nothing is due and nobody calls", needsProcess, idle},
		{"idle-workers", "the same, while 1,000 workers wait on a pull queue", needsPush, idleWorkers},
		{"schedules", "10,000 schedules of one a minute fall due together, three times", needsPush, schedules},
		{"schedules-together", "10,000 queues have a schedule of one a minute each, 1 ms from the store; all fall due together, twice", needsMySQL, scheduleEachQueue(1)},
		{"schedules-spread", "the same, spread over the seconds of the minute", needsMySQL, scheduleEachQueue(60)},
		{"queues", "10,000 queues with a far-off task each: idle, then late-1000 spread over 100 of them", needsMySQL, manyQueues},
		{"postpone", "one bulk operation moves every waiting task by an hour", needsWaiting, postpone},
		{"overdue", "a node works through a backlog of overdue tasks", needsBacklog, overdue},
		{"beside-paused", "late-1000, then accept-call, beside a paused queue with a backlog", needsBacklog, beside(paused)},
		{"beside-stuck", "the same, beside a queue whose receiver never answers", needsBacklog, beside(time.Hour)},
		{"beside-saturated", "the same, beside a queue whose 64 slots are all taken by replies of 250 ms", needsBacklog, beside(250 * time.Millisecond)},
	}
}

// timed measures a part, and records its tasks a second.
func (t *trial) timed(ctx context.Context, part func() (int, error)) error {
	return t.measure(ctx, func() (int, error) {
		start := time.Now()
		count, err := part()
		t.values[report.Rate] = float64(count) / time.Since(start).Seconds()
		return count, err
	})
}

func (t *trial) accept(ctx context.Context, schedule func(context.Context, Task) error) error {
	if _, err := repeat(ctx, Callers, lasting(warmUp), t.single(schedule)); err != nil {
		return err
	}
	return t.timed(ctx, func() (int, error) { return repeat(ctx, Callers, lasting(t.duration), t.single(schedule)) })
}

// acceptBeside records the rate of single calls that are not the workload's main subject.
func (t *trial) acceptBeside(ctx context.Context, more func() bool) error {
	start := time.Now()
	count, err := repeat(ctx, Callers, more, t.single(t.system.Schedule))
	t.values[report.AcceptRate] = float64(count) / time.Since(start).Seconds()
	return err
}

func acceptBatches(ctx context.Context, t *trial) error {
	if _, err := t.load(ctx, math.MaxInt, time.Now().Add(warmUp), t.farOff); err != nil {
		return err
	}
	return t.timed(ctx, func() (int, error) { return t.load(ctx, math.MaxInt, time.Now().Add(t.duration), t.farOff) })
}

func cancelAll(ctx context.Context, t *trial) error {
	tasks := make([]Task, max(t.burst/5, 1))
	var stored, taken atomic.Int64
	_, err := t.load(ctx, len(tasks), time.Now().Add(t.duration), func() Task {
		task := t.farOff()
		tasks[stored.Add(1)-1] = task
		return task
	})
	if err != nil {
		return err
	}
	order := rand.Perm(int(stored.Load()))
	return t.timed(ctx, func() (int, error) {
		return repeat(ctx, Callers, lasting(t.duration), func(ctx context.Context) (int, error) {
			i := int(taken.Add(1)) - 1
			if i >= len(order) {
				return 0, nil
			}
			prevented, err := t.system.Cancel(ctx, tasks[order[i]])
			if err == nil && !prevented {
				err = fmt.Errorf("the cancel of the waiting task %s did not prevent it", tasks[order[i]].ID)
			}
			return 1, err
		})
	})
}

func lateness(rate float64) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		_, count, err := t.preload(ctx, int(rate*t.window.Seconds()), func() time.Duration { return rand.N(t.window) })
		if err != nil {
			return err
		}
		if want := int(rate * t.window.Seconds()); count < want {
			return fmt.Errorf("only %d of %d tasks were stored in time; is the machine busy?", count, want)
		}
		return t.measure(ctx, func() (int, error) { return count, t.ledger.Wait(ctx, patience) })
	}
}

// shop places orders at random moments, however slowly the system answers, and pays a share of them.
func shop(paid float64) func(context.Context, *trial) error {
	const meanGap = time.Millisecond
	return func(ctx context.Context, t *trial) error {
		if _, err := repeat(ctx, Callers, lasting(warmUp), t.single(t.system.Schedule)); err != nil {
			return err
		}
		order := func(ctx context.Context, placed time.Time) error {
			task := t.owed(placed.Add(t.row.Notice + time.Second + rand.N(time.Second)))
			if err := t.system.Schedule(ctx, task); err != nil || rand.Float64() >= paid {
				return err
			}
			if err := sleepUntil(ctx, placed.Add(rand.N(time.Second/2))); err != nil {
				return err
			}
			prevented, err := t.system.Cancel(ctx, task)
			t.ledger.Cancel(task.Number, prevented)
			return err
		}
		return t.measure(ctx, func() (count int, err error) {
			orders, calls := errgroup.WithContext(ctx)
			at := time.Now()
			for end := at.Add(t.row.Notice + t.window); at.Before(end) && sleepUntil(calls, at) == nil; count++ {
				placed := at
				orders.Go(func() error { return order(calls, placed) })
				at = at.Add(time.Duration(rand.ExpFloat64() * float64(meanGap)))
			}
			if err := orders.Wait(); err != nil {
				return 0, err
			}
			return count, t.ledger.Wait(ctx, patience)
		})
	}
}

func drain(accepting bool) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		burst := t.burst
		if t.row.MaxBurst > 0 {
			burst = min(burst, t.row.MaxBurst)
		}
		_, count, err := t.preload(ctx, burst, atOnce)
		if err != nil {
			return err
		}
		if accepting {
			err = t.acceptDuringDrain(ctx)
		} else {
			err = t.measure(ctx, func() (int, error) { return count, t.ledger.Wait(ctx, patience) })
		}
		// From the first callback, so that a smaller burst is not charged more for the wait until a poll.
		if s := t.ledger.Summary(); s.Last.After(s.First) {
			t.values[report.Tasks], t.values[report.Rate] = float64(count), float64(s.Delivered)/s.Last.Sub(s.First).Seconds()
		}
		return err
	}
}

// acceptDuringDrain schedules from the first callback to the last. It records no costs, since two kinds of work share them.
func (t *trial) acceptDuringDrain(ctx context.Context) error {
	var drained atomic.Bool
	var group errgroup.Group
	group.Go(func() error {
		defer drained.Store(true)
		return t.ledger.Wait(ctx, patience)
	})
	for !t.ledger.Begun() && !drained.Load() {
		time.Sleep(time.Millisecond)
	}
	group.Go(func() error { return t.acceptBeside(ctx, func() bool { return !drained.Load() }) })
	return group.Wait()
}

func restart(ctx context.Context, t *trial) error {
	due, _, err := t.preload(ctx, 1000, atOnce)
	if err != nil {
		return err
	}
	t.system.Kill()
	if err := sleepUntil(ctx, due); err != nil {
		return err
	}
	started := time.Now()
	if err := t.system.Start(ctx, t.callback); err != nil {
		return err
	}
	err = t.ledger.Wait(ctx, patience)
	if s := t.ledger.Summary(); s.Delivered > 0 {
		t.values[report.FirstCallback] = millis(s.First.Sub(started))
	}
	return err
}

func idle(ctx context.Context, t *trial) error {
	if err := sleepUntil(ctx, time.Now().Add(time.Second)); err != nil {
		return err
	}
	return t.measure(ctx, func() (int, error) { return 0, sleepUntil(ctx, time.Now().Add(t.window)) })
}
