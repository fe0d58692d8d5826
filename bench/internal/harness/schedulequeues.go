package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/delayd/delayd/bench/internal/report"
	"github.com/delayd/delayd/bench/internal/tally"
	"github.com/delayd/delayd/internal/queue/recurrence"
	"github.com/delayd/delayd/internal/testenv/sqltap"
)

const (
	storeDistance = time.Millisecond
	distantRounds = 2
	// distantNotice is how long the nodes have to make the first occurrences that count.
	distantNotice = 20 * time.Second
	// promisedWithin is delayd's promise of "on time".
	promisedWithin = 5 * time.Second
)

// scheduleEachQueue gives each of many queues a schedule of one a minute. They fall due on so many seconds of the minute.
func scheduleEachQueue(seconds int64) func(context.Context, *trial) error {
	return func(ctx context.Context, t *trial) error {
		d, count := t.system.(*delayd), int64(t.schedules)
		var from atomic.Pointer[time.Time]
		firstDue := func(number int64) time.Time {
			second := time.Duration(number%seconds) * time.Second
			return from.Load().Add(time.Minute - second).Truncate(time.Minute).Add(second)
		}
		// A schedule's occurrences share its payload, so each is known by the minute in which it arrives.
		var late atomic.Int64
		callback, err := t.receive(ctx, func(number int64, at time.Time) {
			if from.Load() == nil {
				return
			}
			since := at.Sub(firstDue(number)) + time.Second // so that one which is a little early shows as that
			if round := int64(since / time.Minute); since >= 0 && round < distantRounds {
				t.ledger.Arrive(round*count+number, at)
				if since%time.Minute-time.Second > promisedWithin {
					late.Add(1)
				}
			}
		})
		if err != nil {
			return err
		}
		if err := d.putQueue(ctx, d.queue, callback); err != nil {
			return err
		}
		d.Kill()
		if err := d.copyQueueWithSchedules(ctx, count, seconds); err != nil {
			return err
		}
		if err := d.startAtADistance(ctx); err != nil {
			return err
		}

		from.Store(new(time.Now().Add(distantNotice)))
		for n := range distantRounds * count {
			t.ledger.Expect(n, firstDue(n%count).Add(time.Duration(n/count)*time.Minute))
		}
		err = t.measure(ctx, func() (int, error) { return int(distantRounds * count), t.ledger.Wait(ctx, patience) })
		t.values[report.Late] = float64(late.Load())
		return err
	}
}

// copyQueueWithSchedules writes the rows that as many puts would, since those take minutes. The nodes make every occurrence.
func (d *delayd) copyQueueWithSchedules(ctx context.Context, count, seconds int64) error {
	var settings []byte
	var last int64
	if err := d.mysql.DB.QueryRowContext(ctx, "SELECT num, settings FROM delayd_queues WHERE name = ?", d.queue).Scan(&last, &settings); err != nil {
		return err
	}
	const chunk = 1000
	for first := int64(0); first < count; first += chunk {
		var queues, schedules []any
		now, rows := time.Now().UnixMilli(), min(chunk, count-first)
		for n := first; n < first+rows; n++ {
			rule, err := json.Marshal(recurrence.Rule{Cron: fmt.Sprint(n%seconds, " * * * * *")}.Normalized())
			if err != nil {
				return err
			}
			queues = append(queues, last+1+n, merchant(int(n)), settings, now, now)
			schedules = append(schedules, last+1+n, rule, tally.Payload(n), now+1, now, now, now, now)
		}
		insert := func(into, row string, args []any) error {
			_, err := d.mysql.DB.ExecContext(ctx, "INSERT INTO "+into+" VALUES "+row+strings.Repeat(","+row, int(rows-1)), args...)
			return err
		}
		if err := insert("delayd_queues (num, name, settings, version, created_at, updated_at)", "(?,?,?,1,?,?)", queues); err != nil {
			return err
		}
		if err := insert("delayd_schedules (queue_num, name, rule, payload, state, next_at, made_at, wake_at, withdraw_after, token, created_at, updated_at)",
			"(?,'job',?,?,1,?,?,?,0,1,?,?)", schedules); err != nil {
			return err
		}
	}
	return nil
}

// startAtADistance starts the nodes behind a proxy that holds each of their statements for storeDistance, until ctx ends.
func (d *delayd) startAtADistance(ctx context.Context) error {
	direct := d.mysql.URL
	defer func() { d.mysql.URL = direct }()
	address, err := url.Parse(direct)
	if err != nil {
		return err
	}
	tap, err := sqltap.Start(address.Host)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, tap.Close)
	tap.Before(func(string) bool {
		time.Sleep(storeDistance)
		return true
	})
	address.Host = tap.Addr
	d.mysql.URL = address.String()
	return d.Start(ctx, d.callback)
}
