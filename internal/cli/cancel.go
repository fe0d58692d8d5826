package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/cli/taskfile"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

var outcomeMeanings = map[delaydv1.CancelOutcome]string{
	delaydv1.CancelOutcome_PREVENTED:       "no callback was sent, and none will be",
	delaydv1.CancelOutcome_MAYBE_DELIVERED: "an attempt had started; no further one will",
	delaydv1.CancelOutcome_DELIVERED:       "too late, it had already succeeded",
	delaydv1.CancelOutcome_NOT_SCHEDULED:   "there was no such task; a late schedule of this id will not fire",
}

type canceller struct {
	*app
	allowMissing, dryRun bool
}

func (a *app) taskCancel() *cobra.Command {
	c := &canceller{app: a}
	var from string
	var encoding textEncoding
	cmd := &cobra.Command{
		Use: "cancel QUEUE ID...", Short: "Cancel a task, and say whether that came in time",
		Long: `Cancel a task, and say whether that came in time: PREVENTED, MAYBE_DELIVERED,
DELIVERED or NOT_SCHEDULED. Each outcome exits 0, so a script should read it.

With --from, the ids are in a file such as "task import" takes, or one a line.
It prints those that were not PREVENTED, and the count of each outcome.`,
		Example: `  delayd task cancel order-timeout order-1001
  delayd task cancel order-timeout order-1001 --json | jq -r .outcome
  delayd task cancel order-timeout --from paid.csv`,
	}
	cmd.Flags().BoolVar(&c.allowMissing, "allow-missing", false, "for an unknown id, leave a marker that stops a late schedule")
	filterFlag(cmd, &from, "from", "take the ids from a `FILE`, or - for the standard input")
	cmd.Flags().BoolVar(&c.dryRun, "dry-run", false, "with --from: check and count the rows, and change nothing")
	encoding.addFlag(cmd)
	a.define(cmd, func(ctx context.Context, args []string) error {
		if from == "" {
			return a.forIDs(ctx, args, c.cancelOne)
		}
		return a.withRows(ctx, args[0], from, encoding, func(f *rowFile) error { return c.cancelRows(ctx, args[0], f) })
	})
	checkNames := cmd.Args
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		switch {
		case from == "" && c.dryRun:
			return errors.New("--dry-run goes with --from")
		case from != "" && len(args) > 1:
			return errors.New("give either ids or --from")
		case from != "" && len(args) == 1:
			return checkQueue(args[0])
		}
		return checkNames(cmd, args)
	}
	return cmd
}

func (c *canceller) cancelOne(ctx context.Context, queue, id string) error {
	var reply delaydv1.CancelTaskResponse
	request := &delaydv1.CancelTaskRequest{Queue: queue, Id: id, AllowMissing: c.allowMissing}
	if err := c.post(ctx, queuePath(queue, "tasks", id)+":cancel", request, &reply); err != nil {
		return err
	}
	meaning := outcomeMeanings[reply.Outcome]
	armedAgain := slices.ContainsFunc(reply.Task.GetHistory(), func(e *delaydv1.Event) bool { return e.Type == delaydv1.Event_REPLACE })
	if armedAgain && reply.Outcome == delaydv1.CancelOutcome_PREVENTED {
		meaning = "no callback was sent since it was armed again, and none will be"
	}
	return c.show(&reply, func() { c.say("%s %s: %s", id, reply.Outcome.String(), meaning) })
}

func (c *canceller) cancelRows(ctx context.Context, queue string, f *rowFile) error {
	counts := map[delaydv1.CancelOutcome]int{}
	err := rowSender[string]{
		convert: func(row *taskfile.Row) (string, string, int, error) {
			id, err := row.ID(queue)
			return id, id, len(id), err
		},
		send: func(ctx context.Context, ids []string) (tally, error) {
			request := &delaydv1.BatchCancelTasksRequest{Queue: queue, Ids: ids, AllowMissing: c.allowMissing}
			if c.dryRun {
				return c.onlyShow(request), nil
			}
			reply := &delaydv1.BatchCancelTasksResponse{}
			err := c.post(ctx, queuePath(queue, "tasks")+":batchCancel", request, reply)
			return func() ([]*delaydv1.ItemError, error) { return f.countOutcomes(reply, counts), c.show(reply, func() {}) }, err
		},
	}.run(ctx, f)
	if c.dryRun {
		return f.conclude(err, "this would cancel %s in %s", tasksText(int64(f.rows-f.failed)), queue)
	}
	return f.conclude(err, "%d PREVENTED, %d MAYBE_DELIVERED, %d DELIVERED, %d NOT_SCHEDULED",
		counts[delaydv1.CancelOutcome_PREVENTED], counts[delaydv1.CancelOutcome_MAYBE_DELIVERED],
		counts[delaydv1.CancelOutcome_DELIVERED], counts[delaydv1.CancelOutcome_NOT_SCHEDULED])
}

// countOutcomes also shows each cancel that did not come in time.
func (f *rowFile) countOutcomes(reply *delaydv1.BatchCancelTasksResponse, counts map[delaydv1.CancelOutcome]int) (refusals []*delaydv1.ItemError) {
	for _, result := range reply.Results {
		refusals = append(refusals, result.Error)
		counts[result.Outcome]++
		if !f.json && result.Error == nil && result.Outcome != delaydv1.CancelOutcome_PREVENTED {
			f.erase()
			f.say("%s %s: %s", result.Task.GetId(), result.Outcome.String(), outcomeMeanings[result.Outcome])
		}
	}
	return refusals
}
