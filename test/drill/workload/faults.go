package workload

import (
	"context"
	"fmt"
	"time"

	"github.com/delayd/delayd/test/drill/history"
)

const (
	// crowd is how many tasks of a kind a fault makes due at one instant.
	crowd = 200
	// notice is the time in which a crowd is scheduled.
	notice = time.Second
	// faultLasts is long enough for a task that is kept waiting to be plainly late.
	faultLasts = 10 * time.Second
)

// scheduleCrowd puts tasks in the guarded queue, which follow the scripts in turn.
func (w *Workload) scheduleCrowd(ctx context.Context, due history.Time, scripts ...script) {
	orders := make([]*order, crowd)
	for i := range orders {
		orders[i] = w.newOrder(guardedQueue, fmt.Sprintf("%s:%07d", scripts[i%len(scripts)], w.numbered.Add(1)))
		orders[i].due = wholeMillis(due)
	}
	w.scheduleAll(ctx, orders)
}

// BadTasks lines up good tasks just behind ones that always get a 503, a 429 or no answer.
func (w *Workload) BadTasks(ctx context.Context) history.Fault {
	due := history.Now().Add(notice)
	w.scheduleCrowd(ctx, due, badScripts...)
	w.scheduleCrowd(ctx, due.Add(time.Millisecond), accept)
	sleepUntil(ctx, due.Add(faultLasts))
	return history.Fault{
		Span: history.Span{From: due, To: history.Now()}, Kind: "tasks that always fail", Harm: history.BadTasks, Evidence: fmt.Sprint(crowd, " tasks"),
	}
}

// ReceiverOutage answers 503 to all of the guarded queue, from just before a crowd falls due.
func (w *Workload) ReceiverOutage(ctx context.Context) history.Fault {
	due := history.Now().Add(notice)
	w.scheduleCrowd(ctx, due, accept)
	sleepUntil(ctx, due.Add(-50*time.Millisecond))
	from := history.Now()
	w.receiver.down.Store(true)
	sleepUntil(ctx, from.Add(faultLasts))
	w.receiver.down.Store(false)
	return history.Fault{
		Span: history.Span{From: from, To: history.Now()}, Kind: "receiver down", Harm: history.ReceiverDown, Evidence: fmt.Sprint("503 for ", faultLasts),
	}
}
