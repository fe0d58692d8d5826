package cli

import (
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) queueDelete() *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete QUEUE", Short: "Delete a queue and its tasks",
		Long: `Delete a queue and its tasks.

On a terminal, --force shows how many tasks would be lost, and asks. If more have
arrived by the time of the answer, nothing is deleted.`,
		Example: "  delayd queue delete order-timeout\n  delayd queue delete order-timeout --force --max-tasks 10",
	}
	flags := cmd.Flags()
	force := flags.Bool("force", false, "delete it even with unfinished or DEAD tasks, which will then never fire")
	most := flags.Int64("max-tasks", 0, "with --force, lose at most `N` such tasks (default the count shown; if it does not ask, any number)")
	yes := flags.BoolP("yes", "y", false, "do not ask")
	return a.define(cmd, func(ctx context.Context, args []string) (err error) {
		limited := flags.Changed("max-tasks")
		if *force && !limited && !*yes && isTerminal(a.in) {
			if *most, err = a.agreeToLose(ctx, args[0]); err != nil {
				return err
			}
			limited = true
		}
		path := fmt.Sprintf("%s?force=%t", queuePath(args[0]), *force)
		if limited {
			path += fmt.Sprintf("&max_tasks=%d", *most)
		}
		var reply delaydv1.DeleteQueueResponse
		err = a.call(ctx, http.MethodDelete, path, nil, &reply)
		if task.ReasonOf(err) == task.QueueNotEmpty {
			return fmt.Errorf("queue %q has unfinished or DEAD tasks; cancel them first, or add --force to lose them", args[0])
		} else if err != nil {
			return err
		}
		return a.show(&reply, func() { a.say("deleted %s", args[0]) })
	})
}

// agreeToLose asks whether a queue's unfinished and dead tasks may go, and returns how many they are.
func (a *app) agreeToLose(ctx context.Context, queue string) (int64, error) {
	var stats delaydv1.QueueStats
	if err := a.get(ctx, queuePath(queue, "stats")+"?exact=true", &stats); err != nil {
		return 0, err
	}
	c := stats.Counts
	unfinished := c.GetScheduled() + c.GetRunning() + c.GetRetrying()
	a.note("this would delete %s, with %d unfinished and %d DEAD tasks", queue, unfinished, c.GetDead())
	return unfinished + c.GetDead(), a.ask(ctx)
}
