package workload

import (
	"context"
	"fmt"
	"sync"
	"time"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
	"github.com/delayd/delayd/test/drill/history"
)

const (
	// mistakeEvery is how many rounds bring one mistake.
	mistakeEvery = 20
	// repairSeconds is the end of a stream in which no mistake starts, so that none keeps the drill waiting.
	repairSeconds = 10
	// operationLimit is for one operation, through a storm's outages and the deaths of the nodes that run it.
	operationLimit = 2 * time.Minute
	operationPoll  = 200 * time.Millisecond
)

// mistaken reports whether the round that begins with an order is a mistake's.
func mistaken(first, end, perSecond int) bool {
	return first/round%mistakeEvery == 1 && end-first > repairSeconds*perSecond
}

// mistake is a round of orders that an operator cancels in bulk, and then brings back.
// Their own callers know nothing of that, and go on cancelling and replacing.
func (w *Workload) mistake(ctx context.Context, queue string, first int, accepted func()) {
	name := fmt.Sprintf("%s-mistake-%07d", queue, first)
	orders := make([]*order, round)
	for i := range orders {
		orders[i] = w.newOrder(queue, fmt.Sprintf("%s-%02d", name, i))
	}
	w.scheduleAll(ctx, orders)
	accepted()

	operator := w.newOrder(queue, name)
	cancelled := operator.operate(ctx, history.BulkCancel, orders, func(ctx context.Context, n node) (*delaydv1.Operation, error) {
		filter := &delaydv1.TaskFilter{State: delaydv1.Task_SCHEDULED, IdPrefix: name}
		return n.BulkCancelTasks(ctx, &delaydv1.BulkRequest{Queue: queue, Filter: filter, OperationId: name})
	})
	if !cancelled {
		return
	}
	undoAt := history.Now().Add(500*time.Millisecond + operator.upTo(time.Second))
	var callers sync.WaitGroup
	defer callers.Wait()
	for _, o := range orders {
		callers.Go(func() { o.meanwhile(ctx, undoAt) })
	}
	sleepUntil(ctx, undoAt)
	operator.operate(ctx, history.Undo, orders, func(ctx context.Context, n node) (*delaydv1.Operation, error) {
		return n.UndoOperation(ctx, &delaydv1.UndoOperationRequest{Queue: queue, Id: name})
	})
}

// meanwhile is what an order's caller does between a bulk cancel and its undo.
func (o *order) meanwhile(ctx context.Context, undoAt history.Time) {
	switch kind := o.random.IntN(100); {
	case kind < 20:
		o.cancel(ctx)
	case kind < 40: // in a race with the undo
		sleepUntil(ctx, undoAt.Add(o.upTo(40*time.Millisecond)))
		o.cancel(ctx)
	case kind < 50:
		o.cancelByOutbox(ctx, 1)
	case kind < 60:
		o.replace(ctx, o.newDeadline())
	}
}

// operate starts an operation, which must be safe to start again, and reports whether it saw it done.
// It records that as one call of each of the orders.
func (o *order) operate(ctx context.Context, op history.Op, orders []*order, start func(context.Context, node) (*delaydv1.Operation, error)) bool {
	call := history.Call{Op: op, Sent: history.Now()}
	err := o.untilDone(ctx, start)
	if err != nil {
		call.Reply = history.Unexpected
	}
	for _, each := range orders {
		call.Due = each.due
		each.record(call, nil, err)
	}
	return err == nil
}

func (o *order) untilDone(ctx context.Context, start func(context.Context, node) (*delaydv1.Operation, error)) error {
	ctx, cancel := context.WithTimeout(ctx, operationLimit)
	defer cancel()
	for ask := start; ctx.Err() == nil; sleepUntil(ctx, history.Now().Add(operationPoll)) {
		o.node++
		bounded, cancel := context.WithTimeout(ctx, callTimeout)
		operation, err := ask(bounded, o.nodes[o.node%len(o.nodes)])
		cancel()
		switch {
		case replyOf(err) == history.NoReply:
		case err != nil, operation.Done:
			return err
		default:
			ask = func(ctx context.Context, n node) (*delaydv1.Operation, error) {
				return n.GetOperation(ctx, &delaydv1.GetOperationRequest{Queue: o.queue, Id: operation.Id})
			}
		}
	}
	return fmt.Errorf("it was not done after %s", operationLimit)
}
