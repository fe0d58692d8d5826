package harness

import (
	"context"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/delayd/delayd/bench/internal/tally"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	scheduleCount   = 10_000
	scheduleMinutes = 3
)

// schedules all fall due at the same instants. A schedule's occurrences share its payload,
// so each is known by the minute nearest to its arrival.
func schedules(ctx context.Context, t *trial) error {
	d := t.system.(*delayd)
	var first atomic.Pointer[time.Time]
	url, err := t.receive(ctx, func(number int64, at time.Time) {
		if from := first.Load(); from != nil {
			if minute := int64(at.Round(time.Minute).Sub(*from).Minutes()); minute >= 0 && minute < scheduleMinutes {
				t.ledger.Arrive(minute*scheduleCount+number, at)
			}
		}
	})
	if err != nil {
		return err
	}
	if err := d.putQueue(ctx, d.queue, url); err != nil {
		return err
	}
	var taken atomic.Int64
	if _, err := repeat(ctx, Callers/4, until(time.Time{}), func(ctx context.Context) (int, error) {
		number := taken.Add(1) - 1
		if number >= scheduleCount {
			return 0, nil
		}
		_, err := d.client().PutSchedule(ctx, &delaydv1.Schedule{
			Queue: d.queue, Name: t.farOff().ID, Every: durationpb.New(time.Minute), Payload: tally.Payload(number),
		})
		return 1, err
	}); err != nil {
		return err
	}
	from := time.Now().Add(time.Minute + 2*time.Second).Truncate(time.Minute)
	for n := range int64(scheduleMinutes * scheduleCount) {
		t.ledger.Expect(n, from.Add(time.Duration(n/scheduleCount)*time.Minute))
	}
	first.Store(&from)
	return t.measure(ctx, func() (int, error) { return scheduleMinutes * scheduleCount, t.ledger.Wait(ctx, patience) })
}
