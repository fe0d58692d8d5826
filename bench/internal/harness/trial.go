package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/bench/internal/report"
	"github.com/delayd/delayd/bench/internal/tally"
)

// patience is how long a system may send nothing before the tasks that it owes count as lost.
const patience = 30 * time.Second

// site is a row's running servers, which one trial after another uses.
type site struct {
	row     Row
	system  System
	numbers atomic.Int64
	used    bool
}

// trial is one workload, run once on one row.
type trial struct {
	*site
	*options
	name     string
	ledger   *tally.Ledger
	callback string
	values   map[string]float64
	// alsoStore, if set, is given each batch of tasks that is loaded.
	alsoStore func(context.Context, []Task) error
}

// run returns what was measured, also when the trial fails.
func (t *trial) run(ctx context.Context, w workload) (err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	t.ledger, t.values = tally.NewLedger(), map[string]float64{}
	if t.inWorker && t.row.Work != nil {
		t.callback, err = tally.ReceiveNotes(ctx, t.ledger.Arrive)
	} else {
		t.callback, err = t.receive(ctx, t.ledger.Arrive)
	}
	if err != nil {
		return err
	}
	if err = t.prepare(ctx, w); err == nil {
		err = w.run(ctx, t)
	}
	if d, ok := t.system.(*delayd); ok && err == nil {
		err = t.recordWakeups(d)
	}
	err = errors.Join(err, t.system.Stop())

	s := t.ledger.Summary()
	if s.Expected+s.Early > 0 {
		t.values[report.Lost], t.values[report.Early] = float64(s.Lost), float64(s.Early)
		t.values[report.Repeated] = float64(s.Repeated + s.AfterCancel)
		t.values[report.P50], t.values[report.P99], t.values[report.Max] = millis(s.P50), millis(s.P99), millis(s.Max)
	}
	return cmp.Or(err, s.Check(t.row.delayd != nil))
}

func millis(d time.Duration) float64 { return d.Seconds() * 1000 }

// receive starts a receiver and returns its URL.
func (t *trial) receive(ctx context.Context, handle func(int64, time.Time)) (string, error) {
	addr, err := tally.Receive(ctx, net.JoinHostPort(t.listen, "0"), handle)
	return "http://" + addr + "/", err
}

// prepare starts the service on an empty store, or on the row's waiting tasks.
func (t *trial) prepare(ctx context.Context, w workload) error {
	first := !t.used
	t.used = true
	filled := t.row.waiting > 0 || w.needs == needsBacklog
	if !first && !filled {
		if err := t.system.Reset(ctx); err != nil {
			return err
		}
	}
	d, _ := t.system.(*delayd)
	bySQL := d != nil && d.mysql != nil
	if bySQL && filled {
		if err := t.fillBySQL(ctx, d, first, w); err != nil {
			return err
		}
	}
	if err := t.system.Start(ctx, t.callback); err != nil || !filled {
		return err
	}
	if first && !bySQL {
		if _, err := t.load(ctx, t.row.waiting, time.Time{}, t.farOff); err != nil {
			return err
		}
	}
	return t.settle(ctx)
}

// settle waits, for a while, until the work that follows a fill has ended.
func (t *trial) settle(ctx context.Context) error {
	const step = 300 * time.Millisecond
	before := 0.0
	for start := time.Now(); time.Since(start) < patience; {
		now := 0.0
		for _, u := range readUsage(t.system) {
			now += u.cpuSeconds
		}
		if before > 0 && now-before < step.Seconds()/4 || now == 0 {
			break
		}
		before = now
		if err := sleepUntil(ctx, time.Now().Add(step)); err != nil {
			return err
		}
	}
	return nil
}

// task returns a new task. Its id sorts after all earlier ones, as order numbers do, unless -random-ids is set.
func (t *trial) task(due time.Time) Task {
	number := t.numbers.Add(1)
	place := 1e11 + number
	if t.randomIDs {
		place = rand.Int64N(int64(max(t.row.waiting, 1e6)))
	}
	id := fmt.Sprintf("order-%012d", place)
	if t.randomIDs {
		id += fmt.Sprint("-", number)
	}
	if d := t.row.delayd; d != nil && d.groups > 0 {
		id = fmt.Sprintf("merchant-%d:%s", number%d.groups, id)
	}
	return Task{Number: number, ID: id, Due: due.Truncate(time.Millisecond).Round(0), Payload: tally.Payload(number)}
}

// farOff returns a task that must not arrive.
func (t *trial) farOff() Task { return t.task(time.Now().Add(24 * time.Hour)) }

// owed returns a task that must arrive.
func (t *trial) owed(due time.Time) Task {
	task := t.task(due)
	t.ledger.Expect(task.Number, task.Due)
	return task
}

// measure runs the timed part of a workload, which returns how many tasks it handled, and records its costs.
func (t *trial) measure(ctx context.Context, part func() (int, error)) (err error) {
	if d, ok := t.system.(*delayd); ok && t.profile && d.running != nil {
		stop, startErr := d.profile(filepath.Join(t.out, t.name+".pprof"))
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, stop()) }()
	}
	statementsBefore, _, err := t.statements(ctx)
	if err != nil {
		return err
	}
	d, _ := t.system.(*delayd)
	shardsBefore, err := d.shardWork(ctx)
	if err != nil {
		return err
	}
	before, start := readUsage(t.system), time.Now()
	count, err := part()
	if err != nil {
		return err
	}
	seconds, tasks := time.Since(start).Seconds(), float64(count)
	for role, after := range readUsage(t.system) {
		cpu := after.cpuSeconds - before[role].cpuSeconds
		if role != "generator" {
			t.values[report.Memory+role] = after.peakMB
		}
		if count > 0 {
			t.values[report.CPU+role] = cpu * 1e6 / tasks
		} else {
			t.values[report.Idle+role] = cpu * 100 / seconds
		}
	}
	shardsAfter, err := d.shardWork(ctx)
	if err != nil {
		return err
	}
	statements, known, err := t.statements(ctx)
	if count > 0 {
		for name := range shardsAfter {
			t.values[name] = (shardsAfter[name] - shardsBefore[name]) / tasks
		}
		t.values[report.Tasks] = tasks
		if known {
			t.values[report.SQL] = (statements - statementsBefore - 1) / tasks
		}
	} else if known {
		t.values[report.IdleSQL] = (statements - statementsBefore - 1) / seconds
	}
	return err
}

func (t *trial) statements(ctx context.Context) (float64, bool, error) {
	if counter, ok := t.system.(statementCounter); ok {
		return counter.Statements(ctx)
	}
	return 0, false, nil
}

func (t *trial) recordWakeups(d *delayd) error {
	claims, err := d.wakeups()
	if total := claims["backend"] + claims["backlog"] + claims["sweep"]; total > 0 {
		t.values[report.ByBackend], t.values[report.BySweep] = 100*claims["backend"]/total, 100*claims["sweep"]/total
	}
	return err
}

func sleepUntil(ctx context.Context, at time.Time) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(time.Until(at)):
		return nil
	}
}
