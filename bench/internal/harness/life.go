package harness

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/bench/internal/report"
)

const (
	// lifeCallers is enough that more of them bring no more orders.
	lifeCallers = 1000
	lifeDelay   = 3 * time.Second
	lifeKept    = time.Second
	// lifeTail is how long the last order lives if nothing is behind. Retention looks every 5 s.
	lifeTail = lifeDelay + lifeKept + 5*time.Second
)

// wholeLife places orders as fast as they are taken. It counts from when the first are being purged,
// and any time that the last ones' callbacks or purge need beyond lifeTail counts against the rate.
func wholeLife(ctx context.Context, t *trial) error {
	d := t.system.(*delayd)
	q := d.pushQueue(d.queue, t.callback)
	q.Retention = durationpb.New(lifeKept)
	if _, err := d.client().PutQueue(ctx, q); err != nil {
		return err
	}
	order := func(ctx context.Context) (int, error) {
		task := t.owed(time.Now().Add(lifeDelay))
		if err := d.Schedule(ctx, task); err != nil || rand.Float64() >= paidShare {
			return 1, err
		}
		prevented, err := d.Cancel(ctx, task)
		t.ledger.Cancel(task.Number, prevented)
		return 1, err
	}
	err := t.measure(ctx, func() (int, error) {
		first, err := repeat(ctx, lifeCallers, lasting(lifeTail), order)
		if err != nil {
			return 0, err
		}
		began := time.Now()
		count, err := repeat(ctx, lifeCallers, lasting(t.window), order)
		if err != nil {
			return 0, err
		}
		placing := time.Since(began)
		err = errors.Join(t.ledger.Wait(ctx, patience), d.mysql.awaitPurge(ctx))
		t.values[report.Rate] = float64(count) / max(placing, time.Since(began)-lifeTail).Seconds()
		return first + count, err
	})
	if p99 := t.ledger.Summary().P99; err == nil && p99 >= time.Second {
		return fmt.Errorf("at %.0f orders a second the p99 of lateness was %s, which is over a second", t.values[report.Rate], p99)
	}
	for _, role := range []string{"service", "store", "backend", "generator"} {
		t.values[report.AllCPU] += t.values[report.CPU+role]
	}
	return err
}

// awaitPurge returns when the task table is empty. It reads from the end that is deleted last.
func (m *MySQL) awaitPurge(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*patience)
	defer cancel()
	for {
		var left int
		err := m.DB.QueryRowContext(ctx, "SELECT COUNT(*) FROM (SELECT 1 FROM delayd_tasks WHERE queue_num > 0 ORDER BY queue_num DESC, id DESC LIMIT 1) last").Scan(&left)
		if err != nil || left == 0 {
			return err
		}
		time.Sleep(200 * time.Millisecond)
	}
}
