package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/loop"
	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

const (
	pollEvery = 200 * time.Millisecond
	// patience is how long watching outlasts a server that is restarting.
	patience = 30 * time.Second
	barWidth = 30
)

func (a *app) bulkStatus() *cobra.Command {
	var wait bool
	cmd := &cobra.Command{
		Use: "status QUEUE OPERATION", Short: "Show an operation's progress",
		Example: "  delayd bulk status order-timeout payments-outage-1 --wait",
	}
	cmd.Flags().BoolVar(&wait, "wait", false, "watch it to the end, and fail if it was stopped")
	return a.define(cmd, func(ctx context.Context, args []string) error {
		var op delaydv1.Operation
		if err := a.get(ctx, queuePath(args[0], "operations", args[1]), &op); err != nil {
			return err
		}
		if wait {
			return a.follow(ctx, &op)
		}
		return a.showOperation(&op)
	})
}

func (a *app) bulkStop() *cobra.Command {
	return a.define(&cobra.Command{
		Use: "stop QUEUE OPERATION", Short: "Stop an operation; what it has changed stays changed",
		Example: "  delayd bulk stop order-timeout payments-outage-1",
	}, func(ctx context.Context, args []string) error {
		var op delaydv1.Operation
		if err := a.post(ctx, queuePath(args[0], "operations", args[1])+":stop", nil, &op); err != nil {
			return err
		}
		return a.showOperation(&op)
	})
}

// follow watches an operation to its end.
func (a *app) follow(ctx context.Context, op *delaydv1.Operation) error {
	resume := fmt.Sprintf("delayd bulk status %s %s --wait", op.Queue, op.Id)
	if err := a.watch(ctx, op); err != nil {
		return fmt.Errorf("%w; the operation goes on in the server, so pick it up with: %s", err, resume)
	}
	if err := a.showOperation(op); err != nil || !op.Stopped {
		return err
	}
	return fmt.Errorf("operation %s was stopped before its end", op.Id)
}

func (a *app) watch(ctx context.Context, op *delaydv1.Operation) error {
	path, drawing := queuePath(op.Queue, "operations", op.Id), isTerminal(a.notes) && !op.Done
	draw := func() {
		if drawing {
			fmt.Fprintf(a.notes, "\r%s%d/%d", progressBar(op.Changed, op.Matched), op.Changed, op.Matched)
		}
	}
	if drawing {
		defer a.note("")
	}
	defer draw()
	for !op.Done {
		draw()
		if !loop.Sleep(ctx, pollEvery) {
			return errors.New("interrupted")
		}
		if err := patiently(ctx, func() error { return a.get(ctx, path, op) }); err != nil {
			return err
		}
	}
	return nil
}

func isPassing(reason task.Reason) bool {
	return reason == unreachable || reason == task.StoreUnavailable || reason == task.Overloaded || reason == "UNAVAILABLE"
}

func (a *app) showOperation(op *delaydv1.Operation) error {
	return a.show(op, func() {
		remark := ""
		switch {
		case op.Stopped && atLimit(op):
			remark = "; more would have passed its --max-matched"
		case op.PassedOver > 0 && op.Undoes != nil:
			remark = fmt.Sprintf("; passed over %d, touched or deleted since", op.PassedOver)
		case op.PassedOver > 0:
			remark = "; the rest had moved on"
		}
		a.say("%s is %s: %s changed %d of %s%s", op.Id, operationState(op), actionText(op), op.Changed, tasksText(op.Matched), remark)
	})
}

func atLimit(op *delaydv1.Operation) bool {
	return op.MaxMatched != nil && op.Changed >= op.GetMaxMatched()
}

func operationState(op *delaydv1.Operation) string {
	switch {
	case op.UndoneBy != nil && op.Restored != nil && op.GetRestored() < op.Changed:
		return fmt.Sprintf("undone for %d", op.GetRestored())
	case op.UndoneBy != nil:
		return "undone"
	case op.Stopped:
		return "stopped"
	case op.Done:
		return "done"
	}
	return "running"
}

func actionText(op *delaydv1.Operation) string {
	if op.Undoes != nil {
		return "undo of " + op.GetUndoes()
	}
	return strings.ToLower(op.Action.String()) + byText(op)
}

// filterText is an operation's filter, as flags.
func filterText(op *delaydv1.Operation) (text string) {
	if op.Undoes != nil {
		return ""
	}
	f, state := op.GetFilter(), ""
	if f.GetState() != 0 {
		state = strings.ToLower(f.GetState().String())
	}
	for _, flag := range [][2]string{
		{"state", state}, {"id-prefix", f.GetIdPrefix()}, {"due-from", timeText(f.GetDueFrom())}, {"due-before", timeText(f.GetDueBefore())}, {"last-error", f.GetLastError()},
	} {
		if flag[1] != "" {
			text += " --" + flag[0] + " " + flag[1]
		}
	}
	return cmp.Or(text, " --all")
}

func byText(op *delaydv1.Operation) string {
	if op.By == nil {
		return ""
	}
	return " by " + task.FormatDuration(op.By.AsDuration())
}
