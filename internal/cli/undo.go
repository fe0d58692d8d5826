package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) bulkUndo() *cobra.Command {
	b := &bulk{app: a, verb: "undo"}
	cmd := &cobra.Command{
		Use: "undo QUEUE OPERATION", Short: "Take back a bulk cancel or postpone",
		Long: `Take back a bulk cancel or postpone that is done or stopped.

Each task gets back its state and times, and keeps its key. One whose time has
passed fires at once. A task that was touched since is passed over. Repeating the
command does nothing twice.`,
		Example: "  delayd bulk undo order-timeout payments-outage-1",
	}
	b.startFlags(cmd)
	return a.define(cmd, func(ctx context.Context, args []string) error { return b.undo(ctx, args[0], args[1]) })
}

func (b *bulk) undo(ctx context.Context, queue, id string) error {
	send := func(dryRun bool) (*delaydv1.Operation, error) {
		op := &delaydv1.Operation{}
		request := &delaydv1.UndoOperationRequest{Queue: queue, Id: id, DryRun: dryRun, OperationId: b.id}
		return op, b.post(ctx, queuePath(queue, "operations", id)+":undo", request, op)
	}
	if b.dryRun || !b.yes {
		preview, err := send(true)
		if err != nil {
			return err
		}
		if b.dryRun {
			return b.show(preview, func() { b.showPreview(b.printer, preview) })
		}
		b.showPreview(printer{out: b.notes}, preview)
	}
	if err := b.confirm(ctx); err != nil {
		return err
	}
	op, err := send(false)
	if isPassing(task.ReasonOf(err)) {
		return fmt.Errorf("%w; it may have started, so repeat the command", err)
	} else if err != nil {
		return err
	}
	if b.noWait {
		return b.showOperation(op)
	}
	return b.follow(ctx, op)
}
