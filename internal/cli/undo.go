package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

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
		if err := b.checkUndoIsNew(ctx, queue, id); err != nil {
			return err
		}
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

// checkUndoIsNew keeps the command from asking about tasks that it would not restore, because an undo of its name has run to its end.
func (b *bulk) checkUndoIsNew(ctx context.Context, queue, id string) error {
	var earlier delaydv1.Operation
	name := cmp.Or(b.id, "undo-"+id)
	if b.get(ctx, queuePath(queue, "operations", name), &earlier) != nil || !earlier.Done || earlier.Stopped {
		return nil
	}
	return fmt.Errorf("operation %s is done, so nothing was changed; to try its remaining tasks again, give a new --operation-id", name)
}

func showUndoForecast(p printer, preview *delaydv1.Operation) {
	f := preview.Forecast
	p.say("this would undo %s for %s in %s", preview.GetUndoes(), tasksText(preview.Matched-preview.PassedOver), preview.Queue)
	if f.GetDueAtOnce() > 0 {
		p.say("%s of them would fire at once", countText(f.DueAtOnce, f.Capped))
	}
	if preview.PassedOver > 0 {
		p.say("it would pass over %s, touched or restored since", countText(preview.PassedOver, f.GetCapped()))
	}
	if len(f.GetBlockedBy()) > 0 {
		p.say("later operations are in the way, so undo these first: %s", strings.Join(f.BlockedBy, ", "))
	}
}
