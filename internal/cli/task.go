package cli

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/task"
	delaydv1 "github.com/delayd/delayd/proto/delayd/v1"
)

// eachTask defines a command that does the same to each id.
func (a *app) eachTask(cmd *cobra.Command, do func(ctx context.Context, queue, id string) error) *cobra.Command {
	return a.define(cmd, func(ctx context.Context, args []string) error { return a.forIDs(ctx, args, do) })
}

// forIDs takes the arguments QUEUE ID...
func (a *app) forIDs(ctx context.Context, args []string, do func(ctx context.Context, queue, id string) error) error {
	return each(a, args[1:], "tasks", func(id string) error {
		err := do(ctx, args[0], id)
		if err != nil && len(args) > 2 {
			return fmt.Errorf("%s: %w", id, err)
		}
		return err
	})
}

// choiceFlag adds a flag that takes one of a few words, in any case.
func choiceFlag(cmd *cobra.Command, name, usage string, choices []string, choose func(string)) {
	cmd.Flags().Func(name, fmt.Sprintf("%s: `%s`", usage, strings.Join(choices, "|")), func(text string) error {
		choice := strings.ToLower(text)
		if !slices.Contains(choices, choice) {
			return fmt.Errorf("use one of %s", strings.Join(choices, ", "))
		}
		choose(choice)
		return nil
	})
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)) // the flag was just added
}

func ifExistsFlag(cmd *cobra.Command, into *delaydv1.ScheduleTaskRequest_IfExists) {
	choiceFlag(cmd, "if-exists", "leave an id that exists as it is (the default), refuse it, or arm it again with a new key", []string{"keep", "fail", "replace"},
		func(choice string) {
			*into = delaydv1.ScheduleTaskRequest_IfExists(delaydv1.ScheduleTaskRequest_IfExists_value[strings.ToUpper(choice)])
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
	cmd := &cobra.Command{
		Use: "schedule QUEUE ID...", Short: "Schedule a task",
		Long: `Schedule a task. Repeating the command is safe: an id that exists keeps its
time, and with another payload it is refused. --if-exists replace arms the id
again instead, from any state, with the new time and payload and a new key.`,
		Example: `  delayd task schedule order-timeout order-1001 --delay 30m --payload '{"order_id": 1001}'
  delayd task schedule reports january --due-at 2030-02-01T06:00:00Z --payload-file report.xml --content-type text/xml`,
	}
	whenFlags(cmd, &request.Delay, &request.DueAt)
	readPayload := a.payloadFlags(cmd, &request.Payload, &request.ContentType)
	ifExistsFlag(cmd, &request.IfExists)
	requestIDFlag(cmd, &request.RequestId)
	return a.define(cmd, func(ctx context.Context, args []string) error {
		if err := readPayload(); err != nil {
			return err
		}
		return each(a, args[1:], "tasks", func(id string) error {
			var reply delaydv1.ScheduleTaskResponse
			request.Queue, request.Id = args[0], id
			if err := a.change(ctx, queuePath(args[0], "tasks"), &request, &reply); err != nil {
				return err
			}
			return a.show(&reply, func() {
				switch t := reply.Task; {
				case reply.Created && reply.Replaced != nil:
					a.say("replaced %s, now for %s; its old key: %s", id, a.timeAndDistance(t.GetDueAt()), reply.GetReplaced().String())
				case reply.Created:
					a.say("scheduled %s for %s", id, a.timeAndDistance(t.GetDueAt()))
				case t.GetNextAttemptAt() != nil:
					a.say("%s exists and is unchanged: %s for %s", id, t.GetState().String(), a.timeAndDistance(t.NextAttemptAt))
				default:
					a.say("%s exists and is unchanged: %s; to schedule it again, add --if-exists replace", id, t.GetState().String())
				}
			})
		})
	})
}

func (a *app) taskReschedule() *cobra.Command {
	var request delaydv1.RescheduleTaskRequest
	cmd := &cobra.Command{
		Use: "reschedule QUEUE ID...", Short: "Move a SCHEDULED or RETRYING task",
		Example: `  delayd task reschedule order-timeout order-1001 --delay 1h
  delayd task reschedule order-timeout order-1001 --by 15m     # later than it was
  delayd task reschedule order-timeout order-1001 --delay 0s   # run it now`,
	}
	whenFlags(cmd, &request.Delay, &request.DueAt)
	durationFlag(cmd, &request.By, "by", "a `DURATION` to add to the time that the task has")
	timeFlag(cmd, &request.IfNextAttemptAt, "if-next-attempt-at", "change nothing unless the task is waiting for exactly this `TIME`")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		given := []bool{request.Delay != nil, request.DueAt != nil, request.By != nil}
		if len(slices.DeleteFunc(given, func(is bool) bool { return !is })) != 1 {
			return errors.New("give exactly one of --delay, --due-at and --by, as in --delay 30m")
		}
		return nil
	}
	requestIDFlag(cmd, &request.RequestId)
	return a.eachTask(cmd, func(ctx context.Context, queue, id string) error {
		var t delaydv1.Task
		request.Queue, request.Id = queue, id
		if err := a.change(ctx, queuePath(queue, "tasks", id)+":reschedule", &request, &t); err != nil {
			return err
		}
		return a.show(&t, func() {
			if t.NextAttemptAt == nil {
				a.say("%s was rescheduled by this request before, and is %s", id, t.GetState().String())
				return
			}
			a.say("rescheduled %s for %s", id, a.timeAndDistance(t.DueAt))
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
				a.say("%s was replayed by this request before, and is %s", id, t.GetState().String())
				return
			}
			a.say("replayed %s; it is due now", id)
		})
	})
}
