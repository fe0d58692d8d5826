package cli

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// eachTask defines a command that does the same to each id.
func (a *app) eachTask(cmd *cobra.Command, do func(ctx context.Context, queue, id string) error) *cobra.Command {
	return a.define(cmd, func(ctx context.Context, args []string) error {
		return each(a, args[1:], "tasks", func(id string) error {
			err := do(ctx, args[0], id)
			if err != nil && len(args) > 2 {
				return fmt.Errorf("%s: %w", id, err)
			}
			return err
		})
	})
}

// requestIDFlag adds --request-id, without which the id is a new one.
func requestIDFlag(cmd *cobra.Command, into *string) {
	*into = rand.Text()
	cmd.Flags().Func("request-id", "name this change with an `ID`, so that repeating the command changes nothing (random by default)", func(text string) error {
		*into = text
		return task.CheckID("request_id", text)
	})
}

type namedChange interface {
	proto.Message
	GetRequestId() string
}

// change posts a request, and says how to repeat one whose fate is unknown.
func (a *app) change(ctx context.Context, path string, request namedChange, reply proto.Message) error {
	err := a.post(ctx, path, request, reply)
	if reason := task.ReasonOf(err); reason == unreachable || reason == task.Overloaded || reason == task.StoreUnavailable {
		return fmt.Errorf("%w; to repeat the command safely, add --request-id %s", err, request.GetRequestId())
	}
	return err
}

func (a *app) taskSchedule() *cobra.Command {
	var request delaydv1.ScheduleTaskRequest
	var payload, file string
	cmd := &cobra.Command{
		Use: "schedule QUEUE ID...", Short: "Schedule a task",
		Long: `Schedule a task. Repeating the command is safe: an id that exists keeps its
time, and with another payload it is refused.`,
		Example: `  delayd task schedule order-timeout order-1001 --delay 30m --payload '{"order_id": 1001}'
  delayd task schedule reports january --due-at 2030-02-01T06:00:00Z --payload-file report.xml --content-type text/xml`,
	}
	whenFlags(cmd, &request.Delay, &request.DueAt)
	cmd.Flags().StringVar(&payload, "payload", "", "the `TEXT` that the receiver gets, unchanged")
	cmd.Flags().StringVar(&file, "payload-file", "", "take the payload from a `FILE`, or - for the standard input")
	cmd.Flags().StringVar(&request.ContentType, "content-type", "", "the payload's `TYPE`, if it is not JSON")
	cmd.MarkFlagsMutuallyExclusive("payload", "payload-file")
	requestIDFlag(cmd, &request.RequestId)
	return a.define(cmd, func(ctx context.Context, args []string) (err error) {
		if request.Payload = []byte(payload); cmd.Flags().Changed("payload-file") {
			if request.Payload, err = a.readFile(file, task.MaxPayload); err != nil {
				return fmt.Errorf("--payload-file: %w", err)
			}
		}
		if request.ContentType == "" && len(request.Payload) > 0 {
			if err := json.Unmarshal(request.Payload, new(json.RawMessage)); err != nil {
				return errors.New("the payload is not JSON (" + err.Error() + "); mend it or its quotes, or name its type, as in --content-type text/plain")
			}
		}
		return each(a, args[1:], "tasks", func(id string) error {
			var reply delaydv1.ScheduleTaskResponse
			request.Queue, request.Id = args[0], id
			if err := a.change(ctx, queuePath(args[0], "tasks"), &request, &reply); err != nil {
				return err
			}
			return a.show(&reply, func() {
				switch t := reply.Task; {
				case reply.Created:
					a.say("scheduled %s for %s", id, timeAndDistance(t.GetDueAt()))
				case t.GetNextAttemptAt() != nil:
					a.say("%s exists and is unchanged: %s for %s", id, stateText(t), timeAndDistance(t.NextAttemptAt))
				default:
					a.say("%s exists and is unchanged: %s; to schedule it again, use a new id", id, stateText(t))
				}
			})
		})
	})
}

func (a *app) taskCancel() *cobra.Command {
	var allowMissing bool
	cmd := &cobra.Command{
		Use: "cancel QUEUE ID...", Short: "Cancel a task, and say whether that came in time",
		Long: `Cancel a task, and say whether that came in time: PREVENTED, MAYBE_DELIVERED,
DELIVERED or NOT_SCHEDULED. Each outcome exits 0, so a script should read it.`,
		Example: `  delayd task cancel order-timeout order-1001
  delayd task cancel order-timeout order-1001 --json | jq -r .outcome`,
	}
	cmd.Flags().BoolVar(&allowMissing, "allow-missing", false, "for an unknown id, leave a marker that stops a late schedule")
	return a.eachTask(cmd, func(ctx context.Context, queue, id string) error {
		var reply delaydv1.CancelTaskResponse
		request := &delaydv1.CancelTaskRequest{Queue: queue, Id: id, AllowMissing: allowMissing}
		if err := a.post(ctx, queuePath(queue, "tasks", id)+":cancel", request, &reply); err != nil {
			return err
		}
		return a.show(&reply, func() {
			a.say("%s %s: %s", id, enumText(&reply, "outcome", reply.Outcome), map[delaydv1.CancelOutcome]string{
				delaydv1.CancelOutcome_PREVENTED:       "no callback was sent, and none will be",
				delaydv1.CancelOutcome_MAYBE_DELIVERED: "an attempt had started; no further one will",
				delaydv1.CancelOutcome_DELIVERED:       "too late, it had already succeeded",
				delaydv1.CancelOutcome_NOT_SCHEDULED:   "there was no such task; a late schedule of this id will not fire",
			}[reply.Outcome])
		})
	})
}

func (a *app) taskReschedule() *cobra.Command {
	var request delaydv1.RescheduleTaskRequest
	cmd := &cobra.Command{
		Use: "reschedule QUEUE ID...", Short: "Move a SCHEDULED or RETRYING task",
		Example: `  delayd task reschedule order-timeout order-1001 --delay 1h
  delayd task reschedule order-timeout order-1001 --delay 0s   # run it now`,
	}
	whenFlags(cmd, &request.Delay, &request.DueAt)
	requestIDFlag(cmd, &request.RequestId)
	return a.eachTask(cmd, func(ctx context.Context, queue, id string) error {
		var t delaydv1.Task
		request.Queue, request.Id = queue, id
		if err := a.change(ctx, queuePath(queue, "tasks", id)+":reschedule", &request, &t); err != nil {
			return err
		}
		return a.show(&t, func() {
			if t.NextAttemptAt == nil {
				a.say("%s was rescheduled by this request before, and is %s", id, stateText(&t))
				return
			}
			a.say("rescheduled %s for %s", id, timeAndDistance(t.DueAt))
		})
	})
}

func (a *app) taskReplay() *cobra.Command {
	var request delaydv1.ReplayTaskRequest
	cmd := &cobra.Command{
		Use: "replay QUEUE ID...", Short: "Try a DEAD task again now, with the same key and a new retry budget",
		Example: "  delayd task replay order-timeout order-1001",
	}
	requestIDFlag(cmd, &request.RequestId)
	return a.eachTask(cmd, func(ctx context.Context, queue, id string) error {
		var t delaydv1.Task
		request.Queue, request.Id = queue, id
		if err := a.change(ctx, queuePath(queue, "tasks", id)+":replay", &request, &t); err != nil {
			return err
		}
		return a.show(&t, func() {
			if t.NextAttemptAt == nil {
				a.say("%s was replayed by this request before, and is %s", id, stateText(&t))
				return
			}
			a.say("replayed %s; it is due now", id)
		})
	})
}
