package cli

import (
	"context"

	"github.com/spf13/cobra"

	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

func (a *app) taskErase() *cobra.Command {
	var request delaydv1.EraseTaskRequest
	cmd := &cobra.Command{
		Use: "erase QUEUE ID...", Short: "Cancel a task, and remove its payload and every reply and error text",
		Long: `Cancel a task unless it has succeeded, and remove its payload and every reply and
error text. Its id, state, times and key stay. This cannot be undone.`,
		Example: "  delayd task erase order-timeout order-1001",
	}
	cmd.Flags().BoolVar(&request.AllowMissing, "allow-missing", false, "for an unknown id, leave a marker that stops a late schedule")
	return a.eachTask(cmd, func(ctx context.Context, queue, id string) error {
		var reply delaydv1.EraseTaskResponse
		request.Queue, request.Id = queue, id
		if err := a.post(ctx, queuePath(queue, "tasks", id)+":erase", &request, &reply); err != nil {
			return err
		}
		return a.show(&reply, func() { a.say("erased %s; as a cancel: %s", id, reply.Outcome.String()) })
	})
}
