package workload

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/delayd/delayd/test/drill/history"
)

const (
	// notice is the time in which a crowd is scheduled.
	notice = time.Second
	// faultLasts is long enough for a task that is kept waiting to be plainly late.
	faultLasts = 10 * time.Second

	// The lined queue's receiver has lineWorkers, each of which needs lineWork for a request.
	lineWorkers = 8
	lineWork    = Timeout / 5
	// waveTasks are six timeouts' work for them.
	waveTasks = 240

	// clockStep is how far the store's clock is put ahead: further than any drill lasts, so that its times stand out.
	clockStep = 12 * time.Hour
	stepLasts = 4 * time.Second
)

// crowd is how many tasks of a kind a fault makes due at one instant.
func (w *Workload) crowd() int { return scaled(200, w.rate) }

// newCrowd returns orders that follow the scripts in turn.
func (w *Workload) newCrowd(queue string, size int, due history.Time, scripts ...script) []*order {
	orders := make([]*order, size)
	for i := range orders {
		orders[i] = w.newOrder(queue, fmt.Sprintf("%s:%07d", scripts[i%len(scripts)], w.numbered.Add(1)))
		orders[i].due = wholeMillis(due)
	}
	return orders
}

// scheduleAcross gives each node an equal share of the orders, and so of their hints.
func (w *Workload) scheduleAcross(ctx context.Context, orders []*order) {
	shares := make([][]*order, len(w.nodes))
	for i, o := range orders {
		o.node = i % len(shares)
		shares[o.node] = append(shares[o.node], o)
	}
	var calls sync.WaitGroup
	for _, share := range shares {
		calls.Go(func() { w.scheduleAll(ctx, share) })
	}
	calls.Wait()
}

// BadTasks lines up good tasks just behind ones that always get a 503, a 429 or no answer.
func (w *Workload) BadTasks(ctx context.Context) history.Fault {
	due := history.Now().Add(notice)
	w.scheduleAll(ctx, w.newCrowd(guardedQueue, w.crowd(), due, badScripts...))
	w.scheduleAll(ctx, w.newCrowd(guardedQueue, w.crowd(), due.Add(time.Millisecond), accept))
	sleepUntil(ctx, due.Add(faultLasts))
	return history.Fault{
		Span: history.Span{From: due, To: history.Now()}, Kind: "tasks that always fail", Harm: history.BadTasks, Queue: guardedQueue, Evidence: fmt.Sprint(w.crowd(), " tasks"),
	}
}

// ReceiverOutage answers 503 to all of the guarded queue, from just before a crowd falls due.
func (w *Workload) ReceiverOutage(ctx context.Context) history.Fault {
	due := history.Now().Add(notice)
	w.scheduleAll(ctx, w.newCrowd(guardedQueue, w.crowd(), due, accept))
	sleepUntil(ctx, due.Add(-50*time.Millisecond))
	from := history.Now()
	w.receiver.down.Store(true)
	sleepUntil(ctx, from.Add(faultLasts))
	w.receiver.down.Store(false)
	return history.Fault{
		Span: history.Span{From: from, To: history.Now()}, Kind: "receiver down", Harm: history.ReceiverDown, Queue: guardedQueue, Evidence: fmt.Sprint("503 for ", faultLasts),
	}
}

// RefuseConnections has tasks fall due steadily for a receiver that is not listening, and then lets it listen. Call it once.
func (w *Workload) RefuseConnections(ctx context.Context) (history.Fault, error) {
	from := history.Now().Add(notice)
	orders := w.newCrowd(refusingQueue, 2*w.crowd(), from, accept)
	for i, o := range orders {
		o.due = wholeMillis(from.Add(faultLasts * time.Duration(i) / time.Duration(len(orders))))
	}
	w.scheduleAcross(ctx, orders)
	sleepUntil(ctx, from.Add(faultLasts))
	return history.Fault{
		Span: history.Span{From: wholeMillis(from), To: history.Now()}, Kind: "receiver refuses connections", Harm: history.NoConnection, Queue: refusingQueue,
		Evidence: fmt.Sprint(len(orders), " tasks"),
	}, w.receiver.openDoor()
}

// Wave makes tasks due at one instant for the receiver that has few workers. It does not wait for them.
func (w *Workload) Wave(ctx context.Context) history.Fault {
	due := wholeMillis(history.Now().Add(3 * notice)) // after the lull's other crowd, which would take the receiver's CPU
	w.scheduleAcross(ctx, w.newCrowd(linedQueue, waveTasks, due, accept))
	return history.Fault{
		Span: history.Span{From: due, To: due.Add(waveTasks * lineWork / lineWorkers)}, Kind: "a wave for a slow receiver", Harm: history.Wave, Queue: linedQueue,
		Evidence: fmt.Sprint(waveTasks, " tasks"),
	}
}

// StepClock puts the store's clock ahead, and corrects it. Meanwhile every node runs tasks of each queue
// that has callers, and so stores times that lie in the future. Call it before the load: a task that
// was waiting would fire early by the drill's clock, as delayd says that it may.
func (w *Workload) StepClock(ctx context.Context, setClock func(time.Duration)) (history.Fault, error) {
	from := history.Now()
	setClock(clockStep)
	// The inbox refuses a signature from the future, so tasks that start now are waiting to retry at the correction.
	sleepUntil(ctx, from.Add(stepLasts/2))
	due := history.Now()
	var calls sync.WaitGroup
	for _, queue := range []string{mainQueue, guardedQueue, pullQueue, fairQueue, batchQueue} {
		calls.Go(func() { w.scheduleAcross(ctx, w.newCrowd(queue, round, due, accept)) })
	}
	ahead, err := w.storeAhead(ctx)
	calls.Wait()
	sleepUntil(ctx, from.Add(stepLasts))
	setClock(0)
	if err == nil && ahead < clockStep/2 {
		err = fmt.Errorf("the step of the store's clock had no effect: a node saw it %s ahead", ahead)
	}
	return history.Fault{
		Span: history.Span{From: from, To: history.Now()}, Kind: "store's clock stepped", Harm: history.ClockStepped, Evidence: fmt.Sprint("a node saw it ", ahead, " ahead"),
	}, err
}

// storeAhead learns the store's time from a task that it schedules.
func (w *Workload) storeAhead(ctx context.Context) (time.Duration, error) {
	reply, err := w.nodes[0].ScheduleTask(ctx, w.newOrder(pausedQueue, backlog).request())
	return time.Until(reply.GetTask().GetCreatedAt().AsTime()).Round(time.Second), err
}
